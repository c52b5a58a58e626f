#include "bgpsec/path/route.h"

namespace siglane::bgpsec {

std::string_view Name(PathState state) {
  constexpr std::string_view kNames[] = {"valid", "not_valid", "unsigned",
                                         "malformed"};
  return kNames[static_cast<int>(state) - 1];
}

std::string_view Name(PathReason reason) {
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
