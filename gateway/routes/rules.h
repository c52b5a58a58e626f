// What the configuration, and then the two OPENs, say about routes.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "bgpsec/path/prefix.h"
#include "gateway/messages/message.h"
#include "gateway/messages/open.h"

namespace siglane::gateway {

struct GatewayRules {
  uint32_t local_as = 0;
  std::string key;  // Empty if the gateway only validates.
  absl::flat_hash_set<bgpsec::Prefix> originate;
};

// Ours on a session, as RFC 9234 names them.
enum class Role { kOrdinary, kRouteServer, kRouteServerClient };

struct SessionRules {
  uint32_t peer_as = 0;
  Role role = Role::kOrdinary;
  size_t max_routes = 3'000'000;  // In each direction.
};

struct Agreed {
  size_t message_limit = kPlainLimit;
  ByFamily receives_signed = {};
  ByFamily sends_signed = {};
};

// It outlives the flows that it is given to, and may change meanwhile.
struct Rules {
  const GatewayRules& gateway;
  const SessionRules& session;
  Agreed agreed;
};

}  // namespace siglane::gateway
