// Eight residues in five vectors of 52-bit limbs, R = 2^260. `L` supplies the
// instructions: crypto/isa/ifma.h, or plain C++ in the tests.
//
// Reduction is lazy and the bounds are types, so an overflow is a compile
// error. docs/architecture.md derives them.

#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "crypto/field/checked.h"
#include "crypto/field/integer.h"
#include "crypto/field/limbs.h"

namespace siglane::p256 {
namespace {

// Each value is in [0, kBound * m]. Carried limbs are in [0, 2^52). Others are
// signed, and below kBound * 2^57 in magnitude.
template <class L, class Modulus, int kBound = 2, bool kCarried = true>
struct Fe52 {
  static_assert(kBound <= 32, "limbs would overflow: reduce an operand");

  using Int = Int256;
  using Word = Lanes8;
  using Mask = uint8_t;
  static constexpr size_t kLanes = 8;
  static constexpr int kRadixBits = 260;
  static constexpr Int kModulus = Modulus::kValue;

  // Any 256-bit integer is below 2m, so it is a carried residue as it stands.
  [[gnu::always_inline]] static Fe52 Broadcast(const Int& a) {
    return {BroadcastLimbs(Split<ScalarLimbs>(a.word))};
  }

  template <class At>
  [[gnu::always_inline]] static Fe52 Load(const At& at) {
    Word words[4];
    LoadWords(at, words);
    return {Split<Limbs>(words)};
  }

  template <class At>
  [[gnu::always_inline]] static void LoadWords(const At& at, Word (&words)[4]) {
    LoadLanes<L>(at, words);
  }

  static Mask MaskFromBit(Word bit) { return L::Equal(bit, Word{} + 1); }
  static Mask MaskFromBytes(const uint8_t* bytes) { return L::NonZero(bytes); }
  static unsigned Lanes(Mask mask) { return mask; }

  // `points` holds the entries eight to a point, a lane each. A permutation
  // picks among sixteen and blends pick among those, all within registers.
  template <size_t kEntries, class Point>
  static void Lookup(const Point* points, Word index, Point& found) {
    constexpr size_t kParts = kEntries / 16;
    Mask in_part[kParts];
#pragma GCC unroll 4
    for (size_t j = 0; j < kParts; ++j)
      in_part[j] = L::Equal(index >> 4, Word{} + j);
#pragma GCC unroll 2
    for (Fe52 Point::* coordinate : {&Point::x, &Point::y}) {
#pragma GCC unroll 5
      for (int i = 0; i < kLimbs; ++i) {
        Word limb = {};
#pragma GCC unroll 4
        for (size_t j = 0; j < kParts; ++j) {
          const Word part =
              L::Permute((points[2 * j].*coordinate).limbs.at[i],
                         (points[2 * j + 1].*coordinate).limbs.at[i], index);
          limb = j == 0 ? part : L::Blend(in_part[j], part, limb);
        }
        (found.*coordinate).limbs.at[i] = limb;
      }
    }
  }

  Limbs limbs;
};

template <class M, int kFactor>
[[gnu::always_inline]] inline Limbs ModulusTimes() {
  constexpr auto kM = Split<ScalarLimbs>(M::kValue.word);
  return BroadcastLimbs(
      {{kFactor * kM.at[0], kFactor * kM.at[1], kFactor * kM.at[2],
        kFactor * kM.at[3], kFactor * kM.at[4]}});
}

[[maybe_unused, gnu::noinline]] inline void CheckLimbs(const Limbs& a,
                                                       const Limbs& most,
                                                       int bound,
                                                       bool carried) {
  const Limbs value = Carry(a);
  const Limbs room = Carry(most - a);
  const uint64_t limit = static_cast<uint64_t>(bound) << 57;
  for (int lane = 0; lane < 8; ++lane) {
    CheckBound((value.at[4][lane] | room.at[4][lane]) >> 63 == 0);
    for (const Lanes8& limb : a.at) {
      CheckBound(carried ? limb[lane] <= kLimbMask
                         : limb[lane] + limit < 2 * limit);
    }
  }
}

template <class L, class M, int A, bool CA>
[[gnu::always_inline]] inline void CheckBounds(const Fe52<L, M, A, CA>& a) {
  if constexpr (kChecked) CheckLimbs(a.limbs, ModulusTimes<M, A>(), A, CA);
}

template <class L, class M, int A, bool CA, int B, bool CB>
[[gnu::always_inline]] inline Fe52<L, M, A + B, false> operator+(
    const Fe52<L, M, A, CA>& a, const Fe52<L, M, B, CB>& b) {
  CheckBounds(a);
  CheckBounds(b);
  return {a.limbs + b.limbs};
}

template <class L, class M, int A, bool CA>
[[gnu::always_inline]] inline Fe52<L, M, A, false> operator-(
    const Fe52<L, M, A, CA>& a) {
  CheckBounds(a);
  return {ModulusTimes<M, A>() - a.limbs};
}

template <class L, class M, int A, bool CA, int B, bool CB>
[[gnu::always_inline]] inline Fe52<L, M, A + B, false> operator-(
    const Fe52<L, M, A, CA>& a, const Fe52<L, M, B, CB>& b) {
  return a + -b;
}

template <class L, class M, int A, bool CA>
[[gnu::always_inline]] inline Fe52<L, M, A / 2 + 1, false> Half(
    const Fe52<L, M, A, CA>& a) {
  CheckBounds(a);
  const Lanes8 odd = -(a.limbs.at[0] & 1);
  const Limbs m = ModulusTimes<M, 1>();
  Limbs even;
#pragma GCC unroll 5
  for (int i = 0; i < kLimbs; ++i) even.at[i] = a.limbs.at[i] + (m.at[i] & odd);
  return {HalveLimbs(even)};
}

// Subtracts q m, where q is the top limb's part above 2^256. That leaves the
// value in [0, 2m).
template <class L, class M, int A, bool CA>
[[gnu::always_inline]] inline Limbs Fold(const Fe52<L, M, A, CA>& a) {
  CheckBounds(a);
  Limbs r = a.limbs;
  const Lanes8 q = ShiftSigned(r.at[4], 48);
  if constexpr (M::kIsPrimeP) {
    r.at[0] += q;
    r.at[1] -= q << 44;
    r.at[3] -= q << 36;
    r.at[4] = (r.at[4] & (kLimbMask >> 4)) + (q << 16);
  } else {
    const Limbs m = ModulusTimes<M, 1>();
#pragma GCC unroll 5
    for (int i = 0; i < kLimbs; ++i) r.at[i] -= q * m.at[i];
  }
  return r;
}

template <class L, class M, int A, bool CA>
[[gnu::always_inline]] inline Fe52<L, M> Reduce(const Fe52<L, M, A, CA>& a) {
  if constexpr (A > 2) {
    return {Carry(Fold(a))};
  } else if constexpr (CA) {
    return a;
  } else {
    return {Carry(a.limbs)};
  }
}

// What the multiplier must see: the right low 52 bits in each limb.
template <class L, class M, int A, bool CA>
[[gnu::always_inline]] inline Limbs Operand(const Fe52<L, M, A, CA>& a) {
  static_assert(A <= 16, "IFMA would drop the top bits: reduce the operand");
  CheckBounds(a);
  if constexpr (CA) {
    return a.limbs;
  } else {
    return CarryUnmasked(a.limbs);
  }
}

// The result is below (A B m / R + 1) m, and 16m < R.
constexpr int ProductBound(int a, int b) { return (a * b + 15) / 16 + 1; }

template <class L, class M>
[[gnu::noinline]] Limbs CalledProduct(const Limbs& a, const Limbs& b) {
  return MontgomeryProduct<L, M>(a, b);
}

template <class L, class M>
[[gnu::noinline]] Limbs CalledSquare(const Limbs& a) {
  return MontgomerySquare<L, M>(a);
}

template <class L, class M, int A, bool CA, int B, bool CB>
[[gnu::always_inline]] inline Fe52<L, M, ProductBound(A, B), false> operator*(
    const Fe52<L, M, A, CA>& a, const Fe52<L, M, B, CB>& b) {
  if constexpr (L::kInline) {
    return {MontgomeryProduct<L, M>(Operand(a), Operand(b))};
  } else {
    return {CalledProduct<L, M>(Operand(a), Operand(b))};
  }
}

template <class L, class M, int A, bool CA>
[[gnu::always_inline]] inline Fe52<L, M, ProductBound(A, A), false> Square(
    const Fe52<L, M, A, CA>& a) {
  if constexpr (L::kInline) {
    return {MontgomerySquare<L, M>(Operand(a))};
  } else {
    return {CalledSquare<L, M>(Operand(a))};
  }
}

// a b - t, for one reduction. t is a product of bounds kTaken, so t/R is below
// kTaken m/16.
template <int kTaken, class L, class M, int A, bool CA, int B, bool CB>
[[gnu::always_inline]] inline auto ProductMinus(const Fe52<L, M, A, CA>& a,
                                                const Fe52<L, M, B, CB>& b,
                                                Columns& t) {
  constexpr int kAdded = (kTaken + 15) / 16;
  return Fe52<L, M, ProductBound(A, B) + kAdded, false>{
      MontgomeryProductMinus<L, M>(Operand(a), Operand(b), t) +
      ModulusTimes<M, kAdded>()};
}

template <class L, class M>
[[gnu::always_inline]] inline auto ProductMinusSquare(const auto& a,
                                                      const auto& b,
                                                      const Fe52<L, M>& c) {
  Columns t;
  SetSquare<L>(t, Operand(c));
  return ProductMinus<4>(a, b, t);
}

template <class L, class M>
[[gnu::always_inline]] inline auto ProductMinusProduct(const auto& a,
                                                       const auto& b,
                                                       const Fe52<L, M>& c,
                                                       const Fe52<L, M>& d) {
  Columns t;
  Clear(t);
  AddProduct<L>(t, Operand(c), Operand(d));
  return ProductMinus<4>(a, b, t);
}

template <class L, class M>
[[gnu::always_inline]] inline Fe52<L, M> Select(uint8_t mask,
                                                const Fe52<L, M>& a,
                                                const Fe52<L, M>& b) {
  Fe52<L, M> chosen;
#pragma GCC unroll 5
  for (int i = 0; i < kLimbs; ++i) {
    chosen.limbs.at[i] = L::Blend(mask, a.limbs.at[i], b.limbs.at[i]);
  }
  return chosen;
}

// Below 2m, zero has two forms.
template <class L, class M, int A, bool CA>
[[gnu::always_inline]] inline uint8_t IsZero(const Fe52<L, M, A, CA>& a) {
  const Limbs r = Carry(Fold(a));
  const Limbs m = ModulusTimes<M, 1>();
  Lanes8 from_zero = {};
  Lanes8 from_m = {};
#pragma GCC unroll 5
  for (int i = 0; i < kLimbs; ++i) {
    from_zero |= r.at[i];
    from_m |= r.at[i] ^ m.at[i];
  }
  return L::Equal(from_zero, Lanes8{}) | L::Equal(from_m, Lanes8{});
}

// The words of the fully reduced value.
template <class L, class M>
[[gnu::noinline]] void ReducedWords(const Fe52<L, M>& a, Lanes8 (&words)[4]) {
  const Fe52<L, M> r = {Carry(Fold(a))};
  const Fe52<L, M> less = {Carry(r.limbs - ModulusTimes<M, 1>())};
  const uint8_t fits = L::Equal(less.limbs.at[4] >> 63, Lanes8{});
  JoinWords(Select(fits, less, r).limbs, words);
}

template <class L, class M, class At>
void Store(const Fe52<L, M>& a, const At& at) {
  Lanes8 words[4];
  ReducedWords(a, words);
  StoreLanes<L>(words, at);
}

template <size_t D, class L, class M>
Fe52<L, M> SwapLanes(const Fe52<L, M>& a) {
  Fe52<L, M> swapped;
#pragma GCC unroll 5
  for (int i = 0; i < kLimbs; ++i) {
    swapped.limbs.at[i] = SwapLanesOf<D>(a.limbs.at[i]);
  }
  return swapped;
}

}  // namespace
}  // namespace siglane::p256
