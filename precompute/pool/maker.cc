#include "precompute/pool/maker.h"

#include <utility>

#include "crypto/agreement.h"

namespace siglane {

Maker::Maker(const Backend& backend, const Materials& materials,
             CloneGuard& guard, const KeySecret& secret, SecretPages scratch)
    : backend_(backend),
      materials_(materials),
      guard_(guard),
      generator_(secret),
      scratch_(std::move(scratch)) {}

absl::StatusOr<Generation> Maker::Draw(const Material& material, Slots slots) {
  const std::optional<Generation> generation = guard_.Current();
  if (!generation) return CloneGuard::Unreadable();
  absl::Status status = generator_.Draw(material, *generation, slots);
  if (status.ok()) return *generation;
  WipeStack();
  return status;
}

absl::StatusOr<Generation> Maker::Make(const Material& material, Slots slots) {
  // These scalars serve as they are. A hedged nonce, which only calls Draw, is
  // bound to its digest and can do without the cost.
  generator_.ForgetSalt();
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
