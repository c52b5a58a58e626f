// The words of field.h for eight residues. `L` supplies the instructions:
// crypto/isa/ifma.h, or plain C++ in the tests.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/isa/vectors.h"
#include "crypto/x25519/field.h"

namespace siglane::x25519 {
namespace {

// The multiplier splits a product at bit 52, one past the radix, so its high
// half counts double in the next column.
template <class L>
struct LaneWords {
  using Word = Lanes8;
  using Mask = uint8_t;
  using Limbs = Word[kLimbCount];
  static constexpr size_t kLanes = 8;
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

  static Mask MaskFromBit(Word bit) { return L::Equal(bit, Word{} + 1); }
  static Mask IsZero(Word a) { return L::Equal(a, Word{}); }
  [[gnu::always_inline]] static Word Blend(Mask mask, Word if_set,
                                           Word if_clear) {
    return L::Blend(mask, if_set, if_clear);
  }

  // Entry `index` of sixteen, where at(i) is the i-th word of them.
  template <class At>
  [[gnu::always_inline]] static Word Pick(const At& at, Word index) {
    return L::Permute(at(0), at(1), index);
  }
  struct Index {
    Word value;
  };

  static uint64_t Lane(const Word& a, size_t lane) { return a[lane]; }
  static void SetLane(Word& a, size_t lane, uint64_t value) { a[lane] = value; }

  template <class At>
  [[gnu::always_inline]] static void LoadWords(const At& at, Word (&words)[4]) {
    LoadLanes<L>(at, words);
  }
  template <class At>
  static void StoreWords(const Word (&words)[4], const At& at) {
    StoreLanes<L>(words, at);
  }

  template <size_t D>
  static Word Swap(Word a) {
    return SwapLanesOf<D>(a);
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
