// What the configuration and the policy share: reading TOML, and saying where a
// mistake is.

#pragma once

#include <toml++/toml.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace siglane::server {

inline constexpr size_t kMaxTomlBytes = size_t{4} << 20;
// None of our files has a dotted key, or nests deeper than three.
inline constexpr size_t kMaxTomlNesting = 32;

// Takes UTF-8 or UTF-16, with or without a byte-order mark, and any line ends.
// Errors begin with the file's name.
absl::StatusOr<toml::table> ReadTomlFile(const std::filesystem::path& file);

// "FILE, line N".
std::string PlaceOf(const toml::source_region& region);

// One string, or an array of them. Nothing for anything else.
std::optional<std::vector<std::string>> StringsOf(const toml::node& node);

}  // namespace siglane::server
