// OPEN, and what the gateway changes in its capabilities.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "crypto/bytes.h"

namespace siglane::gateway {

// For IPv4 and IPv6 unicast, by AFI less one.
using ByFamily = std::array<bool, 2>;

struct Offer {
  // Whether this side can take part in BGPsec at all (RFC 8205, section 2.2).
  bool Allows(size_t family) const { return four_octet_as && unicast[family]; }

  uint32_t asn = 0;
  uint16_t hold_time = 0;
  bool four_octet_as = false;
  bool extended_messages = false;
  ByFamily unicast = {};
  ByFamily sends_signed = {};
  ByFamily receives_signed = {};
};

// The directions of BGPsec that are added to an OPEN.
struct Addition {
  bool send = false;
  bool receive = false;
};

// Reads an OPEN's body, and appends the message that goes on in its place.
// That has `addition` for its BGPsec capabilities, and lacks those under which
// the gateway would lose track of routes: ADD-PATH for the two families,
// enhanced route refresh, and dynamic capabilities. Nothing if it is malformed.
std::optional<Offer> RelayOpen(ByteView body, Addition addition,
                               std::string& out);

}  // namespace siglane::gateway
