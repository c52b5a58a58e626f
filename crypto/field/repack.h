// Between integers, their 64-bit words, and limbs of fewer bits. `Word` is
// uint64_t, or that in each lane.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/field/integer.h"

namespace siglane::field {
namespace {

// Word i of the integer at(lane) goes to that lane of words[i], and back. They
// go four at a time, and the last four may overlap those before.
template <class L, class At, size_t N>
[[gnu::always_inline]] inline void LoadLanes(const At& at,
                                             typename L::Word (&words)[N]) {
#pragma GCC unroll 4
  for (size_t end = 4; end < N + 4; end += 4) {
    const size_t first = (end < N ? end : N) - 4;
    L::LoadFour(at, first, words + first);
  }
}

template <class L, class At, size_t N>
[[gnu::always_inline]] inline void StoreLanes(
    const typename L::Word (&words)[N], const At& at) {
#pragma GCC unroll 4
  for (size_t end = 4; end < N + 4; end += 4) {
    const size_t first = (end < N ? end : N) - 4;
    L::StoreFour(words + first, at, first);
  }
}

// What lies above the last limb is dropped.
template <size_t kBits, class Word, size_t N, size_t kCount>
[[gnu::always_inline]] constexpr void SplitWords(const Word (&words)[N],
                                                 Word (&limbs)[kCount]) {
#pragma GCC unroll 32
  for (size_t i = 0; i < kCount; ++i) {
    const size_t word = i * kBits / 64;
    const size_t shift = i * kBits % 64;
    limbs[i] = word < N ? words[word] >> shift : Word{};
    if (word + 1 < N && shift + kBits > 64) {
      limbs[i] |= words[word + 1] << (64 - shift);
    }
    if ((i + 1) * kBits < 64 * N) limbs[i] &= (uint64_t{1} << kBits) - 1;
  }
}

// The limbs are carried.
template <size_t kBits, class Word, size_t N, size_t kCount>
[[gnu::always_inline]] constexpr void JoinLimbs(const Word (&limbs)[kCount],
                                                Word (&words)[N]) {
#pragma GCC unroll 16
  for (Word& word : words) word = Word{};
#pragma GCC unroll 32
  for (size_t i = 0; i < kCount; ++i) {
    const size_t word = i * kBits / 64;
    const size_t shift = i * kBits % 64;
    if (word < N) words[word] |= limbs[i] << shift;
    if (word + 1 < N && shift + kBits > 64) {
      words[word + 1] |= limbs[i] >> (64 - shift);
    }
  }
}

template <size_t kCount>
struct SignedLimbs {
  int64_t at[kCount];
};

// A constant in limbs of either sign, up to 2^(kBits - 1). For a prime of a
// special form they are mostly zeros and powers of two.
template <size_t kBits, size_t kCount, size_t N>
constexpr SignedLimbs<kCount> Balanced(const Integer<N>& a) {
  uint64_t limbs[kCount];
  SplitWords<kBits>(a.word, limbs);
  SignedLimbs<kCount> balanced = {};
  int64_t carry = 0;
  for (size_t i = 0; i < kCount; ++i) {
    const int64_t limb = limbs[i] + carry;
    carry = i + 1 < kCount && limb > int64_t{1} << (kBits - 1);
    balanced.at[i] = limb - (carry << kBits);
  }
  return balanced;
}

}  // namespace
}  // namespace siglane::field
