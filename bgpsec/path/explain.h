// A route's validation hop by hop, for people.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "bgpsec/path/attribute.h"
#include "bgpsec/path/path_validator.h"
#include "bgpsec/path/route.h"
#include "bgpsec/router_keys/router_keys.h"

namespace siglane::bgpsec {

enum class HopVerdict {
  kValid,
  kBadSignature,
  kKeyNotFound,
  kNotChecked,  // The suite is unsupported, or the prefix is bad.
};

// In lower case with underscores.
std::string_view Name(HopVerdict verdict);

struct HopExplanation {
  uint32_t hop;  // 1 is the origin.
  PathSegment segment;
  uint32_t target_as;
  std::optional<Ski> ski;  // Nothing without a block of suite 1.
  HopVerdict verdict;
};

struct Explanation {
  PathResult result;  // What PathValidator gives.
  // Why the attribute does not parse, if so. There are then no hops.
  std::string_view attribute_fault;
  // Newest first. Every hop is judged, whatever is wrong with the others.
  std::vector<HopExplanation> hops;
};

Explanation Explain(Verifier& verifier, const ValidationOptions& options,
                    const RouterKeySet& keys, const Route& route);

}  // namespace siglane::bgpsec
