// Big-endian integers, as BGP, MRT and RTR write them.

#pragma once

#include <cstdint>
#include <cstring>
#include <optional>

#include "crypto/bytes.h"

namespace siglane::bgpsec {

inline uint16_t Load16(const uint8_t* in) { return in[0] << 8 | in[1]; }

inline uint32_t Load32(const uint8_t* in) {
  return uint32_t{Load16(in)} << 16 | Load16(in + 2);
}

// Takes a length of two octets, and what it counts, off the front of `bytes`.
inline std::optional<ByteView> TakeCounted(ByteView& bytes) {
  if (bytes.size() < 2 || bytes.size() - 2 < Load16(bytes.data()))
    return std::nullopt;
  const ByteView field = bytes.subspan(2, Load16(bytes.data()));
  bytes.remove_prefix(2 + field.size());
  return field;
}

// Each Store returns the end of what it wrote.

inline uint8_t* Store16(uint16_t value, uint8_t* out) {
  out[0] = value >> 8;
  out[1] = value;
  return out + 2;
}

inline uint8_t* Store32(uint32_t value, uint8_t* out) {
  return Store16(value, Store16(value >> 16, out));
}

inline uint8_t* StoreBytes(ByteView bytes, uint8_t* out) {
  if (!bytes.empty()) std::memcpy(out, bytes.data(), bytes.size());
  return out + bytes.size();
}

}  // namespace siglane::bgpsec
