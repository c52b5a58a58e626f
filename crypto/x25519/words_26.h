// The words of field.h in lanes, with a multiplier for 32 bits. A product cuts
// each limb into 26 bits and the rest, which makes ten digits of radix 2^25.5.

#pragma once

#include <cstdint>

#include "crypto/x25519/field.h"
#include "crypto/x25519/words_lanes.h"

namespace siglane::x25519 {
namespace {

template <class L>
struct Words26 : LaneWords<L> {
  using Word = typename L::Word;
  using Limbs = Word[kLimbCount];
  // An odd digit is then below 6 * 2^25, and fits in 32 bits even times 19. A
  // column has at most five terms of 38 (6 * 2^25)^2 and five of 19 * 2^52,
  // which is below 2^63.
  static constexpr int kOperandBound = 6;
  static constexpr int kProductBound = 2;

  [[gnu::noinline]] static void Multiply(const Limbs& a, const Limbs& b,
                                         Limbs& product) {
    Word digits[kDigits];
    Word wrapped[kDigits];
    Word column[kDigits];
#pragma GCC unroll 10
    for (int j = 0; j < kDigits; ++j) {
      digits[j] = Digit(b, j);
      wrapped[j] = Times19(digits[j]);
      column[j] = Word{};
    }
#pragma GCC unroll 10
    for (int i = 0; i < kDigits; ++i) {
      const Word digit = Digit(a, i);
#pragma GCC unroll 10
      for (int j = 0; j < kDigits; ++j) {
        // Two odd digits each lie half a bit low.
        Accumulate(column[(i + j) % kDigits], digit << (i & j & 1),
                   i + j < kDigits ? digits[j] : wrapped[j]);
      }
    }
    Join(column, product);
  }

  // `b` is below 2^26.
  [[gnu::always_inline]] static void Multiply(const Limbs& a,
                                              const Word (&b)[1],
                                              Limbs& product) {
    Word column[kDigits];
#pragma GCC unroll 10
    for (int i = 0; i < kDigits; ++i) {
      column[i] = L::MultiplyUnsigned(Digit(a, i), b[0]);
    }
    Join(column, product);
  }

  [[gnu::noinline]] static void Square(const Limbs& a, Limbs& square) {
    Word digits[kDigits];
    Word column[kDigits];
#pragma GCC unroll 10
    for (int j = 0; j < kDigits; ++j) {
      digits[j] = Digit(a, j);
      column[j] = Word{};
    }
#pragma GCC unroll 10
    for (int j = 0; j < kDigits; ++j) {
      const Word wrapped = Times19(digits[j]);
#pragma GCC unroll 10
      for (int i = 0; i < kDigits; ++i) {
        if (i > j) continue;
        Accumulate(column[(i + j) % kDigits],
                   digits[i] << ((i & j & 1) + (i < j ? 1 : 0)),
                   i + j < kDigits ? digits[j] : wrapped);
      }
    }
    Join(column, square);
  }

  [[gnu::always_inline]] static Word AddTimes19(Word sum, Word small) {
    return sum + small + (small << 1) + (small << 4);
  }

 private:
  static constexpr int kDigits = 2 * kLimbCount;
  static constexpr uint64_t kEvenMask = (1 << 26) - 1;

  [[gnu::always_inline]] static Word Digit(const Limbs& a, int i) {
    return i % 2 == 0 ? a[i / 2] & kEvenMask : a[i / 2] >> 26;
  }

  [[gnu::always_inline]] static Word Times19(Word digit) {
    return L::MultiplyUnsigned(digit, Word{} + 19);
  }

  // The empty statement is as in crypto/field/limbs_29.h.
  [[gnu::always_inline]] static void Accumulate(Word& column, Word a, Word b) {
    column += L::MultiplyUnsigned(a, b);
    asm("" : "+v"(column));
  }

  // Every limb passes its excess up at once. That is below 2^39, and the top
  // one's counts 19 times.
  [[gnu::always_inline]] static void Join(Word (&column)[kDigits], Limbs& r) {
#pragma GCC unroll 5
    for (int i = 0; i < kDigits; i += 2) column[i + 1] += column[i] >> 26;
#pragma GCC unroll 5
    for (int i = 0; i < kDigits; i += 2) {
      const Word limb =
          (column[i] & kEvenMask) | (column[i + 1] << 26 & kRadixMask);
      const Word excess = column[(i + kDigits - 1) % kDigits] >> 25;
      r[i / 2] = i == 0 ? AddTimes19(limb, excess) : limb + excess;
    }
  }
};

}  // namespace
}  // namespace siglane::x25519
