#pragma once

#include <cstddef>
#include <string_view>

namespace siglane {

inline constexpr size_t kCompressionHeadSize = 10;

// The program that packs a file which begins so. Empty if there is none.
inline std::string_view CompressionOf(std::string_view head) {
  if (head.starts_with("\x1f\x8b\x08")) return "gzip";
  if (head.starts_with(std::string_view("\3757zXZ\0", 6))) return "xz";
  if (head.starts_with("\x28\xb5\x2f\xfd")) return "zstd";
  // "BZh" alone also begins an MRT timestamp of 2005, so the mark of a block,
  // or of an empty stream's end, must follow.
  if (head.size() < kCompressionHeadSize || !head.starts_with("BZh")) return {};
  const std::string_view mark = head.substr(4, 6);
  return mark == "1AY&SY" || mark == "\027rE8P\220" ? "bzip2" : "";
}

}  // namespace siglane
