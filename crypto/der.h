// The little of DER that signatures and public keys need. OpenSSL's reader
// would allocate for each, and takes encodings that are not minimal.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "crypto/bytes.h"

namespace siglane::der {

enum Tag : uint8_t { kInteger = 0x02, kBits = 0x03, kSequence = 0x30 };

// Takes one element off the front of `rest`, and returns its content.
[[gnu::always_inline]] inline std::optional<ByteView> Take(Tag tag,
                                                           ByteView& rest) {
  if (rest.size() < 2 || rest[0] != tag) return std::nullopt;
  size_t length = rest[1];
  size_t header = 2;
  if (length >= 0x80) {
    header += length & 0x7f;
    if (header == 2 || header > 6 || rest.size() < header || rest[2] == 0) {
      return std::nullopt;
    }
    length = 0;
    for (size_t i = 2; i < header; ++i) length = length << 8 | rest[i];
    if (length < 0x80) return std::nullopt;
  }
  if (length > rest.size() - header) return std::nullopt;
  const ByteView content(rest.data() + header, length);
  rest.remove_prefix(header + length);
  return content;
}

// Of an element whose content has this length, which is below 65,536.
constexpr size_t SizeOf(size_t length) {
  return length + (length < 0x80 ? 2 : length < 0x100 ? 3 : 4);
}

// Returns where the content goes.
inline uint8_t* PutHeader(Tag tag, size_t length, uint8_t* out) {
  *out++ = tag;
  if (length >= 0x80) {
    *out++ = length < 0x100 ? 0x81 : 0x82;
    if (length >= 0x100) *out++ = static_cast<uint8_t>(length >> 8);
  }
  *out++ = static_cast<uint8_t>(length);
  return out;
}

}  // namespace siglane::der
