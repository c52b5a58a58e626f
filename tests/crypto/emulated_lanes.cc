// The IFMA back end over plain C++, so that its logic is tested on any CPU and
// Valgrind can follow it. Like the instructions, it never branches on a value.

#include "crypto/backends/make_kernels.h"
#include "crypto/field/lanes_52.h"

namespace siglane {
namespace {

using field::kLimbBits;
using field::kLimbMask;

struct EmulatedLanes {
  [[maybe_unused]] static constexpr bool kInline = false;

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

  static Lanes8 LoadHalves(const uint64_t* low, const uint64_t* high) {
    return Lanes8{low[0],  low[1],  low[2],  low[3],
                  high[0], high[1], high[2], high[3]};
  }

  static void StoreHalves(const Lanes8& a, uint64_t* low, uint64_t* high) {
    for (int i = 0; i < 4; ++i) low[i] = a[i];
    for (int i = 0; i < 4; ++i) high[i] = a[4 + i];
  }
};

}  // namespace

SIGLANE_DEFINE_KERNELS(EmulatedKernels,
                       field::Lanes52<EightLanes<EmulatedLanes>>);

}  // namespace siglane
