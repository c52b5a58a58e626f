// The secrets that can be computed ahead of their use. Each item begins with a
// random scalar, serves once, and is all zeros when it is spent.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/types/span.h"
#include "crypto/backend.h"

namespace siglane {

// Plain, since it indexes arrays.
enum Material { kNonces, kP256Pairs, kX25519Pairs };
inline constexpr Material kMaterials[] = {kNonces, kP256Pairs, kX25519Pairs};
inline constexpr size_t kMaterialCount = std::size(kMaterials);

// No item is larger.
inline constexpr size_t kSlotSize = sizeof(Nonce);

struct Recipe {
  // Personalises its generators, so that no two materials share a scalar.
  std::string_view purpose;
  size_t size;       // Of an item.
  bool below_order;  // Whether the scalar is in [1, n - 1], or any 32 bytes.
  size_t weight;     // Of its share of the pool.
  // Computes the rest of each item from its scalar, and wipes the stack.
  void (*complete)(const Backend&, absl::Span<uint8_t> items,
                   absl::Span<uint8_t> scratch);
};

const Recipe& RecipeOf(Material material);

template <class Item>
absl::Span<Item> ItemsIn(absl::Span<uint8_t> bytes) {
  return {reinterpret_cast<Item*>(bytes.data()), bytes.size() / sizeof(Item)};
}

}  // namespace siglane
