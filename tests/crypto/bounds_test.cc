// The checking build's assertions, each shown a value that breaks its bound.

#ifndef SIGLANE_CHECKED
#define SIGLANE_CHECKED  // The fields' headers are private to each file.
#endif

#include <gtest/gtest.h>

#include "crypto/curves/p256.h"
#include "crypto/ec/curve_over.h"
#include "crypto/field/lanes_29.h"
#include "crypto/field/lanes_52.h"
#include "crypto/isa/portable.h"
#include "crypto/x25519/words_scalar.h"

namespace siglane {
namespace {

using Prime = ec::Modulus<kP256, &Curve::p>;

struct NoInstructions {};

constexpr char kComplaint[] = "out of its bounds";

TEST(CheckedBuildDeathTest, CatchesAResidueAboveItsModulus) {
  using F = field::Fe64<NoInstructions, Prime>;
  CheckBounds(F{{{1}}});
  EXPECT_DEATH(CheckBounds(F{Prime::kValue}), kComplaint);
}

TEST(CheckedBuildDeathTest, CatchesSignedLimbsInEachWay) {
  using F = field::FeSigned<Prime>;
  const auto with = [](int limb, int64_t value) {
    F a = {};
    a.limbs.at[limb] = value;
    return a;
  };
  EXPECT_EQ((with(4, -(1L << 49)) + F{}).limbs.at[4], -(1L << 49));
  EXPECT_DEATH(with(1, -(1L << 54)) + F{}, kComplaint);
  EXPECT_DEATH(with(4, 1L << 50) + F{}, kComplaint);
}

TEST(CheckedBuildDeathTest, CatchesShortLimbsInEachWay) {
  using F = field::Fe29<EightLanes<NoInstructions>, Prime>;
  const auto with = [](int limb, int32_t value) {
    F a = {};
    a.limbs.pair[limb / 2][10 + limb % 2] = value;
    return a;
  };
  EXPECT_EQ((with(8, 1 << 25) + F{}).limbs.pair[4][10], 1 << 25);
  EXPECT_DEATH(with(1, -(1 << 29)) + F{}, kComplaint);
  EXPECT_DEATH(with(8, 1 << 26) + F{}, kComplaint);
}

TEST(CheckedBuildDeathTest, CatchesLazyLimbsInEachWay) {
  using F = field::Fe52<EightLanes<NoInstructions>, Prime>;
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
