#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "crypto/backend.h"
#include "crypto/secret/secret_memory.h"
#include "precompute/guards/clone_guard.h"
#include "precompute/pool/material.h"
#include "precompute/pool/scalar_generator.h"

namespace siglane {

// What one thread, filler or worker, makes nonces and key pairs with.
class Maker {
 public:
  Maker(const Backend& backend, const Materials& materials, CloneGuard& guard,
        const KeySecret& secret, SecretPages scratch);

  // Starting the generator takes OpenSSL's global locks, which is better done
  // before a thread of idle priority could hold them.
  absl::Status StartGenerator() { return generator_.Start(); }

  // Both return the generation that they began in. After an error, all of
  // `slots` are spent. After Draw, which makes only the scalars, the caller
  // wipes the stack.
  absl::StatusOr<Generation> Draw(const Material& material, Slots slots);
  absl::StatusOr<Generation> Make(const Material& material, Slots slots);

  const Backend& backend() const { return backend_; }
  const Materials& materials() const { return materials_; }
  CloneGuard& guard() const { return guard_; }
  absl::Span<uint8_t> scratch() const { return scratch_.bytes(); }

 private:
  const Backend& backend_;
  const Materials& materials_;
  CloneGuard& guard_;
  ScalarGenerator generator_;
  SecretPages scratch_;
};

}  // namespace siglane
