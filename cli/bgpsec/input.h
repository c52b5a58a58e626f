// What `siglane bgpsec` reads: pasted hex, and files that errors must name.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace siglane::cli {

// INVALID_ARGUMENT, with the file's name before the message.
absl::Status InFile(const std::string& name, const absl::Status& fault);

// Skips white space, colons, commas, hyphens, 0x and \x. An error gives the
// line and column, or says that the text is a dump with offsets.
absl::StatusOr<std::string> ParsePastedHex(std::string_view text);

}  // namespace siglane::cli
