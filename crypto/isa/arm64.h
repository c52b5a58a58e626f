// The carry chains of crypto/field/words.h for four words, in 64-bit Arm
// assembly. The compiler makes the products, which leave the flags alone.

#pragma once

#include <cstdint>

#include "crypto/field/integer.h"
#include "crypto/isa/portable.h"

namespace siglane::field {
namespace {

struct Arm64Words {
  using Int = Integer<4>;
  using Vector [[gnu::vector_size(16)]] = int32_t;

  // clang-format off
  [[gnu::always_inline]] static uint64_t Add(Int& a, const Int& b) {
    uint64_t carry;
    asm("adds %[a0], %[a0], %x[b0]\n\t"
        "adcs %[a1], %[a1], %x[b1]\n\t"
        "adcs %[a2], %[a2], %x[b2]\n\t"
        "adcs %[a3], %[a3], %x[b3]\n\t"
        "csetm %[carry], cs"
        : [a0] "+&r"(a.word[0]), [a1] "+&r"(a.word[1]), [a2] "+&r"(a.word[2]),
          [a3] "+&r"(a.word[3]), [carry] "=r"(carry)
        : [b0] "rZ"(b.word[0]), [b1] "rZ"(b.word[1]), [b2] "rZ"(b.word[2]),
          [b3] "rZ"(b.word[3])
        : "cc");
    return carry;
  }

  [[gnu::always_inline]] static uint64_t Subtract(Int& a, const Int& b) {
    uint64_t borrow;
    asm("subs %[a0], %[a0], %x[b0]\n\t"
        "sbcs %[a1], %[a1], %x[b1]\n\t"
        "sbcs %[a2], %[a2], %x[b2]\n\t"
        "sbcs %[a3], %[a3], %x[b3]\n\t"
        "csetm %[borrow], cc"
        : [a0] "+&r"(a.word[0]), [a1] "+&r"(a.word[1]), [a2] "+&r"(a.word[2]),
          [a3] "+&r"(a.word[3]), [borrow] "=r"(borrow)
        : [b0] "rZ"(b.word[0]), [b1] "rZ"(b.word[1]), [b2] "rZ"(b.word[2]),
          [b3] "rZ"(b.word[3])
        : "cc");
    return borrow;
  }

  // The last SBCS borrows only if a - m did and the carry mask is zero: exactly
  // when the number is below m and must stay.
  [[gnu::always_inline]] static void ReduceOnce(Int& a, uint64_t carry,
                                                const Int& m) {
    uint64_t l0, l1, l2, l3;
    asm("subs %[l0], %[a0], %x[m0]\n\t"
        "sbcs %[l1], %[a1], %x[m1]\n\t"
        "sbcs %[l2], %[a2], %x[m2]\n\t"
        "sbcs %[l3], %[a3], %x[m3]\n\t"
        "sbcs xzr, %x[carry], xzr\n\t"
        "csel %[a0], %[a0], %[l0], cc\n\t"
        "csel %[a1], %[a1], %[l1], cc\n\t"
        "csel %[a2], %[a2], %[l2], cc\n\t"
        "csel %[a3], %[a3], %[l3], cc"
        : [a0] "+r"(a.word[0]), [a1] "+r"(a.word[1]), [a2] "+r"(a.word[2]),
          [a3] "+r"(a.word[3]), [l0] "=&r"(l0), [l1] "=&r"(l1), [l2] "=&r"(l2),
          [l3] "=&r"(l3)
        : [m0] "rZ"(m.word[0]), [m1] "rZ"(m.word[1]), [m2] "rZ"(m.word[2]),
          [m3] "rZ"(m.word[3]), [carry] "rZ"(carry)
        : "cc");
  }

  // Adds (b0, b1, b2) to three words of t, and returns `top` plus the carry.
  [[gnu::always_inline]] static uint64_t AddThree(uint64_t* t, uint64_t b0,
                                                  uint64_t b1, uint64_t b2,
                                                  uint64_t top) {
    asm("adds %[t0], %[t0], %x[b0]\n\t"
        "adcs %[t1], %[t1], %x[b1]\n\t"
        "adcs %[t2], %[t2], %x[b2]\n\t"
        "adc %[top], %[top], xzr"
        : [t0] "+&r"(t[0]), [t1] "+&r"(t[1]), [t2] "+&r"(t[2]), [top] "+&r"(top)
        : [b0] "rZ"(b0), [b1] "rZ"(b1), [b2] "rZ"(b2)
        : "cc");
    return top;
  }

  [[gnu::always_inline]] static uint64_t SetProduct(uint64_t* t, const Int& a,
                                                    uint64_t b) {
    const uint64_t* w = a.word;
    t[0] = w[0] * b, t[1] = w[1] * b, t[2] = w[2] * b, t[3] = w[3] * b;
    return AddThree(t + 1, High(w[0], b), High(w[1], b), High(w[2], b), High(w[3], b));
  }

  // One chain for the low halves and one for the high. Both end in the fifth
  // word, which cannot overflow.
  [[gnu::always_inline]] static uint64_t AddProduct(uint64_t* t, const Int& a,
                                                    uint64_t b) {
    const uint64_t* w = a.word;
    uint64_t top = High(w[3], b);
    asm("adds %[t0], %[t0], %x[l0]\n\t"
        "adcs %[t1], %[t1], %x[l1]\n\t"
        "adcs %[t2], %[t2], %x[l2]\n\t"
        "adcs %[t3], %[t3], %x[l3]\n\t"
        "adc %[top], %[top], xzr"
        : [t0] "+&r"(t[0]), [t1] "+&r"(t[1]), [t2] "+&r"(t[2]), [t3] "+&r"(t[3]),
          [top] "+&r"(top)
        : [l0] "rZ"(w[0] * b), [l1] "rZ"(w[1] * b), [l2] "rZ"(w[2] * b),
          [l3] "rZ"(w[3] * b)
        : "cc");
    return AddThree(t + 1, High(w[0], b), High(w[1], b), High(w[2], b), top);
  }

  // As in adx.h, where m's top word is also 2^64 - 2^32 + 1. Its product with u
  // is then (u, u) less u 2^32.
  template <class M>
  [[gnu::always_inline]] static uint64_t ClearLowestWord(uint64_t* t) {
    constexpr const uint64_t* kM = M::kValue.word;
    if constexpr (kM[0] != ~0UL || kM[1] != ~0U || kM[2] != 0 || kM[3] != -kM[1]) {
      constexpr uint64_t kFactor = NegatedInverse(kM[0]);
      return AddProduct(t, M::kValue, t[0] * kFactor);
    }
    const uint64_t u = t[0];
    uint64_t low, high;
    asm("subs %[low], %[u], %[left]\n\t"
        "sbc %[high], %[u], %[right]"
        : [low] "=&r"(low), [high] "=r"(high)
        : [u] "r"(u), [left] "r"(u << 32), [right] "r"(u >> 32)
        : "cc");
    return AddThree(t + 1, u << 32, u >> 32, low, high);
  }

  // The six cross products, doubled, and then the four squares.
  [[gnu::always_inline]] static Integer<8> Square(const Int& a) {
    const uint64_t* w = a.word;
    uint64_t t[8] = {w[0] * w[0], w[0] * w[1], w[0] * w[2], w[0] * w[3],
                     w[1] * w[3], w[2] * w[3], High(w[2], w[3]), High(w[3], w[3])};
    asm("adds %[t2], %[t2], %[h01]\n\t"
        "adcs %[t3], %[t3], %[h02]\n\t"
        "adcs %[t4], %[t4], %[h03]\n\t"
        "adcs %[t5], %[t5], %[h13]\n\t"
        "adc %[t6], %[t6], xzr"
        : [t2] "+&r"(t[2]), [t3] "+&r"(t[3]), [t4] "+&r"(t[4]), [t5] "+&r"(t[5]),
          [t6] "+&r"(t[6])
        : [h01] "r"(High(w[0], w[1])), [h02] "r"(High(w[0], w[2])),
          [h03] "r"(High(w[0], w[3])), [h13] "r"(High(w[1], w[3]))
        : "cc");
    t[6] = AddThree(t + 3, w[1] * w[2], High(w[1], w[2]), 0, t[6]);
    asm("adds %[t1], %[t1], %[t1]\n\t"
        "adcs %[t2], %[t2], %[t2]\n\t"
        "adcs %[t3], %[t3], %[t3]\n\t"
        "adcs %[t4], %[t4], %[t4]\n\t"
        "adcs %[t5], %[t5], %[t5]\n\t"
        "adcs %[t6], %[t6], %[t6]\n\t"
        "adc %[t7], %[t7], xzr\n\t"
        "adds %[t1], %[t1], %[h0]\n\t"
        "adcs %[t2], %[t2], %[l1]\n\t"
        "adcs %[t3], %[t3], %[h1]\n\t"
        "adcs %[t4], %[t4], %[l2]\n\t"
        "adcs %[t5], %[t5], %[h2]\n\t"
        "adcs %[t6], %[t6], %[l3]\n\t"
        "adc %[t7], %[t7], xzr"
        : [t1] "+&r"(t[1]), [t2] "+&r"(t[2]), [t3] "+&r"(t[3]), [t4] "+&r"(t[4]),
          [t5] "+&r"(t[5]), [t6] "+&r"(t[6]), [t7] "+&r"(t[7])
        : [h0] "r"(High(w[0], w[0])), [l1] "r"(w[1] * w[1]), [h1] "r"(High(w[1], w[1])),
          [l2] "r"(w[2] * w[2]), [h2] "r"(High(w[2], w[2])), [l3] "r"(w[3] * w[3])
        : "cc");
    return Integer<8>::FromWords(t);
  }
  // clang-format on

 private:
  [[gnu::always_inline]] static uint64_t High(uint64_t a, uint64_t b) {
    return static_cast<uint64_t>(Uint128{a} * b >> 64);
  }
};

}  // namespace
}  // namespace siglane::field
