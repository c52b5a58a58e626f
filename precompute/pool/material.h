// The secrets that can be computed ahead of their use.

#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

#include "absl/types/span.h"
#include "crypto/agreement.h"
#include "crypto/backend.h"
#include "crypto/secret/secret_memory.h"

namespace siglane {

// Plain, since it indexes arrays.
enum Material { kNonces, kP256Pairs, kX25519Pairs };
inline constexpr Material kMaterials[] = {kNonces, kP256Pairs, kX25519Pairs};
inline constexpr size_t kMaterialCount = std::size(kMaterials);

inline Material PairsOf(Curve curve) {
  return curve == Curve::kP256 ? kP256Pairs : kX25519Pairs;
}

// Room for a Nonce or a KeyPair. It serves once, and is all zeros when spent.
struct Slot {
  Int256 scalar;  // Random.
  Int256 derived[2];
};

template <class Item>
absl::Span<Item> SlotsAs(absl::Span<Slot> slots) {
  static_assert(sizeof(Item) == sizeof(Slot));
  return {reinterpret_cast<Item*>(slots.data()), slots.size()};
}

inline absl::Span<Slot> SlotsIn(const SecretPages& pages) {
  return {reinterpret_cast<Slot*>(pages.bytes().data()),
          pages.bytes().size() / sizeof(Slot)};
}

inline void Wipe(absl::Span<Slot> slots) {
  Wipe(slots.data(), slots.size() * sizeof(Slot));
}

struct Recipe {
  // Personalises its generators, so that no two materials share a scalar.
  std::string_view purpose;
  bool below_order;  // Whether the scalar is in [1, n - 1], or any 32 bytes.
  size_t weight;     // Of its share of the pool.
  // Computes the rest of each slot from its scalar, and wipes the stack.
  void (*complete)(const Backend&, absl::Span<Slot>,
                   absl::Span<uint8_t> scratch);
};

const Recipe& RecipeOf(Material material);

}  // namespace siglane
