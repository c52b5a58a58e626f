// What validating and signing take and give. Each enumerator has the number of
// its namesake in bgpsec.proto, so a cast converts it.

#pragma once

#include <cstdint>
#include <string_view>

#include "crypto/bytes.h"

namespace siglane::bgpsec {

// Unchecked, as the caller sent it. The bytes are not owned.
struct Route {
  uint32_t afi = 0;
  uint32_t safi = 0;
  ByteView nlri;         // The length in bits, then the prefix's octets.
  ByteView bgpsec_path;  // The attribute's value.
};

enum class PathState : uint8_t {
  kValid = 1,
  kNotValid = 2,
  kUnsigned = 3,
  kMalformed = 4,
};

enum class PathReason : uint8_t {
  kNone = 0,
  kBadSignature = 1,
  kKeyNotFound = 2,
  kUnsupportedSuite = 3,
  kNoPath = 4,
  kBadAttribute = 5,
  kBadPrefix = 6,
  kPeerAsMismatch = 7,
  kConfederationFlag = 8,
  kZeroPcount = 9,
  kAsLoop = 10,
  kTooLong = 11,
};

struct PathResult {
  bool operator==(const PathResult&) const = default;

  PathState state = PathState::kMalformed;
  PathReason reason = PathReason::kNone;
  uint32_t hop = 0;  // Where it failed, 1 being the origin; 0 if at no one hop.
  uint32_t asn = 0;  // That hop's AS.
};

// In lower case with underscores, such as "not_valid", for output and labels.
inline std::string_view Name(PathState state) {
  constexpr std::string_view kNames[] = {"valid", "not_valid", "unsigned",
                                         "malformed"};
  return kNames[static_cast<int>(state) - 1];
}

inline std::string_view Name(PathReason reason) {
  constexpr std::string_view kNames[] = {"none",
                                         "bad_signature",
                                         "key_not_found",
                                         "unsupported_suite",
                                         "no_path",
                                         "bad_attribute",
                                         "bad_prefix",
                                         "peer_as_mismatch",
                                         "confederation_flag",
                                         "zero_pcount",
                                         "as_loop",
                                         "too_long"};
  return kNames[static_cast<int>(reason)];
}

}  // namespace siglane::bgpsec
