#include "precompute/pool/supplier.h"

namespace siglane {

absl::StatusOr<absl::Span<Slot>> Supplier::Take(Material material,
                                                size_t most) {
  if (pool_ != nullptr) {
    const auto pooled = leases_[material].Take(*pool_, material, most);
    if (!pooled.empty()) {
      counts_[material].pooled += pooled.size();
      return pooled;
    }
  }
  auto made = Make(material, most);
  if (made.ok()) counts_[material].shortfall += made->size();
  return made;
}

absl::StatusOr<absl::Span<Slot>> Supplier::Make(Material material,
                                                size_t most) {
  const absl::Span<Slot> items = Blanks(most);
  const absl::StatusOr<Generation> generation = maker_.Make(material, items);
  if (!generation.ok()) return generation.status();
  return items;
}

absl::Span<Slot> Supplier::Blanks(size_t most) const {
  return SlotsIn(memory_).subspan(0, most);
}

}  // namespace siglane
