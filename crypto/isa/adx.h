// The carry chains of crypto/field/words.h for four words, in x86-64 assembly
// with MULX, ADCX and ADOX.
//
// Each block is one carry chain, or two interleaved. The compiler allocates the
// registers and schedules the blocks, so a formula runs with no calls and keeps
// its values in registers.

#pragma once

#include <cstdint>

#include "crypto/field/integer.h"
#include "crypto/isa/adx_long.h"
#include "crypto/isa/portable.h"

namespace siglane::field {
namespace {

struct AdxWords {
  using Int = Integer<4>;
  using Vector [[gnu::vector_size(32)]] = int32_t;

  // clang-format off
  [[gnu::always_inline]] static uint64_t Add(Int& a, const Int& b) {
    uint64_t carry;
    asm("addq %[b0], %[a0]\n\t"
        "adcq %[b1], %[a1]\n\t"
        "adcq %[b2], %[a2]\n\t"
        "adcq %[b3], %[a3]\n\t"
        "sbbq %[carry], %[carry]"
        : [a0] "+&r"(a.word[0]), [a1] "+&r"(a.word[1]), [a2] "+&r"(a.word[2]),
          [a3] "+&r"(a.word[3]), [carry] "=r"(carry)
        : [b0] "rme"(b.word[0]), [b1] "rme"(b.word[1]), [b2] "rme"(b.word[2]),
          [b3] "rme"(b.word[3])
        : "cc");
    return carry;
  }

  [[gnu::always_inline]] static uint64_t Subtract(Int& a, const Int& b) {
    uint64_t borrow;
    asm("subq %[b0], %[a0]\n\t"
        "sbbq %[b1], %[a1]\n\t"
        "sbbq %[b2], %[a2]\n\t"
        "sbbq %[b3], %[a3]\n\t"
        "sbbq %[borrow], %[borrow]"
        : [a0] "+&r"(a.word[0]), [a1] "+&r"(a.word[1]), [a2] "+&r"(a.word[2]),
          [a3] "+&r"(a.word[3]), [borrow] "=r"(borrow)
        : [b0] "rme"(b.word[0]), [b1] "rme"(b.word[1]), [b2] "rme"(b.word[2]),
          [b3] "rme"(b.word[3])
        : "cc");
    return borrow;
  }

  // The last SBB borrows only if a - m did and the carry mask is zero: exactly
  // when the number is below m and must stay.
  [[gnu::always_inline]] static void ReduceOnce(Int& a, uint64_t carry,
                                                const Int& m) {
    Int less = {{a.word[0], a.word[1], a.word[2], a.word[3]}};
    asm("subq %[m0], %[l0]\n\t"
        "sbbq %[m1], %[l1]\n\t"
        "sbbq %[m2], %[l2]\n\t"
        "sbbq %[m3], %[l3]\n\t"
        "sbbq $0, %[carry]\n\t"
        "cmovncq %[l0], %[a0]\n\t"
        "cmovncq %[l1], %[a1]\n\t"
        "cmovncq %[l2], %[a2]\n\t"
        "cmovncq %[l3], %[a3]"
        : [a0] "+&r"(a.word[0]), [a1] "+&r"(a.word[1]), [a2] "+&r"(a.word[2]),
          [a3] "+&r"(a.word[3]), [l0] "+&r"(less.word[0]),
          [l1] "+&r"(less.word[1]), [l2] "+&r"(less.word[2]),
          [l3] "+&r"(less.word[3]), [carry] "+&r"(carry)
        : [m0] "me"(m.word[0]), [m1] "me"(m.word[1]), [m2] "me"(m.word[2]),
          [m3] "me"(m.word[3])
        : "cc");
  }

  // Each high half lands in its word; one chain then adds the low halves.
  [[gnu::always_inline]] static uint64_t SetProduct(uint64_t* t, const Int& a,
                                                    uint64_t b) {
    uint64_t top, low;
    asm("mulxq %[a0], %[t0], %[t1]\n\t"
        "mulxq %[a1], %[low], %[t2]\n\t"
        "addq %[low], %[t1]\n\t"
        "mulxq %[a2], %[low], %[t3]\n\t"
        "adcq %[low], %[t2]\n\t"
        "mulxq %[a3], %[low], %[top]\n\t"
        "adcq %[low], %[t3]\n\t"
        "adcq $0, %[top]"
        : [t0] "=&r"(t[0]), [t1] "=&r"(t[1]), [t2] "=&r"(t[2]), [t3] "=&r"(t[3]),
          [top] "=&r"(top), [low] "=&r"(low)
        : "d"(b), [a0] "rm"(a.word[0]), [a1] "rm"(a.word[1]),
          [a2] "rm"(a.word[2]), [a3] "rm"(a.word[3])
        : "cc");
    return top;
  }

  // Low halves ride the carry flag and high halves the overflow flag. XOR clears
  // both, and both end in the fifth word, which cannot overflow.
  [[gnu::always_inline]] static uint64_t AddProduct(uint64_t* t, const Int& a,
                                                    uint64_t b) {
    uint64_t top, low, high;
    asm("xorl %k[top], %k[top]\n\t"
        "mulxq %[a0], %[low], %[high]\n\t"
        "adcxq %[low], %[t0]\n\t"
        "adoxq %[high], %[t1]\n\t"
        "mulxq %[a1], %[low], %[high]\n\t"
        "adcxq %[low], %[t1]\n\t"
        "adoxq %[high], %[t2]\n\t"
        "mulxq %[a2], %[low], %[high]\n\t"
        "adcxq %[low], %[t2]\n\t"
        "adoxq %[high], %[t3]\n\t"
        "mulxq %[a3], %[low], %[high]\n\t"
        "adcxq %[low], %[t3]\n\t"
        "adoxq %[top], %[high]\n\t"
        "adcxq %[high], %[top]"
        : [t0] "+&r"(t[0]), [t1] "+&r"(t[1]), [t2] "+&r"(t[2]), [t3] "+&r"(t[3]),
          [top] "=&r"(top), [low] "=&r"(low), [high] "=&r"(high)
        : "d"(b), [a0] "rm"(a.word[0]), [a1] "rm"(a.word[1]),
          [a2] "rm"(a.word[2]), [a3] "rm"(a.word[3])
        : "cc");
    return top;
  }

  // Where m = m3 2^192 + 2^96 - 1, the multiple is u = t[0] itself. Of
  // u m = u m3 2^192 + u 2^96 - u, the last term only cancels t[0], and the one
  // before is two shifts.
  template <class M>
  [[gnu::always_inline]] static uint64_t ClearLowestWord(uint64_t* t) {
    constexpr const uint64_t* kM = M::kValue.word;
    if constexpr (kM[0] != ~0UL || kM[1] != ~0U || kM[2] != 0) {
      constexpr uint64_t kFactor = NegatedInverse(kM[0]);
      return AddProduct(t, M::kValue, t[0] * kFactor);
    }
    uint64_t top, low, shifted, u = t[0];
    asm("mulxq %[m3], %[low], %[top]\n\t"
        "movq %%rdx, %[shifted]\n\t"
        "shlq $32, %[shifted]\n\t"
        "shrq $32, %%rdx\n\t"
        "addq %[shifted], %[t1]\n\t"
        "adcq %%rdx, %[t2]\n\t"
        "adcq %[low], %[t3]\n\t"
        "adcq $0, %[top]"
        : [t1] "+&r"(t[1]), [t2] "+&r"(t[2]), [t3] "+&r"(t[3]), [top] "=&r"(top),
          [low] "=&r"(low), [shifted] "=&r"(shifted), "+&d"(u)
        : [m3] "m"(M::kValue.word[3])
        : "cc");
    return top;
  }

  // a^2 in ten multiplications. The first block sums the six cross products in
  // t1 to t6. The second doubles them on the carry flag while it adds the four
  // squares on the overflow flag.
  [[gnu::always_inline]] static Integer<8> Square(const Int& a) {
    uint64_t t0, t1, t2, t3, t4, t5, t6, t7, low, rdx;
    asm("movq %[a0], %%rdx\n\t"
        "mulxq %[a1], %[t1], %[t2]\n\t"
        "mulxq %[a2], %[low], %[t3]\n\t"
        "addq %[low], %[t2]\n\t"
        "mulxq %[a3], %[low], %[t4]\n\t"
        "adcq %[low], %[t3]\n\t"
        "movq %[a3], %%rdx\n\t"
        "mulxq %[a1], %[low], %[t5]\n\t"
        "adcq %[low], %[t4]\n\t"
        "mulxq %[a2], %[low], %[t6]\n\t"
        "adcq %[low], %[t5]\n\t"
        "adcq $0, %[t6]\n\t"
        "movq %[a1], %%rdx\n\t"
        "mulxq %[a2], %[low], %%rdx\n\t"
        "addq %[low], %[t3]\n\t"
        "adcq %%rdx, %[t4]\n\t"
        "adcq $0, %[t5]\n\t"
        "adcq $0, %[t6]"
        : [t1] "=&r"(t1), [t2] "=&r"(t2), [t3] "=&r"(t3), [t4] "=&r"(t4),
          [t5] "=&r"(t5), [t6] "=&r"(t6), [low] "=&r"(low), "=&d"(rdx)
        : [a0] "rm"(a.word[0]), [a1] "rm"(a.word[1]), [a2] "rm"(a.word[2]),
          [a3] "rm"(a.word[3])
        : "cc");
    rdx = a.word[0];
    asm("xorl %k[t7], %k[t7]\n\t"
        "mulxq %%rdx, %[t0], %%rdx\n\t"
        "adcxq %[t1], %[t1]\n\t"
        "adoxq %%rdx, %[t1]\n\t"
        "movq %[a1], %%rdx\n\t"
        "mulxq %%rdx, %[low], %%rdx\n\t"
        "adcxq %[t2], %[t2]\n\t"
        "adoxq %[low], %[t2]\n\t"
        "adcxq %[t3], %[t3]\n\t"
        "adoxq %%rdx, %[t3]\n\t"
        "movq %[a2], %%rdx\n\t"
        "mulxq %%rdx, %[low], %%rdx\n\t"
        "adcxq %[t4], %[t4]\n\t"
        "adoxq %[low], %[t4]\n\t"
        "adcxq %[t5], %[t5]\n\t"
        "adoxq %%rdx, %[t5]\n\t"
        "movq %[a3], %%rdx\n\t"
        "mulxq %%rdx, %[low], %%rdx\n\t"
        "adcxq %[t6], %[t6]\n\t"
        "adoxq %[low], %[t6]\n\t"
        "adcxq %[t7], %[t7]\n\t"
        "adoxq %%rdx, %[t7]"
        : [t0] "=&r"(t0), [t1] "+&r"(t1), [t2] "+&r"(t2), [t3] "+&r"(t3),
          [t4] "+&r"(t4), [t5] "+&r"(t5), [t6] "+&r"(t6), [t7] "=&r"(t7),
          [low] "=&r"(low), "+&d"(rdx)
        : [a1] "rm"(a.word[1]), [a2] "rm"(a.word[2]), [a3] "rm"(a.word[3])
        : "cc");
    return {{t0, t1, t2, t3, t4, t5, t6, t7}};
  }
  // clang-format on
};

struct Adx : WithCarryChains<AdxWords> {
  // Of the longer moduli, only the primes have a quick reduction.
  template <class M, size_t N = M::Int::kWords>
  using Residue =
      std::conditional_t<(N > 4 && (M::kValue.word[0] & ~0U) == ~0U),
                         Fe64<AdxLongWords<N>, M>, WithCarryChains::Residue<M>>;
  using HashWord [[gnu::vector_size(32)]] = uint32_t;
};

}  // namespace
}  // namespace siglane::field
