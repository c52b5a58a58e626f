// The carry chains of crypto/field/words.h in C++, for any 64-bit CPU.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/field/integer.h"
#include "crypto/field/words.h"
#include "crypto/secret/constant_time.h"
#include "crypto/x25519/words_scalar.h"

namespace siglane::field {
namespace {

template <size_t N>
struct PortableWords {
  using Int = Integer<N>;
  // A product is too long in C++ to gain from inlining.
  static constexpr bool kInline = false;
  using Vector [[gnu::vector_size(16)]] = int32_t;

  // a += b. Returns the carry as a mask.
  static uint64_t Add(Int& a, const Int& b) {
    return MaskFromBit(AddCarry(a, b, a));
  }

  // a -= b. Returns the borrow as a mask.
  static uint64_t Subtract(Int& a, const Int& b) {
    return MaskFromBit(SubBorrow(a, b, a));
  }

  // Takes m from the number (carry, a) if it fits. That is below 2m.
  static void ReduceOnce(Int& a, uint64_t carry, const Int& m) {
    Int reduced = a;
    const uint64_t borrow = Subtract(reduced, m);
    a = Choose(borrow & ~carry, a, reduced);
  }

  // The first N words of t += a * b. Returns the next word.
  [[gnu::always_inline]] static uint64_t AddProduct(uint64_t* t, const Int& a,
                                                    uint64_t b) {
    uint64_t carry = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < N; ++i) {
      const Uint128 wide = Uint128{a.word[i]} * b + t[i] + carry;
      t[i] = static_cast<uint64_t>(wide);
      carry = static_cast<uint64_t>(wide >> 64);
    }
    return carry;
  }

  // The same, where they are taken for zeros.
  [[gnu::always_inline]] static uint64_t SetProduct(uint64_t* t, const Int& a,
                                                    uint64_t b) {
    Int{}.ToWords({t, N});
    return AddProduct(t, a, b);
  }

  // Adds to the first N words of t the multiple of m that makes the lowest
  // zero, which need not be stored. Returns the next word.
  template <class M>
  [[gnu::always_inline]] static uint64_t ClearLowestWord(uint64_t* t) {
    constexpr uint64_t kFactor = NegatedInverse(M::kValue.word[0]);
    return AddProduct(t, M::kValue, t[0] * kFactor);
  }
};

struct Portable {
  template <class M>
  using Residue = Fe64<PortableWords<M::Int::kWords>, M>;
  using Words25519 = x25519::ScalarWords;
};

}  // namespace
}  // namespace siglane::field
