#include "gateway/routes/outward.h"

#include <siglane/client.h>

#include <algorithm>

#include "absl/hash/hash.h"
#include "crypto/signature.h"

namespace siglane::gateway {
namespace {

constexpr uint32_t kOriginStamp = 1;
// No plan has it, so a route that has it is sent again.
constexpr uint32_t kOutdatedStamp = 2;

uint32_t StampOf(ByteView received) {
  return std::max<uint32_t>(absl::Hash<ByteView>()(received),
                            kOutdatedStamp + 1);
}

bool IsSigned(Sent sent) {
  return sent == Sent::kSigned || sent == Sent::kOriginated;
}

Sent SentWith(uint32_t stamp) {
  return stamp == kOriginStamp ? Sent::kOriginated : Sent::kSigned;
}

}  // namespace

bool Outward::TakeUpdate(const Update& update) {
  const auto withdraw = [&](const Routes& routes) {
    if (routes.family.tracked())
      routes.ForEach([this](const Prefix& prefix) { table_.Erase(prefix); });
    if (!update.passes_unchanged) Withdraw(routes.family, routes.nlri, Tail());
  };
  std::ranges::for_each(update.withdrawn, withdraw);
  for (const Routes& routes : update.announced) {
    if (routes.nlri.empty() || update.passes_unchanged) continue;
    // The router was not offered BGPsec, so it cannot mean to sign.
    if (update.fault != nullptr || update.is_signed) {
      withdraw(routes);
    } else if (routes.family.tracked()) {
      Take(routes);
    } else {
      SendUnsigned(routes.family, routes.attributes, routes.nlri, Tail());
    }
  }
  return !table_.Exceeds(rules_.session.max_routes);
}

void Outward::Take(const Routes& routes) {
  const Attributes& attributes = routes.attributes;
  if (!rules_.agreed.sends_signed[routes.family.index()]) {
    routes.ForEach([this](const Prefix& prefix) {
      table_.Put(prefix, nullptr, Sent::kNotAgreed);
    });
    return SendUnsigned(routes.family, attributes, routes.nlri, Tail());
  }
  const SharedAttributes stored = StoredAttributes::Of(attributes);
  const std::optional<SplitPath> path = Split(attributes.path);
  unsigned_nlri_.clear();
  routes.ForEach([&](const Prefix& prefix) {
    table_.Prefetch(prefix);
    const Plan plan = MakePlan(prefix, attributes, path);
    Table::Entry& entry = table_.Put(prefix, stored, plan.sent).first;
    if (path && IsSigned(plan.sent))
      return Sign(entry, plan, path->prepends, /*revisit=*/false);
    Append(prefix.nlri(), unsigned_nlri_);
  });
  if (!unsigned_nlri_.empty())
    SendUnsigned(routes.family, attributes, AsBytes(unsigned_nlri_), Tail());
}

std::optional<Outward::SplitPath> Outward::Split(ByteView as_path) const {
  std::optional<AsSequence> asns = ReadAsPath(as_path);
  if (!asns) return std::nullopt;
  const auto others = std::ranges::find_if(
      *asns, [this](uint32_t asn) { return asn != rules_.gateway.local_as; });
  const size_t prepends = others - asns->begin();
  asns->erase(asns->begin(), others);
  return SplitPath{prepends, *std::move(asns)};
}

Outward::Plan Outward::MakePlan(const Prefix& prefix,
                                const Attributes& attributes,
                                const std::optional<SplitPath>& path) const {
  if (!path) return {Sent::kUnusualPath};
  if (path->prepends == 0 &&
      (rules_.session.role != Role::kRouteServer || path->rest.empty())) {
    return {Sent::kUnusualPath};
  }
  std::optional<Inward::SignedRoute> source;
  if (path->rest.empty()) {
    if (!rules_.gateway.originate.contains(prefix)) return {Sent::kNotListed};
  } else {
    // Several sessions may have the same path, not all with good signatures.
    for (Inward* inward : sources_) {
      const auto found = inward->Find(prefix, path->rest);
      if (found && (!source || found->verdict == Verdict::kValid))
        source = found;
      if (source && source->verdict == Verdict::kValid) break;
    }
    if (!source) return {Sent::kNoSignatures};
  }

  const bgpsec::Path received = source ? source->path : bgpsec::Path();
  Announcement signed_route = {{prefix.afi()}, attributes, true};
  signed_route.attributes.path = {};
  const size_t size = signed_route.MessageSize(prefix.nlri().size()) +
                      bgpsec::ExtendedSize(received, MaxSignatureSize(kP256));
  if (path->prepends > 255 || received.hops() == bgpsec::kMaxHops ||
      size > rules_.agreed.message_limit) {
    return {Sent::kTooLong};
  }
  if (!source) return {Sent::kOriginated, kOriginStamp};
  return {Sent::kSigned, StampOf(source->value), source->value};
}

void Outward::Sign(Table::Entry& entry, const Plan& plan, size_t prepends,
                   bool revisit) {
  auto& [prefix, route] = entry;
  siglane_sign_route_item item = {
      rules_.gateway.key.c_str(),
      {prefix.afi(), prefix.safi(), BytesOf(prefix.nlri()),
       BytesOf(plan.received)},
      rules_.gateway.local_as,
      rules_.session.peer_as,
      static_cast<uint32_t>(prepends)};
  if (plan.sent == Sent::kOriginated) item.flags |= SIGLANE_ORIGINATE;
  if (prepends == 0) item.flags |= SIGLANE_ZERO_PCOUNT;
  route.stamp = plan.stamp;
  Wait({prefix, route.attributes, revisit, plan.stamp}, [&](uint64_t tag) {
    return service_.signs() && service_.Sign(item, tag);
  });
}

void Outward::SendUnsigned(Family family, const Attributes& attributes,
                           ByteView nlri, std::string& out) const {
  if (!Announce({family, attributes}, nlri, rules_.agreed.message_limit, out))
    Withdraw(family, nlri, out);
}

void Outward::Release(const Waiting& route, std::string& out) {
  const Family family = {route.prefix.afi()};
  Announcement signed_route = {family, route.attributes->view(), true};
  signed_route.attributes.path = AsBytes(route.signed_path);
  Sent sent = SentWith(route.stamp);
  const bool failed = route.verdict == SIGLANE_NO_VERDICT;
  if (route.verdict != SIGLANE_SIGNED ||
      !Announce(signed_route, route.prefix.nlri(), rules_.agreed.message_limit,
                out)) {
    sent = failed ? Sent::kNoService : Sent::kTooLong;
    if (!failed || !route.revisit)
      SendUnsigned(family, route.attributes->view(), route.prefix.nlri(), out);
  } else if (!route.revisit) {
    return;  // The table has it so already.
  }

  Table::Entry* entry = table_.Find(route.prefix);
  if (entry == nullptr || entry->second.attributes != route.attributes) return;
  if (entry->second.stamp == route.stamp && failed) {
    entry->second.stamp = kOutdatedStamp;
    table_.Mark(*entry);
  }
  // Unless it has since been sent unsigned, or this attempt sent nothing.
  if (entry->second.stamp != 0 && (!failed || !route.revisit))
    table_.SetState(entry->second, sent);
}

void Outward::RevisitOne() {
  Table::Entry* entry = table_.TakeMarked();
  if (entry == nullptr) return;
  auto& [prefix, route] = *entry;
  const Attributes attributes = route.attributes->view();
  const std::optional<SplitPath> path = Split(attributes.path);
  const Plan plan = MakePlan(prefix, attributes, path);
  if (path && IsSigned(plan.sent)) {
    if (plan.stamp != route.stamp)
      Sign(*entry, plan, path->prepends, /*revisit=*/true);
    return;
  }
  table_.SetState(route, plan.sent);
  if (std::exchange(route.stamp, 0) != 0)
    SendUnsigned({prefix.afi()}, attributes, prefix.nlri(), Tail());
}

// A route that has only lost its source is left alone: the router is about to
// replace or withdraw it.
void Outward::OnReceived(const Prefix& prefix,
                         std::optional<ByteView> as_path) {
  Table::Entry* entry = table_.Find(prefix);
  if (entry == nullptr || !entry->second.attributes) return;
  const Attributes attributes = entry->second.attributes->view();
  const std::optional<SplitPath> path = Split(attributes.path);
  if (!path) return;
  const Plan plan = MakePlan(prefix, attributes, path);
  if (plan.stamp == entry->second.stamp) return;
  if (plan.sent != Sent::kNoSignatures ||
      (as_path && ReadAsPath(*as_path) == path->rest)) {
    table_.Mark(*entry);
  }
}

void Outward::OnKeyRotated() {
  table_.MarkIf([](Table::Route& route) {
    if (route.stamp != 0) route.stamp = kOutdatedStamp;
    return route.stamp != 0;
  });
}

void Outward::OnOriginateChanged() {
  table_.MarkIf([](const Table::Route& route) {
    return route.stamp == kOriginStamp || route.state == Sent::kNotListed;
  });
}

}  // namespace siglane::gateway
