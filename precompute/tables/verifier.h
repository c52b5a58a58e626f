#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "crypto/backend.h"
#include "precompute/tables/key_cache.h"

namespace siglane {

// Verifies through the cache, on one thread at a time.
class Verifier {
 public:
  explicit Verifier(KeyCache& cache) : cache_(cache) {}

  // Any number of items. Those that share a key are cheapest if they point to
  // the same PublicKey object.
  void VerifyVartime(absl::Span<const VerifyItem> items,
                     absl::Span<bool> valid);

  const Backend& backend() const { return cache_.backend(); }

 private:
  void VerifySliceVartime(absl::Span<const VerifyItem> items,
                          absl::Span<bool> valid);

  KeyCache& cache_;
  VerifyWorkspace workspace_;
  // Kept between calls only for their capacity, which is one slice's.
  absl::flat_hash_map<const PublicKey*, uint32_t> use_of_key_;
  std::vector<KeyCache::Use> uses_;
  std::vector<uint32_t> use_of_item_;
  std::vector<const KeyTable*> tables_;
};

}  // namespace siglane
