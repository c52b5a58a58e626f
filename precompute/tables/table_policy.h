// When a key has earned a table, and what tables may cost in all.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "crypto/backend.h"

namespace siglane::table_policy {

// Costs are in field multiplications of one lane.

constexpr int64_t VerifyCost(const Curve& curve, int width) {
  size_t cost = 6 * KeyTable::Windows(curve, curve.generator_width);
  if (width == 0) {
    cost += 8 * (curve.bits - 1) + 11 * (KeyTable::Windows(curve, 5) - 1);
  } else if (width == KeyTable::kSmall) {
    cost += KeyTable::SmallSteps(curve) * (5 * 8 + 3 * 6 + 11);
  } else {
    cost += 6 * KeyTable::Windows(curve, width);
  }
  return static_cast<int64_t>(cost);
}

// The doublings, which take a whole group of lanes however few keys are in it.
// A small table has three quarters of them, and keeps few of their results.
constexpr int64_t GroupCost(const Curve& curve, size_t lanes, int width) {
  return static_cast<int64_t>(curve.bits * lanes *
                              (width == KeyTable::kSmall ? 7 : 8 + 7));
}

// The additions, and first touching the memory.
constexpr int64_t EntriesCost(const Curve& curve, int width) {
  return static_cast<int64_t>(10 * KeyTable::Entries(curve, width));
}

// A key gets each table once it has lost, for want of it, about what it costs
// to build. Whether it then stays or leaves, we have paid at most twice the
// best. The first tier is set for IFMA, where a verification loses least beside
// the cost of fresh memory. The others allow for that cost too, and for a key
// that is built alone in a group of lanes.
struct Tier {
  int width;
  uint32_t heat;
};
inline constexpr std::array<Tier, 4> kTiers = {
    {{4, 8}, {6, 160}, {8, 512}, {10, 8192}}};

// Building and using a small table costs what one verification without does, so
// a key gets it at its second use. If half of a group's lanes would stay empty,
// it waits for more. It then loses less for want of the first tier.
inline constexpr uint32_t kSmallHeat = 2;
inline constexpr uint32_t kLoneSmallHeat = 5;
inline constexpr uint32_t kHeatToOutgrowSmall = 48;

// Of the tiers. 0 if it has earned none.
constexpr int WidthEarned(uint32_t heat, int width_now) {
  if (width_now == KeyTable::kSmall && heat < kHeatToOutgrowSmall) return 0;
  int width = 0;
  for (const Tier& tier : kTiers) {
    if (heat >= tier.heat) width = tier.width;
  }
  return width;
}

// To take a table's memory, a key must be clearly hotter, so that equals do not
// take turns. Widening saves far less than a first table, so it needs far more.
constexpr uint32_t HottestVictim(uint32_t heat, bool widening) {
  return heat / (widening ? 32 : 2);
}
inline constexpr uint32_t kLeastHeatToEvict = 16;

// Verifying earns credit and building spends it, so no sequence of keys makes
// tables cost more than verifying has. Only a share is earned, since the costs
// above are estimates. The cap bounds the pause that building adds to a call.
constexpr int64_t Earned(int64_t verify_cost) { return verify_cost * 3 / 4; }
// Where this many keys have tables, those tables must pay for further ones: a
// verification without one earns little, and the first tier takes as much heat
// as evicting does. Otherwise a crowd of keys that each leave soon after
// earning a table would cost well over what new keys do.
inline constexpr size_t kCrowd = 2048;
inline constexpr int64_t kCrowdDiscount = 64;

constexpr int64_t MostCredit(size_t lanes) {
  return 8 * (GroupCost(kDefaultCurve, lanes, 8) +
              static_cast<int64_t>(lanes) * EntriesCost(kDefaultCurve, 8));
}

}  // namespace siglane::table_policy
