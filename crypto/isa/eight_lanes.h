// Eight 64-bit lanes. `I` supplies the instructions: avx512.h, or plain C++ in
// the tests. avx2.h has the same members for four lanes, and states them.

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

template <class I>
struct EightLanes : I {
  using Word = Lanes8;
  using Halves [[gnu::vector_size(64)]] = int32_t;
  using HashWord [[gnu::vector_size(64)]] = uint32_t;
  using Mask = uint8_t;
  static constexpr size_t kLanes = 8;
  static constexpr bool kShiftsSigned = true;

  static unsigned Bits(Mask mask) { return mask; }

  template <class At>
  [[gnu::always_inline]] static void LoadFour(const At& at, size_t first,
                                              Word* words) {
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      words[i] = I::LoadHalves(at(i).word + first, at(i + 4).word + first);
    }
    TransposeHalves(words);
  }

  template <class At>
  [[gnu::always_inline]] static void StoreFour(const Word* words, const At& at,
                                               size_t first) {
    Word four[] = {words[0], words[1], words[2], words[3]};
    TransposeHalves(four);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      I::StoreHalves(four[i], at(i).word + first, at(i + 4).word + first);
    }
  }

  template <size_t D>
  [[gnu::always_inline]] static Word Swap(Word a) {
    return __builtin_shufflevector(a, a, D, D ^ 1, D ^ 2, D ^ 3, D ^ 4, D ^ 5,
                                   D ^ 6, D ^ 7);
  }

  // A permutation picks among sixteen entries and blends pick among those, all
  // within registers.
  template <size_t kEntries, class Entry>
  [[gnu::always_inline]] static void Lookup(const Entry* table, Word index,
                                            Entry& found) {
    constexpr size_t kParts = kEntries / 16;
    constexpr size_t kWords = sizeof(Entry) / sizeof(Word);
    const auto* from = reinterpret_cast<const Word*>(table);
    Mask in_part[kParts];
#pragma GCC unroll 4
    for (size_t j = 0; j < kParts; ++j) {
      in_part[j] = I::Equal(index >> 4, Word{} + j);
    }
#pragma GCC unroll 32
    for (size_t i = 0; i < kWords; ++i) {
      Word word = {};
#pragma GCC unroll 4
      for (size_t j = 0; j < kParts; ++j) {
        const Word* pair = from + 2 * j * kWords + i;
        const Word part = I::Permute(pair[0], pair[kWords], index);
        word = j == 0 ? part : I::Blend(in_part[j], part, word);
      }
      reinterpret_cast<Word*>(&found)[i] = word;
    }
  }
};

}  // namespace
}  // namespace siglane
