// Masks: all ones for true, zero for false, made and used without a branch.

#pragma once

#include <cstddef>
#include <cstdint>

namespace siglane {

// Hides a value from the optimiser, which would otherwise be free to notice
// that a mask has two values and branch on it.
inline uint64_t Opaque(uint64_t value) {
  asm("" : "+r"(value));
  return value;
}

// `bit` is 0 or 1.
inline uint64_t MaskFromBit(uint64_t bit) { return Opaque(0 - bit); }

inline uint64_t MaskIfZero(uint64_t value) {
  return MaskFromBit((~value & (value - 1)) >> 63);
}

void DeclassifyBytes(void* data, size_t size);

// Marks the line where a value derived from secrets becomes public.
template <class T>
T Declassify(T value) {
  DeclassifyBytes(&value, sizeof(value));
  return value;
}

}  // namespace siglane
