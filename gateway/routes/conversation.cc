#include "gateway/routes/conversation.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace siglane::gateway {

Conversation::Conversation(const GatewayRules& gateway,
                           const SessionRules& session, PathService& service,
                           AllFlows& all, OnMalformed on_malformed)
    : all_(all),
      rules_{gateway, session},
      inward_(rules_, service,
              {[&all](const Prefix& prefix, std::optional<ByteView> as_path) {
                 for (Outward* outward : all.outward)
                   outward->OnReceived(prefix, as_path);
               },
               std::move(on_malformed)}),
      outward_(rules_, service, all.inward) {
  all_.inward.push_back(&inward_);
  all_.outward.push_back(&outward_);
}

Conversation::~Conversation() {
  std::erase(all_.inward, &inward_);
  std::erase(all_.outward, &outward_);
}

size_t Conversation::Take(Side from, ByteView bytes) {
  ByteView rest = bytes;
  while (!fault_ && rest.size() >= kBgpHeaderSize && From(from).has_room()) {
    const size_t size = bgpsec::Load16(&rest[bgpsec::kMarkerSize]);
    std::optional<Fault> fault;
    if (std::ranges::count(rest.first(bgpsec::kMarkerSize), 0xff) !=
        bgpsec::kMarkerSize) {
      fault = {Fault::kNotSynchronised, "what is not a BGP message"};
    } else if (size < kBgpHeaderSize || size > AllowedSize(from)) {
      fault = {Fault::kBadLength,
               absl::StrCat("a message of ", size, " octets")};
    } else if (size > rest.size()) {
      break;
    } else {
      fault = TakeMessage(from, rest.first(size));
      rest.remove_prefix(size);
    }
    if (fault) {
      fault->cause.insert(
          0, from == kRouter ? "the router sent " : "the neighbour sent ");
      End(from, *std::move(fault));
    }
  }
  return fault_ ? bytes.size() : bytes.size() - rest.size();
}

std::optional<Fault> Conversation::TakeMessage(Side from, ByteView message) {
  const uint8_t type = message[kBgpHeaderSize - 1];
  if (type == kOpen) return TakeOpen(from, message.subspan(kBgpHeaderSize));
  if (type == kUpdate) return TakeUpdate(from, message);
  if (type == kKeepalive && offers_[from]) confirmed_[from] = true;
  Append(message, From(from).Tail());
  return std::nullopt;
}

std::optional<Fault> Conversation::TakeOpen(Side from, ByteView body) {
  if (offers_[from]) return Fault{Fault::kUnexpectedMessage, "a second OPEN"};
  const bool signs = !rules_.gateway.key.empty();
  std::string relayed;
  const std::optional<Offer> offer = RelayOpen(
      body, from == kRouter ? Addition{signs, true} : Addition(), relayed);
  if (!offer) return Fault{Fault::kBadOpen, "a malformed OPEN"};
  const uint32_t expected =
      from == kRouter ? rules_.gateway.local_as : rules_.session.peer_as;
  if (offer->asn != expected) {
    return Fault{Fault::kBadPeerAs,
                 absl::StrCat("an OPEN for AS", offer->asn, ", but ",
                              from == kRouter ? "local-as" : "peer-as", " is ",
                              expected)};
  }
  offers_[from] = offer;
  From(from).Tail() += relayed;

  const auto& [neighbour, router] = offers_;
  if (!neighbour || !router) return std::nullopt;
  has_hold_timer_ = neighbour->hold_time != 0 && router->hold_time != 0;
  Agreed& agreed = rules_.agreed;
  if (neighbour->extended_messages && router->extended_messages)
    agreed.message_limit = kExtendedLimit;
  for (size_t family = 0; family < agreed.sends_signed.size(); ++family) {
    const bool allowed = neighbour->Allows(family) && router->Allows(family);
    agreed.receives_signed[family] = allowed && neighbour->sends_signed[family];
    agreed.sends_signed[family] =
        allowed && signs && neighbour->receives_signed[family];
  }
  return std::nullopt;
}

std::optional<Fault> Conversation::TakeUpdate(Side from, ByteView message) {
  if (!established())
    return Fault{Fault::kUnexpectedMessage,
                 "an UPDATE before the session was established"};
  if (!update_.Parse(message.subspan(kBgpHeaderSize),
                     rules_.gateway.local_as)) {
    return Fault{Fault::kBadAttributeList,
                 "an UPDATE whose routes cannot be found"};
  }
  if (!From(from).TakeUpdate(update_)) {
    return Fault{Fault::kTooManyRoutes,
                 absl::StrCat("more than max-routes allows, which is ",
                              rules_.session.max_routes)};
  }
  if (update_.passes_unchanged) Append(message, From(from).Tail());
  return std::nullopt;
}

void Conversation::End(Side side, Fault fault) {
  if (fault_) return;
  inward_.Abandon();
  outward_.Abandon();
  AppendNotification(fault.code, From(Other(side)).Tail());
  const bool is_cease = fault.code >> 8 == Fault::kReset >> 8;
  AppendNotification(is_cease ? fault.code : Fault::kReset, From(side).Tail());
  fault_ = std::move(fault);
}

void Conversation::Tick() {
  inward_.Tick();
  if (!has_hold_timer_) return;
  inward_.KeepAlive();
  outward_.KeepAlive();
}

}  // namespace siglane::gateway
