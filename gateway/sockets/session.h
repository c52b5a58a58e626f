#pragma once

#include <cstdint>

#include "gateway/config/configuration.h"

namespace siglane::gateway {

// A [[session]] of the configuration, through all its connections.
struct Session {
  SessionSettings settings;
  uint64_t malformed_routes = 0;
  uint64_t ended_at_limit = 0;
  uint64_t ended_by_fault = 0;
};

}  // namespace siglane::gateway
