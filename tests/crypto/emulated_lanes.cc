// The IFMA back end over plain C++, so that its logic is tested on any CPU and
// Valgrind can follow it. Like the instructions, it never branches on a value.

#include "tests/crypto/emulated_lanes.h"

#include "crypto/backends/make_kernels.h"
#include "crypto/field/lanes_52.h"
#include "crypto/x25519/make_kernels.h"
#include "crypto/x25519/words_lanes.h"

namespace siglane::p256 {
namespace {

struct EmulatedLanes {
  static constexpr bool kInline = false;

  template <int kShift>
  [[gnu::noinline]] static void AddProduct(Lanes8& sum, const Lanes8& a,
                                           const Lanes8& b) {
    for (int i = 0; i < 8; ++i) {
      const Uint128 product = Uint128{a[i] & kLimbMask} * (b[i] & kLimbMask);
      sum[i] += static_cast<uint64_t>(product >> kShift) & kLimbMask;
    }
  }

  static Lanes8 AddLowProduct(Lanes8 sum, const Lanes8& a, const Lanes8& b) {
    AddProduct<0>(sum, a, b);
    return sum;
  }

  static Lanes8 AddHighProduct(Lanes8 sum, const Lanes8& a, const Lanes8& b) {
    AddProduct<kLimbBits>(sum, a, b);
    return sum;
  }

  [[gnu::noinline]] static Lanes8 Permute(const Lanes8& low, const Lanes8& high,
                                          const Lanes8& index) {
    Lanes8 picked = {};
    for (uint64_t j = 0; j < 16; ++j) {
      const Lanes8 mask = -((((index & 15) ^ j) - 1) >> 63);
      picked |= mask & (j < 8 ? low : high)[j % 8];
    }
    return picked;
  }

  [[gnu::noinline]] static Lanes8 Blend(uint8_t mask, const Lanes8& if_set,
                                        const Lanes8& if_clear) {
    Lanes8 wide = {};
    for (int i = 0; i < 8; ++i) wide[i] = MaskFromBit(mask >> i & 1);
    return (if_set & wide) | (if_clear & ~wide);
  }

  [[gnu::noinline]] static uint8_t Equal(const Lanes8& a, const Lanes8& b) {
    uint8_t mask = 0;
    for (int i = 0; i < 8; ++i) mask |= MaskIfZero(a[i] ^ b[i]) & (1 << i);
    return mask;
  }

  static uint8_t NonZero(const uint8_t* bytes) {
    uint8_t mask = 0;
    for (int i = 0; i < 8; ++i) mask |= ~MaskIfZero(bytes[i]) & (1 << i);
    return mask;
  }

  static Lanes8 LoadHalves(const Int256& low, const Int256& high) {
    return Lanes8{low.word[0],  low.word[1],  low.word[2],  low.word[3],
                  high.word[0], high.word[1], high.word[2], high.word[3]};
  }

  static void StoreHalves(const Lanes8& a, Int256& low, Int256& high) {
    low = {{a[0], a[1], a[2], a[3]}};
    high = {{a[4], a[5], a[6], a[7]}};
  }
};

template <class Modulus>
using EmulatedResidue = Fe52<EmulatedLanes, Modulus>;

}  // namespace

constinit const Kernels kEmulatedKernels =
    KernelsOf<Curve<EmulatedResidue>>::With(
        x25519::kKernelsOf<x25519::LaneWords<EmulatedLanes>>);

}  // namespace siglane::p256
