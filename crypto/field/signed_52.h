// One residue in K signed limbs of 52 to 56 bits, which span R, in plain C++.
// Sums need no carry flag, which C++ cannot name and compilers imitate slowly.
//
// Sums are lazy and the bounds are types, so an overflow is a compile error.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "crypto/field/checked.h"
#include "crypto/field/integer.h"
#include "crypto/field/repack.h"
#include "crypto/field/scan_table.h"
#include "crypto/secret/constant_time.h"

namespace siglane::field {
namespace {

template <class M>
struct Signed52 {
  // The fewest and narrowest limbs with which R exceeds 16m. Wider ones could
  // overflow a column.
  static constexpr int K = (M::kBits + 4 + 55) / 56;
  static constexpr int kBits = (M::kBits + 4 + K - 1) / K;
  static constexpr int64_t kMask = (int64_t{1} << kBits) - 1;
  static constexpr int kTopBits = M::kBits - (K - 1) * kBits;
  using Limbs = SignedLimbs<K>;

  // a + q m.
  [[gnu::always_inline]] static Limbs AddMultiple(const Limbs& a, int64_t q) {
    constexpr Limbs kM = Balanced<kBits, K>(M::kValue);
    Limbs sum;
#pragma GCC unroll 16
    for (int i = 0; i < K; ++i) sum.at[i] = a.at[i] + q * kM.at[i];
    return sum;
  }

  // The top limb keeps the sign.
  [[gnu::always_inline]] static Limbs Carry(Limbs a) {
#pragma GCC unroll 16
    for (int i = 0; i + 1 < K; ++i) {
      a.at[i + 1] += a.at[i] >> kBits;
      a.at[i] &= kMask;
    }
    return a;
  }

  // Takes off the multiple of m that the top limb shows. The other limbs, and
  // that multiple of 2^kBits - m, are each worth less than m/4, so the result
  // is carried and in (-m/2, 3m/2).
  [[gnu::always_inline]] static Limbs Fold(const Limbs& a) {
    static_assert(kTopBits >= 8);
    return Carry(AddMultiple(a, -(a.at[K - 1] >> kTopBits)));
  }

  // t/R mod m, carried, where add_column(k, sum) adds t's k-th column.
  template <class AddColumn>
  [[gnu::always_inline]] static Limbs Montgomery(const AddColumn& add_column) {
    constexpr uint64_t kFactor = NegatedInverse(M::kValue.word[0]) & kMask;
    // As in limbs_52.h, m = -1 mod 2^kBits saves most of the products.
    constexpr Limbs kM =
        Balanced<kBits, K>(kFactor == 1 ? Successor(M::kValue) : M::kValue);
    int64_t u[K];
    Limbs r;
    Int128 carry = 0;
#pragma GCC unroll 32
    for (int k = 0; k < 2 * K - 1; ++k) {
      Int128 sum = 0;
      add_column(k, sum);
#pragma GCC unroll 16
      for (int j = K - 1; j > 0; --j) {
        if (k < j || k - j >= K || kM.at[j] == 0) continue;
        // Opaque, since a double word's shift costs more than a product.
        sum += Int128{u[k - j]} * static_cast<int64_t>(Opaque(kM.at[j]));
      }
      sum += carry;
      const auto low = static_cast<uint64_t>(sum);
      if (k < K) {
        u[k] = static_cast<int64_t>(Opaque(low * kFactor & kMask));
        sum += Int128{u[k]} * kM.at[0];
      } else {
        r.at[k - K] = static_cast<int64_t>(low & kMask);
      }
      carry = sum >> kBits;
    }
    r.at[K - 1] = static_cast<int64_t>(carry);
    return r;
  }

  // Only the products a[i] b[j] with j - i >= `least` count.
  [[gnu::always_inline]] static void AddColumn(const Limbs& a, const Limbs& b,
                                               int k, int least, Int128& sum) {
#pragma GCC unroll 16
    for (int i = 0; i < K; ++i) {
      const int j = k - i;
      if (j >= 0 && j < K && j - i >= least) sum += Int128{a.at[i]} * b.at[j];
    }
  }

  // A product is too long to gain from inlining.
  [[gnu::noinline]] static Limbs Multiply(const Limbs& a, const Limbs& b) {
    return Montgomery([&](int k, Int128& sum) __attribute__((always_inline)) {
      AddColumn(a, b, k, -K, sum);
    });
  }

  [[gnu::noinline]] static Limbs SumOfProducts(const Limbs& a, const Limbs& b,
                                               const Limbs& c, const Limbs& d) {
    return Montgomery([&](int k, Int128& sum) __attribute__((always_inline)) {
      AddColumn(a, b, k, -K, sum);
      AddColumn(c, d, k, -K, sum);
    });
  }

  [[gnu::noinline]] static Limbs Square(const Limbs& a) {
    Limbs twice;
#pragma GCC unroll 16
    for (int i = 0; i < K; ++i) twice.at[i] = 2 * a.at[i];
    return Montgomery([&](int k, Int128& sum) __attribute__((always_inline)) {
      AddColumn(twice, a, k, 1, sum);
      if (k % 2 == 0) sum += Int128{a.at[k / 2]} * a.at[k / 2];
    });
  }
};

// In magnitude, the value is at most kBound * 2^kBits, and each limb at most
// kBound times its radix.
template <class Modulus, int kBound = 2>
struct FeSigned {
  static_assert(kBound <= 32, "limbs would overflow: reduce an operand");

  using Ops = Signed52<Modulus>;
  using Int = typename Modulus::Int;
  using Word = uint64_t;
  using Mask = uint64_t;
  static constexpr size_t kLanes = 1;
  static constexpr bool kSlowProducts = true;  // See crypto/ec/public_mul.h.
  static constexpr int kRadixBits = Ops::K * Ops::kBits;
  static constexpr Int kModulus = Modulus::kValue;

  [[gnu::always_inline]] static FeSigned Broadcast(const Int& a) {
    uint64_t split[Ops::K];
    SplitWords<Ops::kBits>(a.word, split);
    FeSigned r;
#pragma GCC unroll 16
    for (int i = 0; i < Ops::K; ++i) r.limbs.at[i] = split[i];
    return r;
  }

  template <class At>
  static FeSigned Load(const At& at) {
    return Broadcast(Resize<Int>(at(0)));
  }

  template <class At>
  static void LoadWords(const At& at, Word (&words)[Int::kWords]) {
    std::memcpy(words, at(0).word, sizeof(words));
  }

  static Mask MaskFromBit(Word bit) { return siglane::MaskFromBit(bit); }
  static unsigned Lanes(Mask mask) { return mask & 1; }

  template <size_t kEntries, class Point>
  static void Lookup(const Point* points, Word index, Point& found) {
    using Vector [[gnu::vector_size(16)]] = int32_t;
    ScanTable<Vector, kEntries>(points, index, found);
  }

  typename Ops::Limbs limbs;
};

template <class M, int A>
[[gnu::always_inline]] inline void CheckBounds(const FeSigned<M, A>& a) {
  using Ops = Signed52<M>;
  if constexpr (kChecked) {
    for (const int64_t limb : a.limbs.at) {
      CheckBound(std::abs(limb) <= int64_t{A} << Ops::kBits);
    }
    const int64_t top = Ops::Carry(a.limbs).at[Ops::K - 1];
    CheckBound(std::abs(top) <= int64_t{A} << Ops::kTopBits);
  }
}

// Of op(i), for each limb i.
template <class F, class Op>
[[gnu::always_inline]] inline F EachLimb(const Op& op) {
  F r;
#pragma GCC unroll 16
  for (int i = 0; i < F::Ops::K; ++i) r.limbs.at[i] = op(i);
  return r;
}

template <class M, int A, int B>
[[gnu::always_inline]] inline auto operator+(const FeSigned<M, A>& a,
                                             const FeSigned<M, B>& b) {
  CheckBounds(a);
  CheckBounds(b);
  return EachLimb<FeSigned<M, A + B>>(
      [&](int i) { return a.limbs.at[i] + b.limbs.at[i]; });
}

template <class M, int A>
[[gnu::always_inline]] inline auto operator-(const FeSigned<M, A>& a) {
  return EachLimb<FeSigned<M, A>>([&](int i) { return -a.limbs.at[i]; });
}

template <class M, int A, int B>
[[gnu::always_inline]] inline auto operator-(const FeSigned<M, A>& a,
                                             const FeSigned<M, B>& b) {
  return a + -b;
}

// m is added to an odd value. Each limb's lowest bit then moves to the limb
// below.
template <class M, int A>
[[gnu::always_inline]] inline auto Half(const FeSigned<M, A>& a) {
  using Ops = Signed52<M>;
  const auto even = Ops::AddMultiple(a.limbs, Opaque(a.limbs.at[0] & 1));
  return EachLimb<FeSigned<M, (A + 3) / 2>>([&](int i) {
    const int64_t above = i + 1 < Ops::K ? even.at[i + 1] & 1 : 0;
    return (even.at[i] >> 1) + (above << (Ops::kBits - 1));
  });
}

template <class M, int A>
[[gnu::always_inline]] inline FeSigned<M> Reduce(const FeSigned<M, A>& a) {
  CheckBounds(a);
  if constexpr (A <= 2) {
    return EachLimb<FeSigned<M>>([&](int i) { return a.limbs.at[i]; });
  } else {
    return {Signed52<M>::Fold(a.limbs)};
  }
}

// A product is below (A B 2^kBits / R + 1) 2^kBits, and 2^kBits / R <= 1/16.
template <class M, int A, int B>
[[gnu::always_inline]] inline FeSigned<M, (A * B + 15) / 16 + 1> operator*(
    const FeSigned<M, A>& a, const FeSigned<M, B>& b) {
  CheckBounds(a);
  CheckBounds(b);
  return {Signed52<M>::Multiply(a.limbs, b.limbs)};
}

template <class M, int A>
[[gnu::always_inline]] inline FeSigned<M, (A * A + 15) / 16 + 1> Square(
    const FeSigned<M, A>& a) {
  CheckBounds(a);
  return {Signed52<M>::Square(a.limbs)};
}

template <class M, int A, int B>
[[gnu::always_inline]] inline FeSigned<M, (A * B + 4 + 15) / 16 + 1>
ProductMinusProduct(const FeSigned<M, A>& a, const FeSigned<M, B>& b,
                    const FeSigned<M>& c, const FeSigned<M>& d) {
  CheckBounds(a);
  CheckBounds(b);
  return {Signed52<M>::SumOfProducts(a.limbs, b.limbs, (-c).limbs, d.limbs)};
}

template <class M>
[[gnu::always_inline]] inline auto ProductMinusSquare(const auto& a,
                                                      const auto& b,
                                                      const FeSigned<M>& c) {
  return ProductMinusProduct(a, b, c, c);
}

template <class M>
[[gnu::always_inline]] inline FeSigned<M> Select(uint64_t mask,
                                                 const FeSigned<M>& a,
                                                 const FeSigned<M>& b) {
  return EachLimb<FeSigned<M>>(
      [&](int i) { return (a.limbs.at[i] & mask) | (b.limbs.at[i] & ~mask); });
}

// Once folded, zero has two forms.
template <class M, int A>
uint64_t IsZero(const FeSigned<M, A>& a) {
  CheckBounds(a);
  const auto r = Signed52<M>::Fold(a.limbs);
  const auto m = FeSigned<M>::Broadcast(M::kValue).limbs;
  uint64_t from_zero = 0;
  uint64_t from_m = 0;
#pragma GCC unroll 16
  for (int i = 0; i < Signed52<M>::K; ++i) {
    from_zero |= r.at[i];
    from_m |= r.at[i] ^ m.at[i];
  }
  return MaskIfZero(from_zero) | MaskIfZero(from_m);
}

template <class M>
[[gnu::noinline]] typename M::Int FullyReduced(const FeSigned<M>& a) {
  using Ops = Signed52<M>;
  CheckBounds(a);
  // Less m, it is short of its range by at most two m.
  auto r = Ops::Carry(Ops::AddMultiple(Ops::Fold(a.limbs), -1));
#pragma GCC unroll 2
  for (int times = 0; times < 2; ++times) {
    const uint64_t negative = static_cast<uint64_t>(r.at[Ops::K - 1]) >> 63;
    r = Ops::Carry(Ops::AddMultiple(r, Opaque(negative)));
  }
  uint64_t limbs[Ops::K];
#pragma GCC unroll 16
  for (int i = 0; i < Ops::K; ++i) limbs[i] = r.at[i];
  typename M::Int value;
  JoinLimbs<Ops::kBits>(limbs, value.word);
  return value;
}

template <class M, class At>
void Store(const FeSigned<M>& a, const At& at) {
  CopyWords(FullyReduced(a), at(0));
}

}  // namespace
}  // namespace siglane::field
