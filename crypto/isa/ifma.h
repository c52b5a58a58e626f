// AVX-512's multiplier for 52 bits.

#pragma once

#include <immintrin.h>

#include "crypto/isa/avx512.h"

namespace siglane {
namespace {

struct Ifma : Avx512 {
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
};

}  // namespace
}  // namespace siglane
