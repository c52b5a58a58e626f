// Eight 64-bit lanes, and moving integers into and out of them. `L` supplies
// the instructions: ifma.h, or plain C++ in the tests.

#pragma once

#include <cstddef>
#include <cstdint>

namespace siglane {
namespace {

using Lanes8 [[gnu::vector_size(64)]] = uint64_t;
using SignedLanes8 [[gnu::vector_size(64)]] = int64_t;

// Transposes the 4x4 matrix in four vectors' low halves, and that in their high
// halves: eight integers become their words, and back.
[[gnu::always_inline]] inline void TransposeHalves(Lanes8* v) {
  Lanes8 t[4];
#pragma GCC unroll 2
  for (int i = 0; i < 4; i += 2) {
    t[i] = __builtin_shufflevector(v[i], v[i + 1], 0, 8, 2, 10, 4, 12, 6, 14);
    t[i + 1] =
        __builtin_shufflevector(v[i], v[i + 1], 1, 9, 3, 11, 5, 13, 7, 15);
  }
#pragma GCC unroll 2
  for (int i = 0; i < 2; ++i) {
    v[i] = __builtin_shufflevector(t[i], t[i + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    v[i + 2] =
        __builtin_shufflevector(t[i], t[i + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
}

// Word i of the integer at(lane) goes to that lane of words[i]. They go four at
// a time, and the last four may overlap those before.
template <class L, class At, size_t N>
[[gnu::always_inline]] inline void LoadLanes(const At& at, Lanes8 (&words)[N]) {
#pragma GCC unroll 4
  for (size_t end = 4; end < N + 4; end += 4) {
    const size_t first = (end < N ? end : N) - 4;
    Lanes8* four = words + first;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      four[i] = L::LoadHalves(at(i).word + first, at(i + 4).word + first);
    }
    TransposeHalves(four);
  }
}

template <class L, class At, size_t N>
[[gnu::always_inline]] inline void StoreLanes(const Lanes8 (&words)[N],
                                              const At& at) {
#pragma GCC unroll 4
  for (size_t end = 4; end < N + 4; end += 4) {
    const size_t first = (end < N ? end : N) - 4;
    const Lanes8* from = words + first;
    Lanes8 four[] = {from[0], from[1], from[2], from[3]};
    TransposeHalves(four);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      L::StoreHalves(four[i], at(i).word + first, at(i + 4).word + first);
    }
  }
}

// Lane i gets lane i xor D.
template <size_t D>
[[gnu::always_inline]] inline Lanes8 SwapLanesOf(Lanes8 a) {
  return __builtin_shufflevector(a, a, D, D ^ 1, D ^ 2, D ^ 3, D ^ 4, D ^ 5,
                                 D ^ 6, D ^ 7);
}

}  // namespace
}  // namespace siglane
