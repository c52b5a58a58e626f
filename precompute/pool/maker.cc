#include "precompute/pool/maker.h"

#include <utility>

#include "crypto/agreement.h"

namespace siglane {

Maker::Maker(const Backend& backend, const Materials& materials,
             CloneGuard& guard, const KeySecret& secret, SecretPages scratch)
    : backend_(backend),
      materials_(materials),
      guard_(guard),
      scratch_(std::move(scratch)) {
  for (const Material& material : materials) {
    generators_.emplace_back(material, secret);
  }
}

absl::Status Maker::StartGenerators() {
  absl::Status status;
  for (ScalarGenerator& generator : generators_) {
    status.Update(generator.Start());
  }
  return status;
}

absl::StatusOr<Generation> Maker::Draw(const Material& material, Slots slots) {
  const std::optional<Generation> generation = guard_.Current();
  if (!generation) return CloneGuard::Unreadable();
  absl::Status status = generators_[material.index].Draw(*generation, slots);
  if (status.ok()) return *generation;
  WipeStack();
  return status;
}

absl::StatusOr<Generation> Maker::Make(const Material& material, Slots slots) {
  // These scalars serve as they are. A hedged nonce, which only calls Draw, is
  // bound to its digest and can do without the cost.
  generators_[material.index].ForgetSalt();
  absl::StatusOr<Generation> generation = Draw(material, slots);
  if (!generation.ok()) return generation;
  if (material.kind == Material::kNonces) {
    backend_.CompleteNonces(slots, scratch());
  } else {
    CompleteKeyPairs(backend_, slots, scratch());
  }
  return generation;
}

}  // namespace siglane
