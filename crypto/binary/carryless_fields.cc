// The fields over the CPU's carry-less multiplication.

#include "crypto/backends/prelude.h"
#include "crypto/binary/field.h"

#if defined(__x86_64__)
SIGLANE_BEGIN_TARGET("pclmul")
#elif defined(__aarch64__)
#include <arm_neon.h>
#include <sys/auxv.h>
SIGLANE_BEGIN_TARGET("+crypto")
#endif

#if defined(__x86_64__) || defined(__aarch64__)
#include "crypto/binary/ladder.h"

namespace siglane::binary {
namespace {

struct CarrylessWords {
  using Lanes [[gnu::vector_size(16)]] = uint64_t;

  template <int kLane>
  [[gnu::always_inline]] static Lanes Multiply(Lanes a, Lanes b) {
#if defined(__x86_64__)
    return reinterpret_cast<Lanes>(
        _mm_clmulepi64_si128(reinterpret_cast<__m128i>(a),
                             reinterpret_cast<__m128i>(b), 0x11 * kLane));
#else
    return vreinterpretq_u64_p128(
        kLane == 0 ? vmull_p64(a[0], b[0])
                   : vmull_high_p64(vreinterpretq_p64_u64(a),
                                    vreinterpretq_p64_u64(b)));
#endif
  }

  template <int kLane>
  [[gnu::always_inline]] static Lanes Square(Lanes a) {
    return Multiply<kLane>(a, a);
  }
};

}  // namespace
}  // namespace siglane::binary

SIGLANE_END_TARGET
#endif

namespace siglane::binary {

const FieldKernels* CarrylessField([[maybe_unused]] FieldKind kind) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("pclmul")) {
    return &FieldsOver<CarrylessWords>::kKernels[static_cast<int>(kind)];
  }
#elif defined(__aarch64__)
  if ((getauxval(AT_HWCAP) & HWCAP_PMULL) != 0) {
    return &FieldsOver<CarrylessWords>::kKernels[static_cast<int>(kind)];
  }
#endif
  return nullptr;
}

}  // namespace siglane::binary
