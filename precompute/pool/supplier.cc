#include "precompute/pool/supplier.h"

#include <utility>

#include "base/status_macros.h"

namespace siglane {

Supplier::Supplier(Maker maker, SecretPages memory, Pool* pool)
    : Maker(std::move(maker)),
      memory_(std::move(memory)),
      pool_(pool),
      leases_(materials().begin(), materials().end()),
      counts_(materials().size()) {}

absl::StatusOr<Slots> Supplier::Take(const Material& material, size_t most,
                                     bool replacing) {
  if (pool_ != nullptr && !replacing) {
    const Slots pooled = leases_[material.index].Take(*pool_, most);
    counts(material).pooled += pooled.size();
    if (!pooled.empty()) return pooled;
  }
  const Slots made = Blanks(material.curve, most);
  RETURN_IF_ERROR(Make(material, made).status());
  if (!replacing) counts(material).shortfall += made.size();
  return made;
}

}  // namespace siglane
