// The pasted hex that `siglane bgpsec explain` reads.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace siglane::cli {

// Skips white space, colons, commas, hyphens, 0x and \x. An error gives the
// line and column, or says that the text is a dump with offsets.
absl::StatusOr<std::string> ParsePastedHex(std::string_view text);

}  // namespace siglane::cli
