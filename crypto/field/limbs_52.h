// The limb arithmetic under lanes_52.h, which keeps track of its bounds.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/field/integer.h"
#include "crypto/field/repack.h"
#include "crypto/isa/eight_lanes.h"

namespace siglane::field {
namespace {

inline constexpr int kLimbBits = 52;
inline constexpr uint64_t kLimbMask = (uint64_t{1} << kLimbBits) - 1;

// Enough for R to exceed 16m.
template <class M>
inline constexpr int kLimbsOf = (M::kBits + 4 + kLimbBits - 1) / kLimbBits;

template <int K>
struct alignas(64) Limbs {
  Lanes8 at[K];
};

template <int K>
struct ScalarLimbs {
  uint64_t at[K];
};

// A product before its reduction.
template <int K>
struct Columns {
  Lanes8 at[2 * K];
};

[[gnu::always_inline]] inline Lanes8 ShiftSigned(Lanes8 a, int bits) {
  return reinterpret_cast<Lanes8>(reinterpret_cast<SignedLanes8>(a) >> bits);
}

template <class M>
[[gnu::always_inline]] constexpr auto Split(const typename M::Int& a) {
  ScalarLimbs<kLimbsOf<M>> limbs;
  SplitWords<kLimbBits>(a.word, limbs.at);
  return limbs;
}

template <int K>
[[gnu::always_inline]] inline Limbs<K> BroadcastLimbs(const ScalarLimbs<K>& a,
                                                      uint64_t factor = 1) {
  Limbs<K> r;
#pragma GCC unroll 16
  for (int i = 0; i < K; ++i) r.at[i] = Lanes8{} + factor * a.at[i];
  return r;
}

template <int K>
[[gnu::always_inline]] inline Limbs<K> operator+(const Limbs<K>& a,
                                                 const Limbs<K>& b) {
  Limbs<K> r;
#pragma GCC unroll 16
  for (int i = 0; i < K; ++i) r.at[i] = a.at[i] + b.at[i];
  return r;
}

template <int K>
[[gnu::always_inline]] inline Limbs<K> operator-(const Limbs<K>& a,
                                                 const Limbs<K>& b) {
  Limbs<K> r;
#pragma GCC unroll 16
  for (int i = 0; i < K; ++i) r.at[i] = a.at[i] - b.at[i];
  return r;
}

// `a` is even.
template <int K>
[[gnu::always_inline]] inline Limbs<K> HalveLimbs(const Limbs<K>& a) {
  Limbs<K> half;
#pragma GCC unroll 16
  for (int i = 0; i < K; ++i) {
    half.at[i] = ShiftSigned(a.at[i], 1);
    if (i + 1 < K) half.at[i] += (a.at[i + 1] & 1) << (kLimbBits - 1);
  }
  return half;
}

// Passes each limb's excess upwards but also leaves it in place, where the
// multiplier will ignore it.
template <int K>
[[gnu::always_inline]] inline Limbs<K> CarryUnmasked(const Limbs<K>& a) {
  Limbs<K> r;
  r.at[0] = a.at[0];
#pragma GCC unroll 16
  for (int i = 1; i < K; ++i) {
    r.at[i] = a.at[i] + ShiftSigned(r.at[i - 1], kLimbBits);
  }
  return r;
}

// The top limb keeps the sign.
template <int K>
[[gnu::always_inline]] inline Limbs<K> Carry(const Limbs<K>& a) {
  Limbs<K> r = CarryUnmasked(a);
#pragma GCC unroll 16
  for (int i = 0; i + 1 < K; ++i) r.at[i] &= kLimbMask;
  return r;
}

// Adds the product of the low 52 bits of a and b to t[0] and t[1].
template <class L>
[[gnu::always_inline]] inline void Accumulate(Lanes8* t, Lanes8 a, Lanes8 b) {
  t[0] = L::AddLowProduct(t[0], a, b);
  t[1] = L::AddHighProduct(t[1], a, b);
}

// What Montgomery reduction multiplies by, in as few limbs as will do.
template <class M, int K = kLimbsOf<M>>
struct Reducer {
  static constexpr uint64_t kFactor =
      NegatedInverse(M::kValue.word[0]) & kLimbMask;
  // If m = -1 mod 2^52, the multiple to add is u = t[i] itself. Of
  // u m = u (m + 1) - u, the last term only clears t[i], and m + 1 has few
  // limbs that are not zero. A run of ones is zeros too, above a negative limb.
  static constexpr SignedLimbs<K> kLimbs = [] {
    const auto m = kFactor == 1 ? Successor(M::kValue) : M::kValue;
    const SignedLimbs<K> balanced = Balanced<kLimbBits, K>(m);
    SignedLimbs<K> plain = {};
    std::copy_n(Split<M>(m).at, K, plain.at);
    const bool sparser =
        balanced.at[0] >= 0 &&
        std::ranges::count(balanced.at, 0) > std::ranges::count(plain.at, 0);
    return sparser ? balanced : plain;
  }();
  // The multiplier only adds, so for a negative limb -c it takes the complement
  // of u: -u c = ~u c + c - c 2^52. These are the sums of the last two terms.
  static constexpr SignedLimbs<2 * K> kOffsets = [] {
    SignedLimbs<2 * K> offsets = {};
    for (int i = 0; i < K; ++i) {
      for (int j = 0; j < K; ++j) {
        offsets.at[i + j] -= std::min<int64_t>(kLimbs.at[j], 0);
        offsets.at[i + j + 1] += std::min<int64_t>(kLimbs.at[j], 0);
      }
    }
    return offsets;
  }();
};

// t/R mod m, where t may be negative. No column gains or loses more than 4K
// 52-bit terms, so each limb of the result is below 2^58 in magnitude.
template <class L, class M, int K>
[[gnu::always_inline]] inline Limbs<K> MontgomeryReduce(Columns<K>& t) {
  static_assert(K < 16);
  constexpr uint64_t kFactor = Reducer<M>::kFactor;
  constexpr auto kM = Reducer<M>::kLimbs;
  constexpr auto kOffsets = Reducer<M>::kOffsets;
  const Lanes8 zero = {};
#pragma GCC unroll 32
  for (int i = 0; i < 2 * K; ++i)
    t.at[i] += static_cast<uint64_t>(kOffsets.at[i]);
#pragma GCC unroll 16
  for (int i = 0; i < K; ++i) {
    const Lanes8 u = std::popcount(kFactor) <= 2
                         ? t.at[i] * kFactor
                         : L::AddLowProduct(zero, t.at[i], zero + kFactor);
    if (kFactor != 1) {
      // The low half only rounds t[i] up to a multiple of 2^52.
      t.at[i] += kLimbMask;
      t.at[i + 1] = L::AddHighProduct(t.at[i + 1], u,
                                      zero + static_cast<uint64_t>(kM.at[0]));
    }
#pragma GCC unroll 16
    for (int j = 1; j < K; ++j) {
      const uint64_t limb = kM.at[j];
      if (kM.at[j] > 0) Accumulate<L>(t.at + i + j, u, zero + limb);
      if (kM.at[j] < 0) Accumulate<L>(t.at + i + j, ~u, zero - limb);
    }
    t.at[i + 1] += ShiftSigned(t.at[i], kLimbBits);
  }
  Limbs<K> r;
#pragma GCC unroll 16
  for (int i = 0; i < K; ++i) r.at[i] = t.at[K + i];
  return r;
}

// t += a b.
template <class L, int K>
[[gnu::always_inline]] inline void AddProduct(Columns<K>& t, const Limbs<K>& a,
                                              const Limbs<K>& b) {
#pragma GCC unroll 16
  for (int i = 0; i < K; ++i) {
#pragma GCC unroll 16
    for (int j = 0; j < K; ++j) Accumulate<L>(t.at + i + j, a.at[j], b.at[i]);
  }
}

template <int K>
[[gnu::always_inline]] inline void Clear(Columns<K>& t) {
#pragma GCC unroll 32
  for (Lanes8& column : t.at) column = Lanes8{};
}

// t = a^2.
template <class L, int K>
[[gnu::always_inline]] inline void SetSquare(Columns<K>& t, const Limbs<K>& a) {
  Clear(t);
#pragma GCC unroll 16
  for (int i = 0; i < K; ++i) {
#pragma GCC unroll 16
    for (int j = 0; j < K; ++j) {
      if (j > i) Accumulate<L>(t.at + i + j, a.at[i], a.at[j]);
    }
  }
#pragma GCC unroll 32
  for (Lanes8& column : t.at) column += column;
#pragma GCC unroll 16
  for (int i = 0; i < K; ++i) Accumulate<L>(t.at + 2 * i, a.at[i], a.at[i]);
}

template <class L, class M, int K>
[[gnu::always_inline]] inline Limbs<K> MontgomeryProduct(const Limbs<K>& a,
                                                         const Limbs<K>& b) {
  Columns<K> t;
  Clear(t);
  AddProduct<L>(t, a, b);
  return MontgomeryReduce<L, M>(t);
}

template <class L, class M, int K>
[[gnu::always_inline]] inline Limbs<K> MontgomerySquare(const Limbs<K>& a) {
  Columns<K> t;
  SetSquare<L>(t, a);
  return MontgomeryReduce<L, M>(t);
}

// (a b - t)/R mod m.
template <class L, class M, int K>
[[gnu::always_inline]] inline Limbs<K> MontgomeryProductMinus(const Limbs<K>& a,
                                                              const Limbs<K>& b,
                                                              Columns<K>& t) {
#pragma GCC unroll 32
  for (Lanes8& column : t.at) column = -column;
  AddProduct<L>(t, a, b);
  return MontgomeryReduce<L, M>(t);
}

}  // namespace
}  // namespace siglane::field
