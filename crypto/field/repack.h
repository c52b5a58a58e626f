// Between 64-bit words and limbs of fewer bits. `Word` is uint64_t, or that in
// each lane.

#pragma once

#include <cstddef>
#include <cstdint>

namespace siglane::field {
namespace {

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

}  // namespace
}  // namespace siglane::field
