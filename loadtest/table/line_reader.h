#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace siglane::loadtest {

// Gives each line that is not blank of an UnpackedFile, as LineSplitter
// does, and stops at the first error. Lines may have 64 KiB and the whole text
// 1 GiB. Every error is INVALID_ARGUMENT, and names the file and, where there
// is one, the line.
absl::Status ReadLines(
    const std::string& file,
    const std::function<absl::Status(absl::string_view line)>& on_line);

}  // namespace siglane::loadtest
