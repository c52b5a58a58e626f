#include "precompute/supplier.h"

#include <algorithm>

namespace siglane {

absl::StatusOr<absl::Span<uint8_t>> Supplier::Take(Material material,
                                                   size_t most) {
  const size_t size = RecipeOf(material).size;
  if (pool_ != nullptr) {
    const auto pooled = leases_[material].Take(*pool_, material, most);
    if (!pooled.empty()) {
      counts_[material].pooled += pooled.size() / size;
      return pooled;
    }
  }
  auto made = Make(material, most);
  if (made.ok()) counts_[material].shortfall += made->size() / size;
  return made;
}

absl::StatusOr<absl::Span<uint8_t>> Supplier::Make(Material material,
                                                   size_t most) {
  const absl::Span<uint8_t> items = Blanks(material, most);
  const absl::StatusOr<Generation> generation = maker_.Make(material, items);
  if (!generation.ok()) return generation.status();
  return items;
}

absl::Span<uint8_t> Supplier::Blanks(Material material, size_t most) const {
  return memory_.bytes().first(
      std::min(most, memory_.bytes().size() / kSlotSize) *
      RecipeOf(material).size);
}

}  // namespace siglane
