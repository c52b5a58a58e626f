// Four 64-bit lanes, and all that the fields need of them beyond C++'s vector
// operators.

#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

namespace siglane {
namespace {

struct Avx2Lanes {
  using Word [[gnu::vector_size(32)]] = uint64_t;
  using Halves [[gnu::vector_size(32)]] = int32_t;  // The same bits.
  using HashWord [[gnu::vector_size(32)]] = uint32_t;
  using Mask = Word;  // All ones in a lane, or none.
  static constexpr size_t kLanes = 4;
  // Whether a lane can be shifted right as a signed number.
  static constexpr bool kShiftsSigned = false;

  // Of the lanes' low halves.
  [[gnu::always_inline]] static Word MultiplySigned(Word a, Word b) {
    return From(_mm256_mul_epi32(To(a), To(b)));
  }
  [[gnu::always_inline]] static Word MultiplyUnsigned(Word a, Word b) {
    return From(_mm256_mul_epu32(To(a), To(b)));
  }

  [[gnu::always_inline]] static Mask Equal(Word a, Word b) {
    return From(_mm256_cmpeq_epi64(To(a), To(b)));
  }

  // A bit for each lane.
  static unsigned Bits(Mask mask) {
    return _mm256_movemask_pd(_mm256_castsi256_pd(To(mask)));
  }

  [[gnu::always_inline]] static Word Blend(Mask mask, Word if_set,
                                           Word if_clear) {
    return From(_mm256_blendv_epi8(To(if_clear), To(if_set), To(mask)));
  }

  // Word first + i of the integer at(lane) goes to that lane of words[i], and
  // back.
  template <class At>
  [[gnu::always_inline]] static void LoadFour(const At& at, size_t first,
                                              Word* words) {
#pragma GCC unroll 2
    for (size_t i = 0; i < 4; i += 2) {
      const Word even =
          LoadPairs(at(0).word + first + i, at(2).word + first + i);
      const Word odd =
          LoadPairs(at(1).word + first + i, at(3).word + first + i);
      words[i] = __builtin_shufflevector(even, odd, 0, 4, 2, 6);
      words[i + 1] = __builtin_shufflevector(even, odd, 1, 5, 3, 7);
    }
  }

  template <class At>
  [[gnu::always_inline]] static void StoreFour(const Word* words, const At& at,
                                               size_t first) {
#pragma GCC unroll 2
    for (size_t i = 0; i < 4; i += 2) {
      StorePairs(__builtin_shufflevector(words[i], words[i + 1], 0, 4, 2, 6),
                 at(0).word + first + i, at(2).word + first + i);
      StorePairs(__builtin_shufflevector(words[i], words[i + 1], 1, 5, 3, 7),
                 at(1).word + first + i, at(3).word + first + i);
    }
  }

  // Lane i gets lane i xor D.
  template <size_t D>
  [[gnu::always_inline]] static Word Swap(Word a) {
    return __builtin_shufflevector(a, a, D, D ^ 1, D ^ 2, D ^ 3);
  }

  // Each lane's entry, reading all of them. An Entry is made of Words, and so
  // holds an entry in each lane.
  template <size_t kEntries, class Entry>
  static void Lookup(const Entry* table, Word index, Entry& found) {
    constexpr size_t kWords = sizeof(Entry) / sizeof(Word);
    const Word low_half = (index & 3) << 1;
    const __m256i halves = To(low_half | (low_half + 1) << 32);
    Word sum[kWords] = {};
    Word parts_left = index >> 2;
    for (size_t j = 0; j < kEntries / kLanes; ++j, parts_left -= 1) {
      const Mask here = Equal(parts_left, Word{});
      const auto* from = reinterpret_cast<const Word*>(table + j);
#pragma GCC unroll 32
      for (size_t i = 0; i < kWords; ++i) {
        sum[i] |= here & From(_mm256_permutevar8x32_epi32(To(from[i]), halves));
      }
    }
#pragma GCC unroll 32
    for (size_t i = 0; i < kWords; ++i) {
      reinterpret_cast<Word*>(&found)[i] = sum[i];
    }
  }

 private:
  [[gnu::always_inline]] static __m256i To(Word a) {
    return reinterpret_cast<__m256i>(a);
  }
  [[gnu::always_inline]] static Word From(__m256i a) {
    return reinterpret_cast<Word>(a);
  }
  [[gnu::always_inline]] static Word LoadPairs(const uint64_t* low,
                                               const uint64_t* high) {
    return From(_mm256_loadu2_m128i(reinterpret_cast<const __m128i_u*>(high),
                                    reinterpret_cast<const __m128i_u*>(low)));
  }
  [[gnu::always_inline]] static void StorePairs(Word a, uint64_t* low,
                                                uint64_t* high) {
    _mm256_storeu2_m128i(reinterpret_cast<__m128i_u*>(high),
                         reinterpret_cast<__m128i_u*>(low), To(a));
  }
};

}  // namespace
}  // namespace siglane
