// The carry chains of adx.h for six and for nine words, with the reductions of
// P-384 and P-521. Nine words leave too few registers for adx.h's blocks, so
// these are shorter, and read one operand from memory. They have no Square:
// its short rows made it slower than a product.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/field/integer.h"

namespace siglane::field {
namespace {

template <size_t N>
struct AdxChains;

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.

// Each gives `step` every index but 0.
#define SIGLANE_UP_TO_6(step) step(1) step(2) step(3) step(4) step(5)
#define SIGLANE_UP_TO_9(step) SIGLANE_UP_TO_6(step) step(6) step(7) step(8)
#define SIGLANE_IN_OUT(i) , [t##i] "+&r"(t[i])
#define SIGLANE_ADC(i) "adcq 8*" #i "(%[b]), %[t" #i "]\n\t"
#define SIGLANE_SBB(i) "sbbq 8*" #i "(%[b]), %[t" #i "]\n\t"
#define SIGLANE_MULX(i)                            \
  "adoxq %[top], %[t" #i "]\n\t"                   \
  "mulxq 8*" #i "(%[a]), %[low], %[top]\n\t"       \
  "adcxq %[low], %[t" #i "]\n\t"

#define SIGLANE_CHAIN(name, first, rest, up_to)                          \
  [[gnu::always_inline]] static uint64_t name(Int& a, const Int& b) {    \
    uint64_t* t = a.word;                                                \
    uint64_t carry;                                                      \
    asm(first " (%[b]), %[t0]\n\t" up_to(rest) "sbbq %[carry], %[carry]"  \
        : [carry] "=r"(carry), [t0] "+&r"(t[0]) up_to(SIGLANE_IN_OUT)    \
        : [b] "r"(b.word), "m"(b)                                        \
        : "cc");                                                         \
    return carry;                                                        \
  }

#define SIGLANE_CHAINS(words)                                            \
  template <>                                                            \
  struct AdxChains<words> {                                              \
    using Int = Integer<words>;                                          \
    SIGLANE_CHAIN(Add, "addq", SIGLANE_ADC, SIGLANE_UP_TO_##words)       \
    SIGLANE_CHAIN(Subtract, "subq", SIGLANE_SBB, SIGLANE_UP_TO_##words)  \
    [[gnu::always_inline]] static uint64_t AddProduct(                   \
        uint64_t* t, const Int& a, uint64_t b) {                         \
      uint64_t top, low;                                                 \
      asm("xorl %k[low], %k[low]\n\t"                                    \
          "mulxq (%[a]), %[low], %[top]\n\t"                             \
          "adcxq %[low], %[t0]\n\t"                                      \
          SIGLANE_UP_TO_##words(SIGLANE_MULX)                            \
          "movl $0, %k[low]\n\t"                                         \
          "adoxq %[low], %[top]\n\t"                                     \
          "adcxq %[low], %[top]"                                         \
          : [top] "=&r"(top), [low] "=&r"(low),                          \
            [t0] "+&r"(t[0]) SIGLANE_UP_TO_##words(SIGLANE_IN_OUT)       \
          : "d"(b), [a] "r"(a.word), "m"(a)                              \
          : "cc");                                                       \
      return top;                                                        \
    }                                                                    \
  };

SIGLANE_CHAINS(6)
SIGLANE_CHAINS(9)

// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

template <size_t N>
struct AdxLongWords : AdxChains<N> {
  using Int = Integer<N>;
  using Chains = AdxChains<N>;
  using Vector [[gnu::vector_size(32)]] = int32_t;

  // Takes off m, and puts it back if that borrowed from no carry.
  [[gnu::always_inline]] static void ReduceOnce(Int& a, uint64_t carry, const Int& m) {
    const uint64_t stays = Chains::Subtract(a, m) & ~carry;
    Int masked;
#pragma GCC unroll 16
    for (size_t i = 0; i < N; ++i) masked.word[i] = m.word[i] & stays;
    Chains::Add(a, masked);
  }

  [[gnu::always_inline]] static uint64_t SetProduct(uint64_t* t, const Int& a, uint64_t b) {
#pragma GCC unroll 16
    for (size_t i = 0; i < N; ++i) t[i] = 0;
    return Chains::AddProduct(t, a, b);
  }

  // For m = 2^384 - c, where c = 2^128 + c1 2^64 + c0. The low word of u c is
  // t[0], so the rest of it comes off t[1] onwards, and u goes on top.
  template <class M>
  [[gnu::always_inline]] static uint64_t ClearLowestWord(uint64_t* t) {
    constexpr const uint64_t* kM = M::kValue.word;
    static_assert(N == 6 && kM[0] == ~0U && kM[2] == ~1UL && (kM[3] & kM[4] & kM[5]) == ~0UL);
    static constexpr uint64_t kC[] = {-kM[0], ~kM[1]};
    uint64_t u = t[0] + (t[0] << 32);
    uint64_t first, second, low;
    asm("mulxq %[c0], %[low], %[first]\n\t"
        "mulxq %[c1], %[low], %[second]\n\t"
        "addq %[low], %[first]\n\t"
        "movl $0, %k[low]\n\t"
        "adcq %%rdx, %[second]\n\t"
        "adcl $0, %k[low]\n\t"
        "subq %[first], %[t1]\n\t"
        "sbbq %[second], %[t2]\n\t"
        "sbbq %[low], %[t3]\n\t"
        "sbbq $0, %[t4]\n\t"
        "sbbq $0, %[t5]\n\t"
        "sbbq $0, %%rdx"
        : [t1] "+&r"(t[1]), [t2] "+&r"(t[2]), [t3] "+&r"(t[3]), [t4] "+&r"(t[4]), [t5] "+&r"(t[5]),
          [first] "=&r"(first), [second] "=&r"(second), [low] "=&r"(low), "+&d"(u)
        : [c0] "m"(kC[0]), [c1] "m"(kC[1])
        : "cc");
    return u;
  }
};

}  // namespace
}  // namespace siglane::field
