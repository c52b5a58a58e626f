#pragma once

#include "absl/types/span.h"
#include "crypto/backend.h"
#include "precompute/key_cache.h"

namespace siglane {

// Verifies through the cache, on one thread at a time.
class Verifier {
 public:
  explicit Verifier(KeyCache& cache);

  // Any number of items. Those that share a key are cheapest if they point to
  // the same PublicKey object.
  void VerifyVartime(absl::Span<const VerifyItem> items,
                     absl::Span<bool> valid);
};

}  // namespace siglane
