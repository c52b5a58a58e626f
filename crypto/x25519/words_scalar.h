// The words of field.h for one residue, with 128-bit products.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/field/integer.h"
#include "crypto/secret/constant_time.h"
#include "crypto/x25519/field.h"

namespace siglane::x25519 {
namespace {

struct ScalarWords {
  using Word = uint64_t;
  using Mask = uint64_t;
  using Limbs = Word[kLimbCount];
  static constexpr size_t kLanes = 1;
  // With limbs below 2^54, a column is below 77 * 2^108, and the top one below
  // 5 * 2^108. So each carry fits in a word, the top one even times 19.
  static constexpr int kOperandBound = 8;
  static constexpr int kProductBound = 2;

  template <int kCount>
  [[gnu::always_inline]] static void Multiply(const Limbs& a,
                                              const Word (&b)[kCount],
                                              Limbs& product) {
    Uint128 column[kLimbCount] = {};
#pragma GCC unroll 5
    for (int k = 0; k < kLimbCount; ++k) {
#pragma GCC unroll 5
      for (int j = 0; j < kCount; ++j) {
        column[k] += Uint128{a[(k + kLimbCount - j) % kLimbCount]} *
                     (j > k ? 19 * b[j] : b[j]);
      }
    }
    Carry(column, product);
  }

  [[gnu::always_inline]] static void Square(const Limbs& a, Limbs& square) {
    Uint128 column[kLimbCount] = {};
#pragma GCC unroll 5
    for (int i = 0; i < kLimbCount; ++i) {
#pragma GCC unroll 5
      for (int j = 0; j < kLimbCount; ++j) {
        if (j < i) continue;
        column[(i + j) % kLimbCount] += Uint128{j == i ? a[i] : 2 * a[i]} *
                                        (i + j < kLimbCount ? a[j] : 19 * a[j]);
      }
    }
    Carry(column, square);
  }

  static Word AddTimes19(Word sum, Word small) { return sum + 19 * small; }

  static Mask MaskFromBit(Word bit) { return siglane::MaskFromBit(bit); }
  static Mask IsZero(Word a) { return MaskIfZero(a); }
  static Word Blend(Mask mask, Word if_set, Word if_clear) {
    return if_clear ^ ((if_set ^ if_clear) & mask);
  }

  // Reads every entry.
  template <size_t kEntries, class Entry>
  [[gnu::always_inline]] static void Lookup(const Entry* table, Word index,
                                            Entry& found) {
    Mask is[kEntries];
    for (size_t j = 0; j < kEntries; ++j) is[j] = MaskIfZero(index ^ j);
#pragma GCC unroll 16
    for (size_t i = 0; i < sizeof(Entry) / sizeof(Word); ++i) {
      Word picked = 0;
#pragma GCC unroll 16
      for (size_t j = 0; j < kEntries; ++j) {
        picked |= reinterpret_cast<const Word*>(table + j)[i] & is[j];
      }
      reinterpret_cast<Word*>(&found)[i] = picked;
    }
  }

  static uint64_t Lane(Word a, size_t) { return a; }
  static void SetLane(Word& a, size_t, uint64_t value) { a = value; }

  template <class At>
  static void LoadWords(const At& at, Word (&words)[4]) {
    for (size_t i = 0; i < 4; ++i) words[i] = at(0).word[i];
  }
  template <class At>
  static void StoreWords(const Word (&words)[4], const At& at) {
    CopyWords(Int256::FromWords(words), at(0));
  }

 private:
  // Two rounds, in each of which the limbs carry at once.
  [[gnu::always_inline]] static void Carry(const Uint128 (&column)[kLimbCount],
                                           Limbs& r) {
    Limbs rough;
#pragma GCC unroll 5
    for (int i = 0; i < kLimbCount; ++i) {
      const auto carry = static_cast<Word>(column[(i + 4) % 5] >> kRadix);
      rough[i] = (static_cast<Word>(column[i]) & kRadixMask) +
                 (i == 0 ? 19 * carry : carry);
    }
#pragma GCC unroll 5
    for (int i = 0; i < kLimbCount; ++i) {
      const Word carry = rough[(i + 4) % 5] >> kRadix;
      r[i] = (rough[i] & kRadixMask) + (i == 0 ? 19 * carry : carry);
    }
  }
};

}  // namespace
}  // namespace siglane::x25519
