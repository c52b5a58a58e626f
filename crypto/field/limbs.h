// The limb arithmetic under field_5x52.h, which keeps track of its bounds.

#pragma once

#include <cstdint>

#include "crypto/field/integer.h"
#include "crypto/isa/vectors.h"

namespace siglane::p256 {
namespace {

inline constexpr int kLimbs = 5;
inline constexpr int kLimbBits = 52;
inline constexpr uint64_t kLimbMask = (uint64_t{1} << kLimbBits) - 1;

struct alignas(64) Limbs {
  Lanes8 at[kLimbs];
};

// A product before its reduction.
using Columns = Lanes8[2 * kLimbs];

struct ScalarLimbs {
  uint64_t at[kLimbs];
};

[[gnu::always_inline]] inline Lanes8 ShiftSigned(Lanes8 a, int bits) {
  return reinterpret_cast<Lanes8>(reinterpret_cast<SignedLanes8>(a) >> bits);
}

template <class Result, class Word>
[[gnu::always_inline]] constexpr Result Split(const Word (&w)[4]) {
  return {{w[0] & kLimbMask, (w[0] >> 52 | w[1] << 12) & kLimbMask,
           (w[1] >> 40 | w[2] << 24) & kLimbMask,
           (w[2] >> 28 | w[3] << 36) & kLimbMask, w[3] >> 16}};
}

// `a` is carried and below 2^256.
[[gnu::always_inline]] inline void JoinWords(const Limbs& a,
                                             Lanes8 (&words)[4]) {
  words[0] = a.at[0] | a.at[1] << 52;
  words[1] = a.at[1] >> 12 | a.at[2] << 40;
  words[2] = a.at[2] >> 24 | a.at[3] << 28;
  words[3] = a.at[3] >> 36 | a.at[4] << 16;
}

[[gnu::always_inline]] inline Limbs BroadcastLimbs(const ScalarLimbs& a) {
  const Lanes8 zero = {};
  return {{zero + a.at[0], zero + a.at[1], zero + a.at[2], zero + a.at[3],
           zero + a.at[4]}};
}

[[gnu::always_inline]] inline Limbs operator+(const Limbs& a, const Limbs& b) {
  return {{a.at[0] + b.at[0], a.at[1] + b.at[1], a.at[2] + b.at[2],
           a.at[3] + b.at[3], a.at[4] + b.at[4]}};
}

[[gnu::always_inline]] inline Limbs operator-(const Limbs& a, const Limbs& b) {
  return {{a.at[0] - b.at[0], a.at[1] - b.at[1], a.at[2] - b.at[2],
           a.at[3] - b.at[3], a.at[4] - b.at[4]}};
}

// `a` is even.
[[gnu::always_inline]] inline Limbs HalveLimbs(const Limbs& a) {
  Limbs half;
#pragma GCC unroll 5
  for (int i = 0; i < kLimbs; ++i) {
    half.at[i] = ShiftSigned(a.at[i], 1);
    if (i + 1 < kLimbs) half.at[i] += (a.at[i + 1] & 1) << (kLimbBits - 1);
  }
  return half;
}

// Passes each limb's excess upwards but also leaves it in place, where the
// multiplier will ignore it.
[[gnu::always_inline]] inline Limbs CarryUnmasked(const Limbs& a) {
  Limbs r;
  r.at[0] = a.at[0];
#pragma GCC unroll 4
  for (int i = 1; i < kLimbs; ++i) {
    r.at[i] = a.at[i] + ShiftSigned(r.at[i - 1], kLimbBits);
  }
  return r;
}

// The top limb keeps the sign.
[[gnu::always_inline]] inline Limbs Carry(const Limbs& a) {
  const Limbs r = CarryUnmasked(a);
  return {{r.at[0] & kLimbMask, r.at[1] & kLimbMask, r.at[2] & kLimbMask,
           r.at[3] & kLimbMask, r.at[4]}};
}

// Adds the product of the low 52 bits of a and b to t[0] and t[1].
template <class L>
[[gnu::always_inline]] inline void Accumulate(Lanes8* t, Lanes8 a, Lanes8 b) {
  t[0] = L::AddLowProduct(t[0], a, b);
  t[1] = L::AddHighProduct(t[1], a, b);
}

// t/R mod m, where t may be negative. No column gains or loses more than twenty
// 52-bit terms, so each limb of the result is below 2^57 in magnitude.
template <class L, class M>
[[gnu::always_inline]] inline Limbs MontgomeryReduce(Columns& t) {
  const Lanes8 zero = {};
  constexpr auto kM = Split<ScalarLimbs>(M::kValue.word);
#pragma GCC unroll 5
  for (int i = 0; i < kLimbs; ++i) {
    if constexpr (M::kIsPrimeP) {
      // p = -1 mod 2^52, so the multiple to add is u = t[i] itself. Of
      // u p = u (p + 1) - u, the last term only clears t[i], and p + 1 has
      // three limbs that are not zero.
      Accumulate<L>(t + i + 1, t[i], zero + (kM.at[1] + 1));
      Accumulate<L>(t + i + 3, t[i], zero + kM.at[3]);
      Accumulate<L>(t + i + 4, t[i], zero + kM.at[4]);
    } else {
      constexpr uint64_t kFactor = NegatedInverse(M::kValue.word[0]);
      const Lanes8 u = L::AddLowProduct(zero, t[i], zero + kFactor);
#pragma GCC unroll 5
      for (int j = 0; j < kLimbs; ++j)
        Accumulate<L>(t + i + j, u, zero + kM.at[j]);
    }
    t[i + 1] += ShiftSigned(t[i], kLimbBits);
  }
  return {{t[5], t[6], t[7], t[8], t[9]}};
}

// t += a b.
template <class L>
[[gnu::always_inline]] inline void AddProduct(Columns& t, const Limbs& a,
                                              const Limbs& b) {
#pragma GCC unroll 5
  for (int i = 0; i < kLimbs; ++i) {
#pragma GCC unroll 5
    for (int j = 0; j < kLimbs; ++j) Accumulate<L>(t + i + j, a.at[j], b.at[i]);
  }
}

[[gnu::always_inline]] inline void Clear(Columns& t) {
#pragma GCC unroll 10
  for (Lanes8& column : t) column = Lanes8{};
}

// t = a^2.
template <class L>
[[gnu::always_inline]] inline void SetSquare(Columns& t, const Limbs& a) {
  Clear(t);
#pragma GCC unroll 5
  for (int i = 0; i < kLimbs; ++i) {
#pragma GCC unroll 5
    for (int j = 0; j < kLimbs; ++j) {
      if (j > i) Accumulate<L>(t + i + j, a.at[i], a.at[j]);
    }
  }
#pragma GCC unroll 10
  for (Lanes8& column : t) column += column;
#pragma GCC unroll 5
  for (int i = 0; i < kLimbs; ++i) Accumulate<L>(t + 2 * i, a.at[i], a.at[i]);
}

template <class L, class M>
[[gnu::always_inline]] inline Limbs MontgomeryProduct(const Limbs& a,
                                                      const Limbs& b) {
  Columns t;
  Clear(t);
  AddProduct<L>(t, a, b);
  return MontgomeryReduce<L, M>(t);
}

template <class L, class M>
[[gnu::always_inline]] inline Limbs MontgomerySquare(const Limbs& a) {
  Columns t;
  SetSquare<L>(t, a);
  return MontgomeryReduce<L, M>(t);
}

// (a b - t)/R mod m.
template <class L, class M>
[[gnu::always_inline]] inline Limbs MontgomeryProductMinus(const Limbs& a,
                                                           const Limbs& b,
                                                           Columns& t) {
#pragma GCC unroll 10
  for (Lanes8& column : t) column = -column;
  AddProduct<L>(t, a, b);
  return MontgomeryReduce<L, M>(t);
}

}  // namespace
}  // namespace siglane::p256
