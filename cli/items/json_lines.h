// The JSON Lines that `sign`, `verify` and `derive` read and write.

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/line_splitter.h"
#include "cli/items/items.h"

namespace siglane::cli {

inline constexpr size_t kMaxLineSize = size_t{4} << 20;

// Whatever is wrong with the line is the item's error.
Item ParseLine(const LineSplitter::Line& line, const ItemSource& source);

// Quoted, with control and direction characters escaped. Bytes that are not
// UTF-8 become U+FFFD.
std::string JsonString(std::string_view text);

// A member that follows another, so with its comma.
std::string JsonMember(std::string_view name, std::string_view text);

}  // namespace siglane::cli
