#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "crypto/secret/constant_time.h"

namespace siglane::field {
namespace {

// One entry of a table, reading all of it. `Vector` is of int32_t.
template <class Vector, size_t kEntries, class Entry>
[[gnu::always_inline]] inline void ScanTable(const Entry* table, uint64_t index,
                                             Entry& found) {
  constexpr size_t kParts = sizeof(Entry) / sizeof(Vector);
  static_assert(kParts * sizeof(Vector) == sizeof(Entry));
  const Vector wanted = Vector{} + static_cast<int32_t>(Opaque(index));
  Vector position = {};
  Vector sum[kParts] = {};
#pragma GCC unroll 4
  for (size_t i = 0; i < kEntries; ++i) {
    const Vector mask = position == wanted;
    position += 1;
#pragma GCC unroll 16
    for (size_t j = 0; j < kParts; ++j) {
      Vector part;
      std::memcpy(&part,
                  reinterpret_cast<const char*>(table + i) + j * sizeof(part),
                  sizeof(part));
      sum[j] |= part & mask;
    }
  }
  std::memcpy(&found, sum, sizeof(found));
}

}  // namespace
}  // namespace siglane::field
