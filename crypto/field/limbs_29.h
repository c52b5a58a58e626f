// The limb arithmetic under lanes_29.h, which keeps track of its bounds.
//
// A limb has 29 bits, or 28, and a sign, and rests in half a lane: two to a
// vector, so that residues take no more memory than in 52-bit limbs. The
// multiplier reads a lane's low half, and its sums fill the lane.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/field/integer.h"
#include "crypto/field/repack.h"

namespace siglane::field {
namespace {

template <class L, class M>
struct Limbs29 {
  using Word = typename L::Word;
  using Halves = typename L::Halves;
  // Enough for R to exceed 32m.
  static constexpr int K = (M::kBits + 5 + 28) / 29;
  // Long products need the room that a narrower limb leaves in their columns.
  static constexpr int kBits = 28 * K >= M::kBits + 5 ? 28 : 29;
  static constexpr uint64_t kMask = (uint64_t{1} << kBits) - 1;
  static constexpr int kPairs = (K + 1) / 2;
  static constexpr int kTopBits = M::kBits - (K - 1) * kBits;
  static constexpr uint64_t kFactor = NegatedInverse(M::kValue.word[0]) & kMask;

  struct alignas(sizeof(Word)) Packed {
    Halves pair[kPairs];
  };

  [[gnu::always_inline]] static Word Everywhere(int64_t a) {
    return Word{} + static_cast<uint64_t>(a);
  }

  // In memory, where an instruction can take it as an operand. The compiler
  // would build it in a register, anew for each product.
  template <uint64_t kValue>
  [[gnu::always_inline]] static const Word& Stored() {
    alignas(sizeof(Word)) static constexpr Word kEverywhere = Word{} + kValue;
    const Word* hidden = &kEverywhere;
    asm("" : "+r"(hidden));
    return *hidden;
  }

  // In the low half of each lane.
  [[gnu::always_inline]] static Word Limb(const Packed& a, int i) {
    const auto pair = reinterpret_cast<Word>(a.pair[i / 2]);
    return i % 2 == 0 ? pair : pair >> 32;
  }

  // Only the last limb may be negative.
  [[gnu::always_inline]] static void Pack(const Word* limbs, Packed& a) {
#pragma GCC unroll 16
    for (int i = 0; i < K; i += 2) {
      a.pair[i / 2] =
          reinterpret_cast<Halves>(i + 1 < K ? limbs[i] | limbs[i + 1] << 32
                                             : limbs[i] & Stored<0xffffffff>());
    }
  }

  // Moves the part of `column` above a limb to `next`.
  [[gnu::always_inline]] static void CarryOne(Word& column, Word& next,
                                              bool first, bool last) {
    if constexpr (L::kShiftsSigned) {
      using Signed [[gnu::vector_size(sizeof(Word))]] = int64_t;
      next += reinterpret_cast<Word>(reinterpret_cast<Signed>(column) >> kBits);
    } else {
      // Each column is made positive with 2^63, which also passes to the next.
      constexpr uint64_t kBias = uint64_t{1} << 63;
      Word biased = column + (first ? Stored<kBias>()
                                    : Stored<kBias - (kBias >> kBits)>());
      next += biased >> kBits;
      if (last) next -= Stored<(kBias >> kBits)>();
    }
    column &= Stored<kMask>();
  }

  // The top column keeps the sign. `first` unless CarryOne has led up to them.
  [[gnu::always_inline]] static void Carry(Word* columns, bool first = true) {
#pragma GCC unroll 32
    for (int i = 0; i + 1 < K; ++i) {
      CarryOne(columns[i], columns[i + 1], first && i == 0, i + 2 == K);
    }
  }

  // The empty statement keeps the compiler from computing every product first,
  // and spilling them.
  [[gnu::always_inline]] static void Accumulate(Word& column, Word a, Word b) {
    column += L::MultiplySigned(a, b);
    asm("" : "+v"(column));
  }

  // Adds the multiple of m that clears t[0], and carries from there.
  [[gnu::always_inline]] static void ClearColumn(Word* t, bool first) {
    // If m = -1 mod 2^kBits, the multiple is u = t[0] itself. Of
    // u m = u (m + 1) - u, the last term only clears t[0].
    constexpr auto kM =
        Balanced<kBits, K>(kFactor == 1 ? Successor(M::kValue) : M::kValue);
    Word u = t[0];
    if (kFactor != 1) u = L::MultiplyUnsigned(u, Everywhere(kFactor));
    u &= Stored<kMask>();
#pragma GCC unroll 32
    for (int j = 0; j < K; ++j) {
      const int64_t size = kM.at[j] < 0 ? -kM.at[j] : kM.at[j];
      if ((size & (size - 1)) != 0) {
        Accumulate(t[j], u, Everywhere(kM.at[j]));
      } else if (size != 0) {
        t[j] = kM.at[j] < 0 ? t[j] - u * size : t[j] + u * size;
        asm("" : "+v"(t[j]));
      }
    }
    CarryOne(t[0], t[1], first, false);
  }

  // These add row i of a product to the columns `t`.
  struct ProductRows {
    [[gnu::always_inline]] void operator()(int i, Word* t) const {
      const Word factor = Limb(a, i);
#pragma GCC unroll 32
      for (int j = 0; j < K; ++j) Accumulate(t[i + j], factor, Limb(b, j));
    }
    const Packed& a;
    const Packed& b;
  };

  struct SquareRows {
    [[gnu::always_inline]] void operator()(int i, Word* t) const {
      const Word limb = Limb(a, i);
      const Word twice = limb + limb;
#pragma GCC unroll 32
      for (int j = 0; j < K; ++j) {
        if (j >= i) Accumulate(t[i + j], j == i ? limb : twice, Limb(a, j));
      }
    }
    const Packed& a;
  };

  // The sum of the products, over R, mod m. Going row by row, it keeps only K
  // columns at a time, and those fit in sixteen registers.
  template <class... Rows>
  [[gnu::always_inline]] static void Montgomery(Packed& result,
                                                const Rows&... rows) {
    Word t[2 * K];
#pragma GCC unroll 64
    for (Word& column : t) column = Word{};
#pragma GCC unroll 32
    for (int i = 0; i < K; ++i) {
      (rows(i, t), ...);
      ClearColumn(t + i, i == 0);
    }
    Carry(t + K, false);
    Pack(t + K, result);
  }

  // A product is too long to gain from inlining.
  [[gnu::noinline]] static Packed Multiply(const Packed& a, const Packed& b) {
    Packed result;
    Montgomery(result, ProductRows{a, b});
    return result;
  }

  [[gnu::noinline]] static Packed Square(const Packed& a) {
    Packed result;
    Montgomery(result, SquareRows{a});
    return result;
  }

  [[gnu::noinline]] static Packed SumOfProducts(const Packed& a,
                                                const Packed& b,
                                                const Packed& c,
                                                const Packed& d) {
    Packed result;
    Montgomery(result, ProductRows{a, b}, ProductRows{c, d});
    return result;
  }

  // t = a + q m, where the low halves of q are signed.
  [[gnu::always_inline]] static void AddMultiple(const Packed& a, Word q,
                                                 Word (&t)[K]) {
    constexpr auto kM = Balanced<kBits, K>(M::kValue);
    Word one = Everywhere(1);
    asm("" : "+v"(one));  // Compilers would extend the sign in three steps.
#pragma GCC unroll 32
    for (int i = 0; i < K; ++i) {
      t[i] = L::MultiplySigned(Limb(a, i), one);
      if (kM.at[i] != 0) t[i] += L::MultiplySigned(q, Everywhere(kM.at[i]));
    }
  }

  // t = a - q m, in (0, 2m) and not yet carried. The limbs below the top are
  // worth less than 4.01 of its units, so with q = (top - 5)/2^kTopBits,
  // a - q 2^M::kBits is at least 0.99 units. q (2^M::kBits - m) is less than
  // that.
  [[gnu::always_inline]] static void Fold(const Packed& a, Word (&t)[K]) {
    constexpr auto kM = Balanced<kBits, K>(M::kValue);
    static_assert(kTopBits >= 5 && kM.at[K - 1] == 1 << kTopBits &&
                  kM.at[K - 2] > -(1 << 23));
    const auto top = reinterpret_cast<Halves>(Limb(a, K - 1));
    AddMultiple(a, reinterpret_cast<Word>(-((top - 5) >> kTopBits)), t);
  }
};

}  // namespace
}  // namespace siglane::field
