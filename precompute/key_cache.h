#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "crypto/backend.h"

namespace siglane {

struct KeyCacheStats {
  size_t capacity_bytes = 0;
  size_t bytes = 0;
  size_t keys = 0;
  uint64_t hits = 0;    // Items verified with a table.
  uint64_t misses = 0;  // Items verified without.
  uint64_t builds = 0;
  uint64_t evictions = 0;
};

// Tables for the public keys that are used most, shared by all verifiers.
class KeyCache {
 public:
  // `capacity_bytes` may be 0. Memory is touched only as tables are built.
  static absl::StatusOr<std::unique_ptr<KeyCache>> Create(
      const Backend& backend, size_t capacity_bytes);

  // From any thread.
  KeyCacheStats stats() const;
};

}  // namespace siglane
