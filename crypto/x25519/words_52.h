// The words of field.h in lanes, with a multiplier for 52 bits.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/x25519/field.h"
#include "crypto/x25519/words_lanes.h"

namespace siglane::x25519 {
namespace {

// The multiplier splits a product at bit 52, one past the radix, so its high
// half counts double in the next column.
template <class L>
struct Words52 : LaneWords<L> {
  using Word = typename L::Word;
  using Limbs = Word[kLimbCount];
  static constexpr int kOperandBound = 2;
  // The lowest limb is the worst: one low half, and 19 times a column of four
  // low halves and five high ones, each half below 2 * 2^51.
  static constexpr int kProductBound = 2 * (1 + 19 * (4 + 2 * 5));

  template <int kCount>
  [[gnu::always_inline]] static void Multiply(const Limbs& a,
                                              const Word (&b)[kCount],
                                              Limbs& product) {
    Word column[2 * kLimbCount];
#pragma GCC unroll 10
    for (int k = 0; k < 2 * kLimbCount; ++k) {
      Word sum = {};
#pragma GCC unroll 5
      for (int j = 0; j < kCount; ++j) {
        if (IsLimb(k - 1 - j)) sum = L::AddHighProduct(sum, a[k - 1 - j], b[j]);
      }
      sum += sum;
#pragma GCC unroll 5
      for (int j = 0; j < kCount; ++j) {
        if (IsLimb(k - j)) sum = L::AddLowProduct(sum, a[k - j], b[j]);
      }
      column[k] = sum;
    }
    Wrap(column, product);
  }

  // By weight: cross products' high halves count four times; their low halves
  // and the squares' high halves twice; the squares' low halves once.
  [[gnu::always_inline]] static void Square(const Limbs& a, Limbs& square) {
    Word column[2 * kLimbCount];
#pragma GCC unroll 10
    for (int k = 0; k < 2 * kLimbCount; ++k) {
      Word sum = {};
#pragma GCC unroll 5
      for (int j = 0; j < kLimbCount; ++j) {
        if (IsLimb(k - 1 - j) && j < k - 1 - j) {
          sum = L::AddHighProduct(sum, a[k - 1 - j], a[j]);
        }
      }
      sum += sum;
#pragma GCC unroll 5
      for (int j = 0; j < kLimbCount; ++j) {
        if (IsLimb(k - j) && j < k - j) {
          sum = L::AddLowProduct(sum, a[k - j], a[j]);
        }
      }
      if (k % 2 == 1) sum = L::AddHighProduct(sum, a[k / 2], a[k / 2]);
      sum += sum;
      if (k % 2 == 0) sum = L::AddLowProduct(sum, a[k / 2], a[k / 2]);
      column[k] = sum;
    }
    Wrap(column, square);
  }

  [[gnu::always_inline]] static Word AddTimes19(Word sum, Word small) {
    return L::AddLowProduct(sum, small, Word{} + 19);
  }

 private:
  static constexpr bool IsLimb(int i) { return i >= 0 && i < kLimbCount; }

  // 2^255 = 19.
  [[gnu::always_inline]] static void Wrap(const Word (&column)[2 * kLimbCount],
                                          Limbs& r) {
#pragma GCC unroll 5
    for (int i = 0; i < kLimbCount; ++i) {
      r[i] = column[i] + 19 * column[i + kLimbCount];
    }
  }
};

}  // namespace
}  // namespace siglane::x25519
