// The messages of one connection between a neighbour and the router. The two
// keep their own state machines; this only follows them.

#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "gateway/routes/inward.h"
#include "gateway/routes/outward.h"

namespace siglane::gateway {

enum Side { kNeighbour, kRouter };

inline Side Other(Side side) { return side == kRouter ? kNeighbour : kRouter; }

// The flows of all conversations, since a route leaves by another than it came.
struct AllFlows {
  std::vector<Inward*> inward;
  std::vector<Outward*> outward;
};

class Conversation {
 public:
  using OnMalformed =
      std::function<void(const Prefix&, std::string_view cause)>;

  // All that it is given outlives it.
  Conversation(const GatewayRules& gateway, const SessionRules& session,
               PathService& service, AllFlows& all, OnMalformed on_malformed);
  ~Conversation();

  // Takes whole messages while their flow has room, and returns their size.
  size_t Take(Side from, ByteView bytes);
  // Sends `side` the fault's NOTIFICATION, and the other side a Cease. Nothing
  // is taken afterwards.
  void End(Side side, Fault fault);
  const std::optional<Fault>& fault() const { return fault_; }
  // About once a second.
  void Tick();

  Flow& From(Side side) {
    return side == kNeighbour ? static_cast<Flow&>(inward_) : outward_;
  }
  const Inward& inward() const { return inward_; }
  const Outward& outward() const { return outward_; }
  bool established() const {
    return confirmed_[kNeighbour] && confirmed_[kRouter];
  }
  const Agreed& agreed() const { return rules_.agreed; }

 private:
  // A side may use extended messages once the other has offered them.
  size_t AllowedSize(Side from) const {
    const std::optional<Offer>& offer = offers_[Other(from)];
    return offer && offer->extended_messages ? kExtendedLimit : kPlainLimit;
  }
  std::optional<Fault> TakeMessage(Side from, ByteView message);
  std::optional<Fault> TakeOpen(Side from, ByteView body);
  std::optional<Fault> TakeUpdate(Side from, ByteView message);

  AllFlows& all_;
  Rules rules_;
  Inward inward_;
  Outward outward_;
  Update update_;
  std::array<std::optional<Offer>, 2> offers_;
  std::array<bool, 2> confirmed_ = {};  // It has answered the other's OPEN.
  bool has_hold_timer_ = false;
  std::optional<Fault> fault_;
};

}  // namespace siglane::gateway
