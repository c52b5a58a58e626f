// Residues mod 2^255 - 19 in N limbs, and the ladder of RFC 7748 over any such
// field. With 15, 10 and 5 limbs, the radix is 2^17, 2^25.5 and 2^51.
//
// A product is carried. A sum or a difference of two carried values is not, and
// may only be multiplied. Include this inside a target region, if any.

#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "crypto/field/integer.h"
#include "loadtest/papers/powers.h"

namespace siglane::papers {
namespace {

template <size_t N>
struct Radix {
  static constexpr size_t Start(size_t limb) {
    return (255 * limb + N - 1) / N;
  }
  static constexpr size_t Width(size_t limb) {
    return Start(limb + 1) - Start(limb);
  }
  static constexpr uint64_t Mask(size_t limb) {
    return (uint64_t{1} << Width(limb)) - 1;
  }
  // Of 2p, which keeps a difference positive.
  static constexpr uint64_t Bias(size_t limb) {
    return 2 * (Mask(limb) - (limb == 0 ? 18 : 0));
  }
  // What the product of limbs i and j is worth in column (i + j) mod N.
  static constexpr uint64_t Weight(size_t i, size_t j) {
    return (i + j < N ? 1 : 19) << (Start(i) + Start(j) - Start(i + j));
  }
};

template <size_t N>
struct PlainLimbs {
  using R = Radix<N>;
  using Column = std::conditional_t<N == 5, Uint128, uint64_t>;

  static PlainLimbs Of(uint64_t small) { return {{small}}; }

  [[gnu::always_inline]] static PlainLimbs Carried(Column (&column)[N]) {
    PlainLimbs carried;
#pragma GCC unroll 16
    for (size_t i = 0; i < N; ++i) {
      if (i > 0) column[i] += column[i - 1] >> R::Width(i - 1);
      carried.limb[i] = static_cast<uint64_t>(column[i]) & R::Mask(i);
    }
    carried.limb[0] +=
        19 * static_cast<uint64_t>(column[N - 1] >> R::Width(N - 1));
    carried.limb[1] += carried.limb[0] >> R::Width(0);
    carried.limb[0] &= R::Mask(0);
    return carried;
  }

  // With kSquare, b is a, and each pair of limbs is multiplied once.
  template <bool kSquare>
  static PlainLimbs Product(const PlainLimbs& a, const PlainLimbs& b) {
    Column column[N] = {};
#pragma GCC unroll 16
    for (size_t k = 0; k < N; ++k) {
#pragma GCC unroll 16
      for (size_t i = 0; i < N; ++i) {
        const size_t j = (k + N - i) % N;
        if (kSquare && i > j) continue;
        const uint64_t first = kSquare && i < j ? 2 * a.limb[i] : a.limb[i];
        column[k] += Column{first} * (b.limb[j] * R::Weight(i, j));
      }
    }
    return Carried(column);
  }

  PlainLimbs operator*(const PlainLimbs& b) const {
    return Product<false>(*this, b);
  }

  PlainLimbs operator*(uint32_t small) const {
    Column column[N];
#pragma GCC unroll 16
    for (size_t i = 0; i < N; ++i) column[i] = Column{limb[i]} * small;
    return Carried(column);
  }

  PlainLimbs operator+(const PlainLimbs& b) const {
    PlainLimbs sum;
#pragma GCC unroll 16
    for (size_t i = 0; i < N; ++i) sum.limb[i] = limb[i] + b.limb[i];
    return sum;
  }

  PlainLimbs operator-(const PlainLimbs& b) const {
    PlainLimbs difference;
#pragma GCC unroll 16
    for (size_t i = 0; i < N; ++i) {
      difference.limb[i] = limb[i] + R::Bias(i) - b.limb[i];
    }
    return difference;
  }

  void SwapIf(uint64_t mask, PlainLimbs& other) {
#pragma GCC unroll 16
    for (size_t i = 0; i < N; ++i) {
      const uint64_t change = (limb[i] ^ other.limb[i]) & mask;
      limb[i] ^= change;
      other.limb[i] ^= change;
    }
  }

  // Below 2^256, and not always below p.
  Integer<4> Value() const {
    Integer<4> value = {};
    for (size_t i = 0; i < N; ++i) {
      const Uint128 shifted = Uint128{limb[i]} << R::Start(i) % 64;
      Integer<5> term = {};
      term.word[R::Start(i) / 64] = static_cast<uint64_t>(shifted);
      term.word[R::Start(i) / 64 + 1] = static_cast<uint64_t>(shifted >> 64);
      AddCarry(value, Resize<Integer<4>>(term), value);
    }
    return value;
  }

  uint64_t limb[N];
};

template <size_t N>
PlainLimbs<N> Square(const PlainLimbs<N>& a) {
  return PlainLimbs<N>::template Product<true>(a, a);
}

// The public key of a clamped secret, but for a multiple of p.
template <class F>
Integer<4> PublicKeyIn(const Integer<4>& secret) {
  constexpr uint32_t kBase = 9;
  constexpr uint32_t kA24 = 121665;
  F x = F::Of(1), z = F::Of(0), next_x = F::Of(kBase), next_z = F::Of(1);
  // The lowest bit is clear, so the two end up in their own places.
  for (size_t bit = 255; bit-- > 0;) {
    const uint64_t swap =
        MaskFromBit(BitOf(secret, bit) != BitOf(secret, bit + 1));
    x.SwapIf(swap, next_x);
    z.SwapIf(swap, next_z);
    const F sum = x + z, difference = x - z;
    const F first = (next_x - next_z) * sum;
    const F second = (next_x + next_z) * difference;
    const F sum_squared = Square(sum), difference_squared = Square(difference);
    const F gap = sum_squared - difference_squared;
    next_x = Square(first + second);
    next_z = Square(first - second) * kBase;
    x = sum_squared * difference_squared;
    z = gap * (sum_squared + gap * kA24);
  }
  // In binary, p - 2 is 250 ones and then 01011.
  F inverse = SquareRepeatedly(PowerOfOnes(z, 250), 2) * z;
  inverse = SquareRepeatedly(inverse, 3) * PowerOfOnes(z, 2);
  return (x * inverse).Value();
}

}  // namespace
}  // namespace siglane::papers
