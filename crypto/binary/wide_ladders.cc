// The ladders over VPCLMULQDQ, two to a vector.

#include "crypto/backends/prelude.h"
#include "crypto/binary/field.h"

#if defined(__x86_64__)
SIGLANE_BEGIN_TARGET("avx2,pclmul,vpclmulqdq")
#include "crypto/binary/ladder.h"

namespace siglane::binary {
namespace {

struct WideWords {
  using Lanes [[gnu::vector_size(32)]] = uint64_t;

  template <int kLane>
  [[gnu::always_inline]] static Lanes Multiply(Lanes a, Lanes b) {
    return reinterpret_cast<Lanes>(
        _mm256_clmulepi64_epi128(reinterpret_cast<__m256i>(a),
                                 reinterpret_cast<__m256i>(b), 0x11 * kLane));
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

LadderKernel WideLadder([[maybe_unused]] FieldKind kind) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq")) {
    return FieldsOver<WideWords>::kLadders[static_cast<int>(kind)];
  }
#endif
  return nullptr;
}

}  // namespace siglane::binary
