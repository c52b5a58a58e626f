// The carry chains of field_4x64.h in C++, for any 64-bit CPU.

#pragma once

#include <cstdint>

#include "crypto/curves/p256.h"
#include "crypto/field/integer.h"
#include "crypto/field/words.h"
#include "crypto/secret/constant_time.h"

namespace siglane::p256 {
namespace {

struct PortableWords {
  // A product is too long in C++ to gain from inlining.
  static constexpr bool kInline = false;
  using Vector [[gnu::vector_size(16)]] = int32_t;

  // a += b. Returns the carry as a mask.
  static uint64_t Add(Int256& a, const Int256& b) {
    return MaskFromBit(AddCarry(a, b, a));
  }

  // a -= b. Returns the borrow as a mask.
  static uint64_t Subtract(Int256& a, const Int256& b) {
    return MaskFromBit(SubBorrow(a, b, a));
  }

  // Takes m from the 257-bit number (carry, a) if it fits. That is below 2m.
  static void ReduceOnce(Int256& a, uint64_t carry, const Int256& m) {
    Int256 reduced = a;
    const uint64_t borrow = Subtract(reduced, m);
    a = Choose(borrow & ~carry, a, reduced);
  }

  // t[0..3] += a * b. Returns the fifth word.
  [[gnu::always_inline]] static uint64_t AddProduct(uint64_t* t,
                                                    const Int256& a,
                                                    uint64_t b) {
    uint64_t carry = 0;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const Uint128 wide = Uint128{a.word[i]} * b + t[i] + carry;
      t[i] = static_cast<uint64_t>(wide);
      carry = static_cast<uint64_t>(wide >> 64);
    }
    return carry;
  }

  // t[0..3] = a * b. Returns the fifth word.
  [[gnu::always_inline]] static uint64_t SetProduct(uint64_t* t,
                                                    const Int256& a,
                                                    uint64_t b) {
    t[0] = t[1] = t[2] = t[3] = 0;
    return AddProduct(t, a, b);
  }

  // t[0..3] += t[0] * p, which clears t[0], since p = -1 mod 2^64. Returns the
  // fifth word.
  [[gnu::always_inline]] static uint64_t AddMultipleOfP(uint64_t* t) {
    return AddProduct(t, Prime::kValue, t[0]);
  }
};

template <class Modulus>
using PortableResidue = Fe64<PortableWords, Modulus>;

}  // namespace
}  // namespace siglane::p256
