// Unsigned integers of a fixed number of words, in constant time.

#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "crypto/secret/constant_time.h"

namespace siglane {

__extension__ using Uint128 = unsigned __int128;
__extension__ using Int128 = __int128;

template <size_t N>
struct Integer {
  static constexpr size_t kWords = N;
  static constexpr size_t kBytes = 8 * N;

  // Reads kBytes.
  static Integer FromBigEndian(const uint8_t* bytes) {
    Integer value;
#pragma GCC unroll 16
    for (size_t i = 0; i < N; ++i) {
      std::memcpy(&value.word[i], bytes + 8 * (N - 1 - i), 8);
      value.word[i] = SwapBigEndian(value.word[i]);
    }
    return value;
  }

  // Writes kBytes.
  void ToBigEndian(uint8_t* bytes) const {
#pragma GCC unroll 16
    for (size_t i = 0; i < N; ++i) {
      const uint64_t swapped = SwapBigEndian(word[i]);
      std::memcpy(bytes + 8 * (N - 1 - i), &swapped, 8);
    }
  }

  static Integer FromLittleEndian(const uint8_t* bytes) {
    Integer value;
    std::memcpy(value.word, bytes, kBytes);
    for (uint64_t& one : value.word) one = SwapLittleEndian(one);
    return value;
  }

  void ToLittleEndian(uint8_t* bytes) const {
    for (size_t i = 0; i < N; ++i) {
      const uint64_t swapped = SwapLittleEndian(word[i]);
      std::memcpy(bytes + 8 * i, &swapped, 8);
    }
  }

  uint64_t word[N];  // Least significant first.

 private:
  static uint64_t SwapBigEndian(uint64_t value) {
    return std::endian::native == std::endian::big ? value
                                                   : __builtin_bswap64(value);
  }
  static uint64_t SwapLittleEndian(uint64_t value) {
    return __builtin_bswap64(SwapBigEndian(value));
  }
};

using Int256 = Integer<4>;

// Returns the carry.
template <size_t N>
constexpr uint64_t AddCarry(const Integer<N>& a, const Integer<N>& b,
                            Integer<N>& sum) {
  uint64_t carry = 0;
#pragma GCC unroll 16
  for (size_t i = 0; i < N; ++i) {
    const Uint128 wide = Uint128{a.word[i]} + b.word[i] + carry;
    sum.word[i] = static_cast<uint64_t>(wide);
    carry = static_cast<uint64_t>(wide >> 64);
  }
  return carry;
}

// Returns the borrow.
template <size_t N>
constexpr uint64_t SubBorrow(const Integer<N>& a, const Integer<N>& b,
                             Integer<N>& difference) {
  uint64_t borrow = 0;
#pragma GCC unroll 16
  for (size_t i = 0; i < N; ++i) {
    const Uint128 wide = Uint128{a.word[i]} - b.word[i] - borrow;
    difference.word[i] = static_cast<uint64_t>(wide);
    borrow = static_cast<uint64_t>(wide >> 64) & 1;
  }
  return borrow;
}

template <size_t N>
Integer<N> Choose(uint64_t mask, const Integer<N>& if_set,
                  const Integer<N>& if_clear) {
  Integer<N> chosen;
#pragma GCC unroll 16
  for (size_t i = 0; i < N; ++i) {
    chosen.word[i] = (if_set.word[i] & mask) | (if_clear.word[i] & ~mask);
  }
  return chosen;
}

template <size_t N>
uint64_t MaskIfZero(const Integer<N>& a) {
  uint64_t any = 0;
#pragma GCC unroll 16
  for (size_t i = 0; i < N; ++i) any |= a.word[i];
  return MaskIfZero(any);
}

template <size_t N>
uint64_t MaskIfEqual(const Integer<N>& a, const Integer<N>& b) {
  uint64_t any = 0;
#pragma GCC unroll 16
  for (size_t i = 0; i < N; ++i) any |= a.word[i] ^ b.word[i];
  return MaskIfZero(any);
}

template <size_t N>
uint64_t MaskIfLess(const Integer<N>& a, const Integer<N>& b) {
  Integer<N> unused;
  return MaskFromBit(SubBorrow(a, b, unused));
}

// 0 < a < limit.
template <size_t N>
uint64_t MaskIfInRange(const Integer<N>& a, const Integer<N>& limit) {
  return ~MaskIfZero(a) & MaskIfLess(a, limit);
}

// a mod m, for a < 2m.
template <size_t N>
Integer<N> ReduceOnce(const Integer<N>& a, const Integer<N>& m) {
  Integer<N> reduced;
  const uint64_t borrow = SubBorrow(a, m, reduced);
  return Choose(MaskFromBit(borrow), a, reduced);
}

// a * 2^exponent mod m, for constants. a < m.
template <size_t N>
consteval Integer<N> TimesPowerOfTwo(Integer<N> a, int exponent,
                                     const Integer<N>& m) {
  for (int i = 0; i < exponent; ++i) {
    Integer<N> reduced{};
    const uint64_t carry = AddCarry(a, a, a);
    if (SubBorrow(a, m, reduced) == carry) a = reduced;
  }
  return a;
}

// -1/m mod 2^64, for odd m. Each of Newton's steps doubles the correct bits.
constexpr uint64_t NegatedInverse(uint64_t m) {
  uint64_t inverse = m;
  for (int i = 0; i < 5; ++i) inverse *= 2 - m * inverse;
  return 0 - inverse;
}

template <size_t N>
bool operator==(const Integer<N>& a, const Integer<N>& b) {
  return MaskIfEqual(a, b) != 0;
}

}  // namespace siglane
