// The instructions that eight_lanes.h needs beyond C++'s vector operators.

#pragma once

#include <immintrin.h>

#include <cstdint>

#include "crypto/isa/eight_lanes.h"

namespace siglane {
namespace {

struct Avx512 {
  // Of the lanes' low halves.
  [[gnu::always_inline]] static Lanes8 MultiplySigned(Lanes8 a, Lanes8 b) {
    return From(_mm512_maskz_mul_epi32(0xff, To(a), To(b)));
  }
  [[gnu::always_inline]] static Lanes8 MultiplyUnsigned(Lanes8 a, Lanes8 b) {
    return From(_mm512_maskz_mul_epu32(0xff, To(a), To(b)));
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

 protected:
  [[gnu::always_inline]] static __m512i To(Lanes8 a) {
    return reinterpret_cast<__m512i>(a);
  }
  [[gnu::always_inline]] static Lanes8 From(__m512i a) {
    return reinterpret_cast<Lanes8>(a);
  }
};

}  // namespace
}  // namespace siglane
