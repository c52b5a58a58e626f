// The checking build's assertions, each shown a value that breaks its bound.

#ifndef SIGLANE_CHECKED
#define SIGLANE_CHECKED  // The fields' headers are private to each file.
#endif

#include <gtest/gtest.h>

#include "crypto/curves/p256.h"
#include "crypto/ec/curve_over.h"
#include "crypto/field/lanes_52.h"
#include "crypto/isa/portable.h"
#include "crypto/x25519/words_scalar.h"

namespace siglane {
namespace {

using Prime = ec::Modulus<kP256, &Curve::p>;

constexpr char kComplaint[] = "out of its bounds";

TEST(CheckedBuildDeathTest, CatchesAResidueAboveItsModulus) {
  using F = field::Portable::Residue<Prime>;
  const F huge = {{{~0UL, ~0UL, ~0UL, ~0UL}}};
  EXPECT_EQ((F{} + F{{{1}}}).value, Prime::Int{{1}});
  EXPECT_DEATH(huge + F{Prime::kValue}, kComplaint);
}

TEST(CheckedBuildDeathTest, CatchesLazyLimbsInEachWay) {
  using F = field::Fe52<void, Prime>;
  const auto with = [](int limb, uint64_t value) {
    F a = {};
    a.limbs.at[limb][5] = value;
    return a;
  };
  EXPECT_EQ((with(4, 1UL << 48) + F{}).limbs.at[4][5], 1UL << 48);
  EXPECT_DEATH(with(1, 1UL << 52) + F{}, kComplaint);  // Not carried.
  EXPECT_DEATH(with(4, 1UL << 49) + F{}, kComplaint);  // Above 2p.
}

TEST(CheckedBuildDeathTest, CatchesAnX25519Limb) {
  using F = x25519::Fe51<x25519::ScalarWords>;
  EXPECT_EQ((F{{(1UL << 52) - 1}} + F{{1}}).limb[0], 1UL << 52);
  EXPECT_DEATH(F{{1UL << 52}} + F{}, kComplaint);
}

}  // namespace
}  // namespace siglane
