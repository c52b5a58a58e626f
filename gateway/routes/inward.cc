#include "gateway/routes/inward.h"

#include <siglane/client.h>

#include "bgpsec/path/path_validator.h"

namespace siglane::gateway {
namespace {

using bgpsec::Path;

// Of a value that has passed CheckForm.
Path PathOf(ByteView value) {
  Path path;
  static_cast<void>(Path::Parse(value, path));
  return path;
}

size_t LengthOf(const Path& path) {
  size_t length = 0;
  for (size_t hop = path.hops(); hop > 0; --hop)
    length += path.segment(hop).pcount;
  return length;
}

}  // namespace

bool Inward::TakeUpdate(const Update& update) {
  for (const Routes& routes : update.withdrawn) {
    if (routes.family.tracked())
      routes.ForEach([this](const Prefix& prefix) { table_.Erase(prefix); });
    if (!update.passes_unchanged) Withdraw(routes.family, routes.nlri, Tail());
  }
  for (const Routes& routes : update.announced) {
    if (routes.nlri.empty() || update.passes_unchanged) continue;
    if (update.fault != nullptr) {
      Refuse(routes, update.fault);
    } else if (!update.is_signed) {
      TakeUnsigned(routes);
    } else if (!rules_.agreed.receives_signed[routes.family.index()]) {
      Refuse(routes, "it is signed, and BGPsec was not agreed");
    } else {
      routes.ForEach(
          [&](const Prefix& prefix) { TakeSigned(prefix, routes.attributes); });
    }
  }
  return !table_.Exceeds(rules_.session.max_routes);
}

void Inward::Refuse(const Routes& routes, std::string_view cause) {
  Withdraw(routes.family, routes.nlri, Tail());
  if (!routes.family.tracked()) return;
  routes.ForEach([&](const Prefix& prefix) {
    table_.Erase(prefix);
    listener_.on_malformed(prefix, cause);
  });
}

Announcement Inward::ForRouter(Family family, const Attributes& attributes,
                               Verdict verdict) {
  if (!family.tracked()) return {family, attributes};
  uint8_t* out = bgpsec::Store32(rules_.gateway.local_as, community_);
  bgpsec::Store32(static_cast<uint32_t>(verdict),
                  bgpsec::Store32(kVerdictFunction, out));
  return {.family = family, .attributes = attributes, .verdict = community_};
}

ByteView Inward::AsPathOf(const Path& path) {
  WriteAsPath(AsSequenceOf(path), as_path_);
  return AsBytes(as_path_);
}

void Inward::TakeUnsigned(const Routes& routes) {
  if (!Announce(ForRouter(routes.family, routes.attributes, Verdict::kUnsigned),
                routes.nlri, rules_.agreed.message_limit, Tail())) {
    return Refuse(routes, "it leaves no room for a verdict");
  }
  if (!routes.family.tracked()) return;
  routes.ForEach([&](const Prefix& prefix) {
    const bool was_signed =
        table_.Put(prefix, nullptr, Verdict::kUnsigned).second;
    if (was_signed) listener_.on_route(prefix, routes.attributes.path);
  });
}

// All but the signatures is judged here, so that it holds without the server.
void Inward::TakeSigned(const Prefix& prefix, Attributes attributes) {
  table_.Prefetch(prefix);
  Routes route = {{prefix.afi()}, prefix.nlri(), attributes};
  Path path;
  const std::optional<bgpsec::PathResult> decided = bgpsec::CheckForm(
      {.local_as = rules_.gateway.local_as,
       .peer_as = rules_.session.peer_as,
       .allow_zero_pcount = rules_.session.role == Role::kRouteServerClient},
      attributes.path, path);
  if (decided && decided->state == bgpsec::PathState::kMalformed) {
    return Refuse(route, Name(decided->reason));
  }
  // Only prepends can make a route grow, since it loses its signatures.
  if (decided || LengthOf(path) > path.hops()) {
    route.attributes.path = AsPathOf(path);
    if (decided) return TakeUnsigned(route);  // No suite is supported.
    const Announcement announcement =
        ForRouter(route.family, route.attributes, Verdict::kUnchecked);
    if (announcement.MessageSize(route.nlri.size()) >
        rules_.agreed.message_limit) {
      return Refuse(route, "its AS_PATH fits no message");
    }
  }
  const SharedAttributes stored = StoredAttributes::Of(attributes);
  table_.Put(prefix, stored, Verdict::kUnchecked);
  Check(prefix, stored, /*revisit=*/false);
}

void Inward::Check(const Prefix& prefix, const SharedAttributes& attributes,
                   bool revisit) {
  siglane_validate_route_item item = {
      {prefix.afi(), prefix.safi(), BytesOf(prefix.nlri()),
       BytesOf(attributes->view().path)},
      rules_.gateway.local_as,
      rules_.session.peer_as};
  if (rules_.session.role == Role::kRouteServerClient)
    item.flags = SIGLANE_ALLOW_ZERO_PCOUNT;
  Wait({prefix, attributes, revisit}, [&](uint64_t tag) {
    return service_.validates() && service_.Validate(item, tag);
  });
}

void Inward::Release(const Waiting& route, std::string& out) {
  // The form was checked, so any other answer is one that was not understood.
  Verdict verdict =
      route.verdict == SIGLANE_VALID ? Verdict::kValid : Verdict::kNotValid;
  if (route.verdict == SIGLANE_NO_VERDICT) verdict = Verdict::kUnchecked;

  auto* entry = table_.Find(route.prefix);
  const bool stands =
      entry != nullptr && entry->second.attributes == route.attributes;
  if (stands && (route.stale ||
                 (verdict == Verdict::kUnchecked && service_.validates()))) {
    table_.Mark(*entry);
    resting_ |= route.revisit;
  }
  if (route.revisit && (!stands || entry->second.state == verdict)) return;

  Attributes attributes = route.attributes->view();
  attributes.path = AsPathOf(PathOf(attributes.path));
  const Family family = {route.prefix.afi()};
  if (!Announce(ForRouter(family, attributes, verdict), route.prefix.nlri(),
                rules_.agreed.message_limit, out)) {
    Withdraw(family, route.prefix.nlri(), out);
  }
  if (!stands) return;
  table_.SetState(entry->second, verdict);
  listener_.on_route(route.prefix, std::nullopt);
}

// Without the server, a verdict that may no longer hold is taken back.
void Inward::RevisitOne() {
  const auto* entry = table_.TakeMarked();
  if (entry != nullptr)
    Check(entry->first, entry->second.attributes, /*revisit=*/true);
}

void Inward::OnKeysChanged(const RouterKeyIds& ids) {
  table_.MarkIf([&ids](const auto& route) {
    if (ids.empty()) return true;
    for (Path rest = PathOf(route.attributes->view().path); !rest.empty();
         rest = rest.Older()) {
      if (ids.contains({rest.newest().asn, rest.newest_signature().ski()}))
        return true;
    }
    return false;
  });
}

void Inward::OnValidationResumed() {
  table_.MarkIf(
      [](const auto& route) { return route.state == Verdict::kUnchecked; });
}

std::optional<Inward::SignedRoute> Inward::Find(
    const Prefix& prefix, absl::Span<const uint32_t> asns) {
  if (rules_.session.role != Role::kRouteServerClient &&
      asns.front() != rules_.session.peer_as) {
    return std::nullopt;
  }
  const auto* entry = table_.Find(prefix);
  if (entry == nullptr || !entry->second.attributes) return std::nullopt;
  const ByteView value = entry->second.attributes->view().path;
  const Path path = PathOf(value);
  if (AsSequenceOf(path) != asns) return std::nullopt;
  return SignedRoute{value, path, entry->second.state};
}

}  // namespace siglane::gateway
