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
  // The last part may overlap the one before.
  constexpr size_t kParts = (sizeof(Entry) - 1) / sizeof(Vector) + 1;
  const auto offset = [](size_t part) {
    return std::min(part * sizeof(Vector), sizeof(Entry) - sizeof(Vector));
  };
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
      std::memcpy(&part, reinterpret_cast<const char*>(table + i) + offset(j),
                  sizeof(part));
      sum[j] |= part & mask;
    }
  }
#pragma GCC unroll 16
  for (size_t j = 0; j < kParts; ++j) {
    std::memcpy(reinterpret_cast<char*>(&found) + offset(j), &sum[j],
                sizeof(Vector));
  }
}

}  // namespace
}  // namespace siglane::field
