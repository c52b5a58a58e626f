// A residue in each lane of `L`, in K signed limbs of 29 or 28 bits, which span
// R. It needs only a multiplier for 32 bits: crypto/isa/avx2.h or avx512.h.
//
// Sums are lazy and the bounds are types. An operand that could overflow is
// reduced first, and what cannot be is a compile error.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "crypto/field/checked.h"
#include "crypto/field/integer.h"
#include "crypto/field/limbs_29.h"
#include "crypto/x25519/words_26.h"

namespace siglane::field {
namespace {

// In magnitude, each value is at most kValue * 2^kBits, and each limb is below
// kLimb times its radix.
template <class L, class Modulus, int kValue = 2, int kLimb = 1>
struct Fe29 {
  static_assert(kValue <= 30 && kLimb <= 4, "limbs would overflow");

  using Ops = Limbs29<L, Modulus>;
  using Int = typename Modulus::Int;
  using Word = typename L::Word;
  using Mask = typename L::Mask;
  static constexpr size_t kLanes = L::kLanes;
  static constexpr int kRadixBits = Ops::K * Ops::kBits;
  static constexpr Int kModulus = Modulus::kValue;

  [[gnu::always_inline]] static Fe29 Broadcast(const Int& a) {
    uint64_t pairs[Ops::kPairs];
    SplitWords<2 * Ops::kBits>(a.word, pairs);
    Fe29 r;
#pragma GCC unroll 16
    for (int i = 0; i < Ops::kPairs; ++i) r.Set(i, Word{} + Spread(pairs[i]));
    return r;
  }

  template <class At>
  [[gnu::always_inline]] static Fe29 Load(const At& at) {
    Word words[Int::kWords];
    LoadWords(at, words);
    Word pairs[Ops::kPairs];
    SplitWords<2 * Ops::kBits>(words, pairs);
    Fe29 r;
#pragma GCC unroll 16
    for (int i = 0; i < Ops::kPairs; ++i) {
      const bool alone = 2 * i + 1 == Ops::K;
      r.Set(i, alone ? pairs[i] : Spread(pairs[i]));
    }
    return r;
  }

  template <class At>
  [[gnu::always_inline]] static void LoadWords(const At& at,
                                               Word (&words)[Int::kWords]) {
    LoadLanes<L>(at, words);
  }

  static Mask MaskFromBit(Word bit) { return L::Equal(bit, Word{} + 1); }
  static unsigned Lanes(Mask mask) { return L::Bits(mask); }

  template <size_t kEntries, class Point>
  static void Lookup(const Point* points, Word index, Point& found) {
    L::template Lookup<kEntries>(points, index, found);
  }

  // Two limbs, side by side.
  [[gnu::always_inline]] Word Get(int pair) const {
    return reinterpret_cast<Word>(limbs.pair[pair]);
  }
  [[gnu::always_inline]] void Set(int pair, Word value) {
    limbs.pair[pair] = reinterpret_cast<typename L::Halves>(value);
  }
  // From two limbs' bits.
  template <class T>
  [[gnu::always_inline]] static T Spread(T bits) {
    return (bits & Ops::kMask) | (bits << (32 - Ops::kBits) & Ops::kMask << 32);
  }

  typename Ops::Packed limbs;
};

template <class L, class M>
[[gnu::noinline]] void CheckLimbs29(const typename Limbs29<L, M>::Packed& a,
                                    int value_bound, int limb_bound) {
  using Ops = Limbs29<L, M>;
  for (size_t lane = 0; lane < L::kLanes; ++lane) {
    int64_t top = 0;  // The value, in units of the top limb.
    for (int i = 0; i < Ops::K; ++i) {
      const int64_t limb = a.pair[i / 2][2 * lane + i % 2];
      CheckBound(std::abs(limb) < int64_t{limb_bound} << Ops::kBits);
      top = limb + (top >> Ops::kBits);
    }
    CheckBound(std::abs(top) <= int64_t{value_bound} << Ops::kTopBits);
  }
}

template <class L, class M, int A, int LA>
[[gnu::always_inline]] inline void CheckBounds(const Fe29<L, M, A, LA>& a) {
  if constexpr (kChecked) CheckLimbs29<L, M>(a.limbs, A, LA);
}

template <class L, class M, int A, int LA>
[[gnu::always_inline]] inline Fe29<L, M> Reduce(const Fe29<L, M, A, LA>& a) {
  CheckBounds(a);
  Fe29<L, M> r;
  if constexpr (A <= 2 && LA == 1) {
#pragma GCC unroll 16
    for (int i = 0; i < Limbs29<L, M>::kPairs; ++i) r.Set(i, a.Get(i));
  } else {
    using Ops = Limbs29<L, M>;
    typename L::Word t[Ops::K];
    Ops::Fold(a.limbs, t);
    Ops::Carry(t);
    Ops::Pack(t, r.limbs);
  }
  return r;
}

template <class L, class M, int A, int LA, int B, int LB>
[[gnu::always_inline]] inline auto operator+(const Fe29<L, M, A, LA>& a,
                                             const Fe29<L, M, B, LB>& b) {
  if constexpr (LA + LB > 4 && LA >= LB) {
    return Reduce(a) + b;
  } else if constexpr (LA + LB > 4) {
    return a + Reduce(b);
  } else {
    CheckBounds(a);
    CheckBounds(b);
    Fe29<L, M, A + B, LA + LB> sum;
#pragma GCC unroll 16
    for (int i = 0; i < Limbs29<L, M>::kPairs; ++i) {
      sum.limbs.pair[i] = a.limbs.pair[i] + b.limbs.pair[i];
    }
    return sum;
  }
}

template <class L, class M, int A, int LA>
[[gnu::always_inline]] inline Fe29<L, M, A, LA> operator-(
    const Fe29<L, M, A, LA>& a) {
  Fe29<L, M, A, LA> negated;
#pragma GCC unroll 16
  for (int i = 0; i < Limbs29<L, M>::kPairs; ++i) {
    negated.limbs.pair[i] = -a.limbs.pair[i];
  }
  return negated;
}

template <class L, class M, int A, int LA, int B, int LB>
[[gnu::always_inline]] inline auto operator-(const Fe29<L, M, A, LA>& a,
                                             const Fe29<L, M, B, LB>& b) {
  return a + -b;
}

// m is added to an odd value. Each limb's lowest bit then moves to the limb
// below.
template <class L, class M, int A, int LA>
[[gnu::always_inline]] inline auto Half(const Fe29<L, M, A, LA>& a) {
  using F = Fe29<L, M>;
  using Word = typename L::Word;
  constexpr int kPairs = F::Ops::kPairs;
  constexpr uint64_t kOnes = uint64_t{1} << 32 | 1;
  const auto even =
      a + Select(F::MaskFromBit(a.Get(0) & 1), F::Broadcast(M::kValue), F{});
  Fe29<L, M, A / 2 + 1, (LA + 3) / 2> half;
#pragma GCC unroll 16
  for (int i = 0; i < kPairs; ++i) {
    Word above = even.Get(i) >> 32;
    if (i + 1 < kPairs) above |= even.Get(i + 1) << 32;
    half.Set(i, (above & kOnes) << (F::Ops::kBits - 1));
    half.limbs.pair[i] += even.limbs.pair[i] >> 1;
  }
  return half;
}

// Whether a column has room for products whose limbs' bounds multiply, and add
// up, to `weight`. The reduction adds at most K halves of the radix squared,
// and a carry.
template <class L, class M>
constexpr bool ColumnsHold(int weight) {
  using Ops = Limbs29<L, M>;
  return Ops::K * (2 * weight + 1) < 1 << (64 - 2 * Ops::kBits);
}

// Of a sum of products whose values' bounds multiply, and add up, to `weight`.
// It is below (weight 2^kBits / R + 1) 2^kBits, and 2^kBits / R <= 1/32.
template <class L, class M, int kWeight>
using Product29 = Fe29<L, M, (kWeight + 31) / 32 + 1>;

template <class L, class M, int A, int LA, int B, int LB>
[[gnu::always_inline]] inline auto operator*(const Fe29<L, M, A, LA>& a,
                                             const Fe29<L, M, B, LB>& b) {
  static_assert(ColumnsHold<L, M>(1));
  if constexpr (ColumnsHold<L, M>(LA * LB)) {
    CheckBounds(a);
    CheckBounds(b);
    return Product29<L, M, A * B>{Limbs29<L, M>::Multiply(a.limbs, b.limbs)};
  } else if constexpr (LA >= LB) {
    return Reduce(a) * b;
  } else {
    return a * Reduce(b);
  }
}

template <class L, class M, int A, int LA>
[[gnu::always_inline]] inline auto Square(const Fe29<L, M, A, LA>& a) {
  // The limbs are doubled, and must still fit in half a lane.
  if constexpr (LA <= 2 && ColumnsHold<L, M>(LA * LA)) {
    CheckBounds(a);
    return Product29<L, M, A * A>{Limbs29<L, M>::Square(a.limbs)};
  } else {
    return Square(Reduce(a));
  }
}

template <class L, class M, int A, int LA>
[[gnu::always_inline]] inline auto Factor(const Fe29<L, M, A, LA>& a) {
  if constexpr (ColumnsHold<L, M>(LA * LA + 1)) {
    return a;
  } else {
    return Reduce(a);
  }
}

template <class L, class M, int A, int LA, int B, int LB>
[[gnu::always_inline]] inline auto ProductMinusProduct(
    const Fe29<L, M, A, LA>& a, const Fe29<L, M, B, LB>& b, const Fe29<L, M>& c,
    const Fe29<L, M>& d) {
  if constexpr (ColumnsHold<L, M>(LA * LB + 1)) {
    CheckBounds(a);
    CheckBounds(b);
    return Product29<L, M, A * B + 4>{
        Limbs29<L, M>::SumOfProducts(a.limbs, b.limbs, (-c).limbs, d.limbs)};
  } else {
    return a * b - c * d;
  }
}

template <class L, class M>
[[gnu::always_inline]] inline auto ProductMinusSquare(const auto& a,
                                                      const auto& b,
                                                      const Fe29<L, M>& c) {
  return ProductMinusProduct(a, b, c, c);
}

template <class L, class M>
[[gnu::always_inline]] inline Fe29<L, M> Select(typename L::Mask mask,
                                                const Fe29<L, M>& a,
                                                const Fe29<L, M>& b) {
  Fe29<L, M> chosen;
#pragma GCC unroll 16
  for (int i = 0; i < Limbs29<L, M>::kPairs; ++i) {
    chosen.Set(i, L::Blend(mask, a.Get(i), b.Get(i)));
  }
  return chosen;
}

// If the value is a small multiple of m, its lowest limb tells which.
template <class L, class M, int A, int LA>
[[gnu::always_inline]] inline typename L::Mask IsZero(
    const Fe29<L, M, A, LA>& a) {
  using Ops = Limbs29<L, M>;
  using Word = typename L::Word;
  CheckBounds(a);
  constexpr int kSpare = 32 - Ops::kBits;
  const auto multiple = reinterpret_cast<typename L::Halves>(
      L::MultiplyUnsigned(a.Get(0), Ops::Everywhere(Ops::kFactor)) << kSpare);
  Word t[Ops::K];
  Ops::AddMultiple(a.limbs, reinterpret_cast<Word>(multiple >> kSpare), t);
  Ops::Carry(t);
  Word any = {};
#pragma GCC unroll 32
  for (const Word& limb : t) any |= limb;
  return L::Equal(any, Word{});
}

// The words of the fully reduced value.
template <class L, class M, size_t N>
[[gnu::noinline]] void ReducedWords(const Fe29<L, M>& a,
                                    typename L::Word (&words)[N]) {
  using Ops = Limbs29<L, M>;
  using Word = typename L::Word;
  constexpr auto kM = Balanced<Ops::kBits, Ops::K>(M::kValue);
  CheckBounds(a);
  Word t[Ops::K];
  Word less[Ops::K];
  Ops::Fold(a.limbs, t);
#pragma GCC unroll 32
  for (int i = 0; i < Ops::K; ++i) less[i] = t[i] - Ops::Everywhere(kM.at[i]);
  Ops::Carry(t);
  Ops::Carry(less);
  const typename L::Mask fits = L::Equal(less[Ops::K - 1] >> 63, Word{});
#pragma GCC unroll 32
  for (int i = 0; i < Ops::K; ++i) t[i] = L::Blend(fits, less[i], t[i]);
  JoinLimbs<Ops::kBits>(t, words);
}

template <class L, class M, class At>
void Store(const Fe29<L, M>& a, const At& at) {
  typename L::Word words[M::Int::kWords];
  ReducedWords(a, words);
  StoreLanes<L>(words, at);
}

template <size_t D, class L, class M>
Fe29<L, M> SwapLanes(const Fe29<L, M>& a) {
  Fe29<L, M> swapped;
#pragma GCC unroll 16
  for (int i = 0; i < Limbs29<L, M>::kPairs; ++i) {
    swapped.Set(i, L::template Swap<D>(a.Get(i)));
  }
  return swapped;
}

// The fields of a back end with these instructions.
template <class L>
struct Lanes29 {
  template <class M>
  using Residue = Fe29<L, M>;
  using Words25519 = x25519::Words26<L>;
  using Ladder25519 = x25519::Fe51<Words25519>;
  using HashWord = typename L::HashWord;
  static constexpr size_t kLeastToSign = 64;
};

}  // namespace
}  // namespace siglane::field
