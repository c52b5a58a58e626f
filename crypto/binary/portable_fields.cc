// The fields in plain C++, with no table and no branch.

#include "crypto/binary/ladder.h"

namespace siglane::binary {
namespace {

using TwoWords [[gnu::vector_size(16)]] = uint64_t;

// Integer products of every fourth bit. No column adds up more than 15 ones, so
// carries stay in the three bits between, which are then dropped. The lowest
// four bits of a would make it 16, and are multiplied apart.
[[gnu::noinline]] TwoWords CarrylessProduct(uint64_t a, uint64_t b) {
  constexpr uint64_t kFourths = 0x1111111111111111;
  const uint64_t lowest = a & 15;
  Uint128 product = 0;
#pragma GCC unroll 4
  for (int k = 0; k < 4; ++k) {
    Uint128 sum = 0;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      sum ^= Uint128{(a ^ lowest) & kFourths << i} *
             (b & kFourths << ((k - i) & 3));
    }
    product ^= sum & (Uint128{kFourths} << 64 | kFourths) << k;
    product ^= Uint128{lowest} * (b & kFourths << k);
  }
  return TwoWords{static_cast<uint64_t>(product),
                  static_cast<uint64_t>(product >> 64)};
}

struct PortableWords {
  using Lanes = TwoWords;

  template <int kLane>
  static Lanes Multiply(Lanes a, Lanes b) {
    return CarrylessProduct(a[kLane], b[kLane]);
  }

  // A square has the same bits, with zeros between them.
  template <int kLane>
  static Lanes Square(Lanes a) {
    Lanes spread = {a[kLane] & 0xffffffff, a[kLane] >> 32};
    spread = (spread | spread << 16) & 0x0000ffff0000ffff;
    spread = (spread | spread << 8) & 0x00ff00ff00ff00ff;
    spread = (spread | spread << 4) & 0x0f0f0f0f0f0f0f0f;
    spread = (spread | spread << 2) & 0x3333333333333333;
    return (spread | spread << 1) & 0x5555555555555555;
  }
};

}  // namespace

const FieldKernels& PortableField(FieldKind kind) {
  return FieldsOver<PortableWords>::kKernels[static_cast<int>(kind)];
}

}  // namespace siglane::binary
