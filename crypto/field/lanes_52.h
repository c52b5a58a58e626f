// Eight residues in K vectors of 52-bit limbs, R = 2^(52 K). `L` is
// EightLanes, over crypto/isa/ifma.h or plain C++ in the tests.
//
// Reduction is lazy and the bounds are types, so an overflow is a compile
// error. docs/architecture.md derives them.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/field/checked.h"
#include "crypto/field/integer.h"
#include "crypto/field/limbs_52.h"
#include "crypto/x25519/words_52.h"

namespace siglane::field {
namespace {

// Each value is in [0, kBound * m]. Carried limbs are in [0, 2^52). Others are
// signed, and below kBound * 2^57 in magnitude.
template <class L, class Modulus, int kBound = 2, bool kCarried = true>
struct Fe52 {
  static_assert(kBound <= 32, "limbs would overflow: reduce an operand");

  using Int = typename Modulus::Int;
  using Word = Lanes8;
  using Mask = uint8_t;
  static constexpr size_t kLanes = 8;
  static constexpr int kLimbs = kLimbsOf<Modulus>;
  static constexpr int kRadixBits = kLimbs * kLimbBits;
  static constexpr Int kModulus = Modulus::kValue;

  // An integer of m's size is below 2m, so it is a carried residue as it
  // stands.
  [[gnu::always_inline]] static Fe52 Broadcast(const Int& a) {
    return {BroadcastLimbs(Split<Modulus>(a))};
  }

  template <class At>
  [[gnu::always_inline]] static Fe52 Load(const At& at) {
    Word words[Int::kWords];
    LoadWords(at, words);
    Fe52 a;
    SplitWords<kLimbBits>(words, a.limbs.at);
    return a;
  }

  template <class At>
  [[gnu::always_inline]] static void LoadWords(const At& at,
                                               Word (&words)[Int::kWords]) {
    LoadLanes<L>(at, words);
  }

  static Mask MaskFromBit(Word bit) { return L::Equal(bit, Word{} + 1); }
  static unsigned Lanes(Mask mask) { return mask; }

  template <size_t kEntries, class Point>
  static void Lookup(const Point* points, Word index, Point& found) {
    L::template Lookup<kEntries>(points, index, found);
  }

  Limbs<kLimbs> limbs;
};

template <class M, int kFactor>
[[gnu::always_inline]] inline auto ModulusTimes() {
  constexpr auto kM = Split<M>(M::kValue);
  return BroadcastLimbs(kM, kFactor);
}

template <int K>
[[gnu::noinline]] void CheckLimbs(const Limbs<K>& a, const Limbs<K>& most,
                                  int bound, bool carried) {
  const Limbs<K> value = Carry(a);
  const Limbs<K> room = Carry(most - a);
  const uint64_t limit = static_cast<uint64_t>(bound) << 57;
  for (int lane = 0; lane < 8; ++lane) {
    CheckBound((value.at[K - 1][lane] | room.at[K - 1][lane]) >> 63 == 0);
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
  // Given a plain mask, Clang would load m under it.
  const Lanes8 odd =
      L::Blend(L::Equal(a.limbs.at[0] & 1, Lanes8{}), Lanes8{}, ~Lanes8{});
  const auto m = ModulusTimes<M, 1>();
  Limbs<kLimbsOf<M>> even;
#pragma GCC unroll 16
  for (int i = 0; i < kLimbsOf<M>; ++i)
    even.at[i] = a.limbs.at[i] + (m.at[i] & odd);
  return {HalveLimbs(even)};
}

// Subtracts q m, where q is the top limb's part above 2^kBits. That leaves the
// value in [0, 2m).
template <class L, class M, int A, bool CA>
[[gnu::always_inline]] inline auto Fold(const Fe52<L, M, A, CA>& a) {
  constexpr int kTop = kLimbsOf<M> - 1;
  constexpr int kTopBits = M::kBits - kTop * kLimbBits;
  // 2^kBits - m. The compiler multiplies by a power of two with a shift.
  constexpr auto kShortfall = Balanced<kLimbBits, kTop + 1>(
      TimesPowerOfTwo({{1}}, M::kBits, M::kValue));
  CheckBounds(a);
  auto r = a.limbs;
  // The limbs below the top may be negative, by less than 2^11 of its units, or
  // by a trifle once the last is carried. Unless the shortfall outweighs them,
  // that much stays in the top limb.
  constexpr bool kCarriesLast = !CA && kTopBits < 13;
  constexpr uint64_t kKept = CA || kShortfall.at[kTop] >> 11 != 0 ? 0
                             : kCarriesLast                       ? 1
                                                                  : 1 << 11;
  static_assert(kKept == 0 ||
                (kShortfall.at[kTop] == 0 && kShortfall.at[kTop - 1] == 0));
  if constexpr (kCarriesLast) {
    r.at[kTop] += ShiftSigned(r.at[kTop - 1], kLimbBits);
    r.at[kTop - 1] &= kLimbMask;
  }
  r.at[kTop] -= kKept;
  const Lanes8 q = ShiftSigned(r.at[kTop], kTopBits);
  r.at[kTop] = (r.at[kTop] & ((uint64_t{1} << kTopBits) - 1)) + kKept;
#pragma GCC unroll 16
  for (int i = 0; i <= kTop; ++i) {
    const uint64_t limb = kShortfall.at[i];
    r.at[i] = limb >> 63 == 0 ? r.at[i] + q * limb : r.at[i] - q * -limb;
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
[[gnu::always_inline]] inline decltype(auto) Operand(
    const Fe52<L, M, A, CA>& a) {
  static_assert(A <= 16, "IFMA would drop the top bits: reduce the operand");
  CheckBounds(a);
  if constexpr (CA) {
    return (a.limbs);
  } else {
    return CarryUnmasked(a.limbs);
  }
}

// The result is below (A B m / R + 1) m, and 16m < R.
constexpr int ProductBound(int a, int b) { return (a * b + 15) / 16 + 1; }

// Longer products and squares gain too little from inlining for the time that
// they take to compile.
template <class L, class M>
inline constexpr bool kProductsInlined = L::kInline && kLimbsOf<M> <= 5;
template <class L, class M>
inline constexpr bool kSquaresInlined = L::kInline && kLimbsOf<M> <= 8;

template <class L, class M, int K>
[[gnu::noinline]] Limbs<K> CalledProduct(const Limbs<K>& a, const Limbs<K>& b) {
  return MontgomeryProduct<L, M>(a, b);
}

template <class L, class M, int K>
[[gnu::noinline]] Limbs<K> CalledSquare(const Limbs<K>& a) {
  return MontgomerySquare<L, M>(a);
}

template <class L, class M, int A, bool CA, int B, bool CB>
[[gnu::always_inline]] inline Fe52<L, M, ProductBound(A, B), false> operator*(
    const Fe52<L, M, A, CA>& a, const Fe52<L, M, B, CB>& b) {
  if constexpr (kProductsInlined<L, M>) {
    return {MontgomeryProduct<L, M>(Operand(a), Operand(b))};
  } else {
    return {CalledProduct<L, M>(Operand(a), Operand(b))};
  }
}

template <class L, class M, int A, bool CA>
[[gnu::always_inline]] inline Fe52<L, M, ProductBound(A, A), false> Square(
    const Fe52<L, M, A, CA>& a) {
  if constexpr (kSquaresInlined<L, M>) {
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
                                                Columns<kLimbsOf<M>>& t) {
  constexpr int kAdded = (kTaken + 15) / 16;
  return Fe52<L, M, ProductBound(A, B) + kAdded, false>{
      MontgomeryProductMinus<L, M>(Operand(a), Operand(b), t) +
      ModulusTimes<M, kAdded>()};
}

template <class L, class M>
[[gnu::always_inline]] inline auto ProductMinusSquare(const auto& a,
                                                      const auto& b,
                                                      const Fe52<L, M>& c) {
  Columns<kLimbsOf<M>> t;
  SetSquare<L>(t, Operand(c));
  return ProductMinus<4>(a, b, t);
}

template <class L, class M>
[[gnu::always_inline]] inline auto ProductMinusProduct(const auto& a,
                                                       const auto& b,
                                                       const Fe52<L, M>& c,
                                                       const Fe52<L, M>& d) {
  Columns<kLimbsOf<M>> t;
  Clear(t);
  AddProduct<L>(t, Operand(c), Operand(d));
  return ProductMinus<4>(a, b, t);
}

template <class L, class M>
[[gnu::always_inline]] inline Fe52<L, M> Select(uint8_t mask,
                                                const Fe52<L, M>& a,
                                                const Fe52<L, M>& b) {
  Fe52<L, M> chosen;
#pragma GCC unroll 16
  for (int i = 0; i < kLimbsOf<M>; ++i) {
    chosen.limbs.at[i] = L::Blend(mask, a.limbs.at[i], b.limbs.at[i]);
  }
  return chosen;
}

// Below 2m, zero has two forms.
template <class L, class M, int A, bool CA>
[[gnu::always_inline]] inline uint8_t IsZero(const Fe52<L, M, A, CA>& a) {
  const auto r = Carry(Fold(a));
  const auto m = ModulusTimes<M, 1>();
  Lanes8 from_zero = {};
  Lanes8 from_m = {};
#pragma GCC unroll 16
  for (int i = 0; i < kLimbsOf<M>; ++i) {
    from_zero |= r.at[i];
    from_m |= r.at[i] ^ m.at[i];
  }
  return L::Equal(from_zero, Lanes8{}) | L::Equal(from_m, Lanes8{});
}

// The words of the fully reduced value.
template <class L, class M, size_t N>
[[gnu::noinline]] void ReducedWords(const Fe52<L, M>& a, Lanes8 (&words)[N]) {
  const Fe52<L, M> r = {Carry(Fold(a))};
  const Fe52<L, M> less = {Carry(r.limbs - ModulusTimes<M, 1>())};
  const uint8_t fits = L::Equal(less.limbs.at[kLimbsOf<M> - 1] >> 63, Lanes8{});
  JoinLimbs<kLimbBits>(Select(fits, less, r).limbs.at, words);
}

template <class L, class M, class At>
void Store(const Fe52<L, M>& a, const At& at) {
  Lanes8 words[M::Int::kWords];
  ReducedWords(a, words);
  StoreLanes<L>(words, at);
}

template <size_t D, class L, class M>
Fe52<L, M> SwapLanes(const Fe52<L, M>& a) {
  Fe52<L, M> swapped;
#pragma GCC unroll 16
  for (int i = 0; i < kLimbsOf<M>; ++i) {
    swapped.limbs.at[i] = L::template Swap<D>(a.limbs.at[i]);
  }
  return swapped;
}

// The fields of a back end with these instructions.
template <class L>
struct Lanes52 {
  template <class M>
  using Residue = Fe52<L, M>;
  using Words25519 = x25519::Words52<L>;
  using Ladder25519 = x25519::Fe51<Words25519>;
  using HashWord = typename L::HashWord;
  static constexpr size_t kLeastToSign = L::kLanes;
};

}  // namespace
}  // namespace siglane::field
