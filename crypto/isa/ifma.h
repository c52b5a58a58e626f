// The instructions that the eight-lane fields need beyond C++'s vector
// operators.

#pragma once

#include <immintrin.h>

#include <cstdint>

#include "crypto/isa/vectors.h"

namespace siglane {
namespace {

struct IfmaLanes {
  static constexpr bool kInline = true;

  // sum plus the low, or high, 52 bits of the product of a's and b's low 52.
  [[gnu::always_inline]] static Lanes8 AddLowProduct(Lanes8 sum, Lanes8 a,
                                                     Lanes8 b) {
    return From(_mm512_madd52lo_epu64(To(sum), To(a), To(b)));
  }
  [[gnu::always_inline]] static Lanes8 AddHighProduct(Lanes8 sum, Lanes8 a,
                                                      Lanes8 b) {
    return From(_mm512_madd52hi_epu64(To(sum), To(a), To(b)));
  }

  // In each lane, entry (index mod 16) of `low` followed by `high`.
  [[gnu::always_inline]] static Lanes8 Permute(Lanes8 low, Lanes8 high,
                                               Lanes8 index) {
    return From(_mm512_permutex2var_epi64(To(low), To(index), To(high)));
  }

  // Both operands are pinned in registers. Left to itself the compiler may make
  // this a masked load, which need not touch the lines that the mask leaves
  // out.
  [[gnu::always_inline]] static Lanes8 Blend(uint8_t mask, Lanes8 if_set,
                                             Lanes8 if_clear) {
    Lanes8 blend;
    asm("vpblendmq %[set], %[clear], %[blend]%{%[mask]%}"
        : [blend] "=v"(blend)
        : [set] "v"(if_set), [clear] "v"(if_clear), [mask] "Yk"(mask));
    return blend;
  }

  [[gnu::always_inline]] static uint8_t Equal(Lanes8 a, Lanes8 b) {
    return _mm512_cmpeq_epi64_mask(To(a), To(b));
  }

  // A bit for each of eight bytes.
  [[gnu::always_inline]] static uint8_t NonZero(const uint8_t* bytes) {
    const __m128i loaded =
        _mm_loadl_epi64(reinterpret_cast<const __m128i_u*>(bytes));
    return static_cast<uint8_t>(_mm_test_epi8_mask(loaded, loaded));
  }

  [[gnu::always_inline]] static Lanes8 LoadHalves(const uint64_t* low,
                                                  const uint64_t* high) {
    return From(_mm512_mask_broadcast_i64x4(
        _mm512_castsi256_si512(_mm256_loadu_epi64(low)), 0xf0,
        _mm256_loadu_epi64(high)));
  }

  [[gnu::always_inline]] static void StoreHalves(Lanes8 a, uint64_t* low,
                                                 uint64_t* high) {
    _mm256_storeu_epi64(low, __builtin_shufflevector(To(a), To(a), 0, 1, 2, 3));
    _mm256_storeu_epi64(high,
                        __builtin_shufflevector(To(a), To(a), 4, 5, 6, 7));
  }

 private:
  [[gnu::always_inline]] static __m512i To(Lanes8 a) {
    return reinterpret_cast<__m512i>(a);
  }
  [[gnu::always_inline]] static Lanes8 From(__m512i a) {
    return reinterpret_cast<Lanes8>(a);
  }
};

}  // namespace
}  // namespace siglane
