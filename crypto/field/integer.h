// Unsigned integers of a fixed number of words, in constant time.

#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "absl/types/span.h"
#include "crypto/bytes.h"
#include "crypto/secret/constant_time.h"

namespace siglane {

static_assert(std::endian::native == std::endian::little);

__extension__ using Uint128 = unsigned __int128;
__extension__ using Int128 = __int128;

template <size_t N>
struct Integer {
  static constexpr size_t kWords = N;

  // From at most N words, or at most 8N bytes. Each word is written once, since
  // GCC would clear a Number with a slow string instruction.
  [[gnu::always_inline]] static constexpr Integer FromWords(
      absl::Span<const uint64_t> words) {
    Integer value;
#pragma GCC unroll 16
    for (size_t i = 0; i < N; ++i) {
      value.word[i] = i < words.size() ? words[i] : 0;
    }
    return value;
  }

  [[gnu::always_inline]] static Integer FromBigEndian(ByteView bytes) {
    const size_t whole = bytes.size() / 8;
    uint64_t rest = 0;
    for (size_t i = 0; i < bytes.size() % 8; ++i) rest = rest << 8 | bytes[i];
    Integer value;
#pragma GCC unroll 16
    for (size_t i = 0; i < N; ++i) {
      uint64_t swapped = 0;
      if (i < whole) std::memcpy(&swapped, bytes.end() - 8 * (i + 1), 8);
      value.word[i] =
          i < whole ? __builtin_bswap64(swapped) : std::exchange(rest, 0);
    }
    return value;
  }

  // These write as much of the low end as fits.
  void ToWords(absl::Span<uint64_t> words) const {
    for (size_t i = 0; i < words.size(); ++i) words[i] = word[i];
  }

  [[gnu::always_inline]] void ToBigEndian(absl::Span<uint8_t> bytes) const {
    const size_t whole = bytes.size() / 8;
#pragma GCC unroll 16
    for (size_t i = 0; i < N; ++i) {
      if (i == whole) break;
      const uint64_t swapped = __builtin_bswap64(word[i]);
      std::memcpy(bytes.end() - 8 * (i + 1), &swapped, 8);
    }
    for (size_t i = 0, left = bytes.size() % 8; i < left; ++i) {
      bytes[left - 1 - i] = word[whole] >> 8 * i;
    }
  }

  uint64_t word[N];  // Least significant first.
};

// Holds a scalar or a coordinate of any curve, up to 576 bits. Code that does
// not know its curve at compile time passes these around.
using Number = Integer<9>;

// The low words of `from`, as many as `to` has room for or `from` has.
template <size_t N, size_t M>
[[gnu::always_inline]] constexpr void CopyWords(const Integer<M>& from,
                                                Integer<N>& to) {
#pragma GCC unroll 16
  for (size_t i = 0; i < (N < M ? N : M); ++i) to.word[i] = from.word[i];
}

template <class To, size_t M>
[[gnu::always_inline]] constexpr To Resize(const Integer<M>& from) {
  return To::FromWords(from.word);
}

// From lower-case digits, for constants.
constexpr Number HexNumber(std::string_view digits) {
  Number value = {};
  for (size_t i = 0; i < digits.size(); ++i) {
    const char c = digits[digits.size() - 1 - i];
    value.word[i / 16] |=
        static_cast<uint64_t>(c <= '9' ? c - '0' : c - 'a' + 10)
        << 4 * (i % 16);
  }
  return value;
}

// `bits` is below 64.
template <size_t N>
[[gnu::always_inline]] constexpr Integer<N> ShiftRight(const Integer<N>& a,
                                                       size_t bits) {
  Integer<N> shifted;
#pragma GCC unroll 16
  for (size_t i = 0; i < N; ++i) {
    shifted.word[i] = a.word[i] >> bits;
    if (i + 1 < N) shifted.word[i] |= a.word[i + 1] << 1 << (63 - bits);
  }
  return shifted;
}

template <size_t N>
constexpr bool BitOf(const Integer<N>& a, size_t position) {
  return (a.word[position / 64] >> position % 64 & 1) != 0;
}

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

// a - b mod m, for a and b below m.
template <size_t N>
Integer<N> SubtractModulo(Integer<N> a, const Integer<N>& b,
                          const Integer<N>& m) {
  const uint64_t borrow = SubBorrow(a, b, a);
  AddCarry(a, Choose(MaskFromBit(borrow), m, {}), a);
  return a;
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

// a + 1, for constants.
template <size_t N>
consteval Integer<N> Successor(Integer<N> a) {
  AddCarry(a, {{1}}, a);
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
