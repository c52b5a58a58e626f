#include "precompute/pool/maker.h"

namespace siglane {

absl::Status Maker::StartGenerators() {
  absl::Status status;
  for (ScalarGenerator& generator : generators_) {
    status.Update(generator.Start());
  }
  return status;
}

absl::StatusOr<Generation> Maker::Draw(Material material,
                                       absl::Span<Slot> slots) {
  const std::optional<Generation> generation = guard_.Current();
  if (!generation) return CloneGuard::Unreadable();
  absl::Status status = generators_[material].Draw(*generation, slots);
  if (status.ok()) return *generation;
  WipeStack();
  return status;
}

absl::StatusOr<Generation> Maker::Make(Material material,
                                       absl::Span<Slot> slots) {
  // These scalars serve as they are. A hedged nonce, which only calls Draw, is
  // bound to its digest and can do without the cost.
  generators_[material].ForgetSalt();
  absl::StatusOr<Generation> generation = Draw(material, slots);
  if (generation.ok()) RecipeOf(material).complete(backend_, slots, scratch());
  return generation;
}

}  // namespace siglane
