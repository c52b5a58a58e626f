#pragma once

#include <cstdint>

#include "bgpsec/bgp/update.h"

namespace siglane::gateway {

using bgpsec::kAsPath;
using bgpsec::kMpReachNlri;
inline constexpr uint8_t kOrigin = 1;
inline constexpr uint8_t kNextHop = 3;
inline constexpr uint8_t kMpUnreachNlri = 15;
inline constexpr uint8_t kLargeCommunities = 32;

}  // namespace siglane::gateway
