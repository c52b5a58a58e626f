#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string_view>

#include "absl/status/status.h"

namespace siglane::key_file {

// Creates `file` and syncs it to disk, or leaves nothing behind. ALREADY_EXISTS
// if anything has that name, even a dangling link.
absl::Status WriteNewFile(const std::filesystem::path& file,
                          std::string_view content, mode_t mode);

}  // namespace siglane::key_file
