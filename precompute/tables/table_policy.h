// When a key has earned a table, and what tables may cost in all.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "crypto/backend.h"

namespace siglane::table_policy {

// Costs are in field multiplications of one lane.

constexpr int64_t VerifyCost(int width) {
  constexpr int64_t kGeneratorTerms = 20;
  constexpr int64_t kLadder = 255 * 8 + 51 * 11;
  return 6 * kGeneratorTerms +
         (width == 0 ? kLadder : 6 * KeyTable::Windows(width));
}

// The doublings, which take a whole group of lanes however few keys are in it.
constexpr int64_t GroupCost(size_t lanes) {
  return 256 * (8 + 7) * static_cast<int64_t>(lanes);
}

// The additions, and first touching the memory.
constexpr int64_t EntriesCost(int width) {
  return 10 * static_cast<int64_t>(KeyTable::Entries(width));
}

// A key gets each table once it has lost, for want of it, about what it costs
// to build. Whether it then stays or leaves, we have paid at most twice the
// best. The first tier is set for IFMA, where a verification loses least beside
// the cost of fresh memory.
struct Tier {
  int width;
  uint32_t heat;
};
inline constexpr std::array<Tier, 3> kTiers = {{{4, 8}, {6, 96}, {8, 512}}};

// 0 if it has earned none.
constexpr int WidthEarned(uint32_t heat) {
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
constexpr int64_t MostCredit(size_t lanes) {
  return 8 * (GroupCost(lanes) + static_cast<int64_t>(lanes) * EntriesCost(8));
}

}  // namespace siglane::table_policy
