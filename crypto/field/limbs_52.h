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

// Adds the multiple of m that clears t[0], and carries from there. The next
// round waits for t[1], so its terms go side by side.
template <class L, class M, int K = kLimbsOf<M>>
[[gnu::always_inline]] inline void ClearColumn(Lanes8* t) {
  constexpr uint64_t kFactor = Reducer<M>::kFactor;
  constexpr auto kM = Reducer<M>::kLimbs;
  const Lanes8 zero = {};
  const Lanes8 u = std::popcount(kFactor) <= 2
                       ? t[0] * kFactor
                       : L::AddLowProduct(zero, t[0], zero + kFactor);
  const Lanes8 complement = std::popcount(kFactor) <= 2
                                ? (t[0] ^ kLimbMask) - t[0] * (kFactor - 1)
                                : u ^ kLimbMask;
  // Unless m = -1, the low half of u m[0] rounds t[0] up to a multiple of 2^52.
  Lanes8 carry = ShiftSigned(kFactor == 1 ? t[0] : t[0] + kLimbMask, kLimbBits);
#pragma GCC unroll 16
  for (int j = 0; j < K; ++j) {
    if (kM.at[j] == 0) continue;
    const uint64_t limb = kM.at[j];
    const Lanes8 factor = kM.at[j] > 0 ? u : complement;
    const Lanes8 size = kM.at[j] > 0 ? zero + limb : zero - limb;
    Lanes8& low = j == 1 && kFactor != 1 ? carry : t[j];
    if (j > 0) low = L::AddLowProduct(low, factor, size);
    t[j + 1] = L::AddHighProduct(t[j + 1], factor, size);
  }
  t[1] += carry;
}

// t/R mod m, where t may be negative, and add_row(i) completes its column i. No
// column gains or loses more than 4K 52-bit terms, so each limb of the result
// is below 2^58 in magnitude.
template <class L, class M, int K, class AddRow>
[[gnu::always_inline]] inline Limbs<K> MontgomeryReduce(Columns<K>& t,
                                                        const AddRow& add_row) {
  static_assert(K < 16);
  constexpr auto kOffsets = Reducer<M>::kOffsets;
  // Five rounds are few enough for the CPU to overlap them with what follows.
  // More need rows between them, though none that they would wait for.
  constexpr int kAhead = K <= 5 ? K : 4;
#pragma GCC unroll 32
  for (int i = 0; i < 2 * K; ++i)
    t.at[i] += static_cast<uint64_t>(kOffsets.at[i]);
#pragma GCC unroll 32
  for (int i = 0; i < K + kAhead; ++i) {
    if (i >= kAhead) ClearColumn<L, M>(t.at + i - kAhead);
    if (i < K) add_row(i);
  }
  Limbs<K> r;
#pragma GCC unroll 16
  for (int i = 0; i < K; ++i) r.at[i] = t.at[K + i];
  return r;
}

// t += a b[i] 2^(52 i).
template <class L, int K>
[[gnu::always_inline]] inline void AddRow(Columns<K>& t, const Limbs<K>& a,
                                          const Limbs<K>& b, int i) {
#pragma GCC unroll 16
  for (int j = 0; j < K; ++j) Accumulate<L>(t.at + i + j, a.at[j], b.at[i]);
}

// t += a b.
template <class L, int K>
[[gnu::always_inline]] inline void AddProduct(Columns<K>& t, const Limbs<K>& a,
                                              const Limbs<K>& b) {
#pragma GCC unroll 16
  for (int i = 0; i < K; ++i) AddRow<L>(t, a, b, i);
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
  return MontgomeryReduce<L, M>(
      t, [&](int i) __attribute__((always_inline)) { AddRow<L>(t, a, b, i); });
}

template <class L, class M, int K>
[[gnu::always_inline]] inline Limbs<K> MontgomerySquare(const Limbs<K>& a) {
  Columns<K> t;
  SetSquare<L>(t, a);
  return MontgomeryReduce<L, M>(t, [](int) {});
}

// (a b - t)/R mod m.
template <class L, class M, int K>
[[gnu::always_inline]] inline Limbs<K> MontgomeryProductMinus(const Limbs<K>& a,
                                                              const Limbs<K>& b,
                                                              Columns<K>& t) {
#pragma GCC unroll 32
  for (Lanes8& column : t.at) column = -column;
  return MontgomeryReduce<L, M>(
      t, [&](int i) __attribute__((always_inline)) { AddRow<L>(t, a, b, i); });
}

}  // namespace
}  // namespace siglane::field
