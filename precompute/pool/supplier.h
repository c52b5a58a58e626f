#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "crypto/secret/secret_memory.h"
#include "precompute/pool/maker.h"
#include "precompute/pool/material.h"
#include "precompute/pool/pool.h"

namespace siglane {

// Where one worker gets nonces and key pairs: from the pool, or else made in
// place. It takes no lock and never waits for a filler. What it hands out is
// the caller's until the next call, by which the caller must have wiped it.
class alignas(64) Supplier {
 public:
  // As in SigningStats, and readable from any thread.
  struct Counts {
    std::atomic<uint64_t> pooled = 0;
    std::atomic<uint64_t> shortfall = 0;
    std::atomic<uint64_t> faults = 0;
  };

  // `memory` holds the items that it makes itself. `pool` may be null.
  Supplier(Maker maker, SecretPages memory, Pool* pool)
      : maker_(std::move(maker)), memory_(std::move(memory)), pool_(pool) {}

  // From one to `most` random items, ready for use.
  absl::StatusOr<absl::Span<Slot>> Take(Material material, size_t most);
  // The same, but never from the pool.
  absl::StatusOr<absl::Span<Slot>> Make(Material material, size_t most);
  // From one to `most` spent items, for the caller to fill.
  absl::Span<Slot> Blanks(size_t most) const;

  Maker& maker() { return maker_; }
  Counts& counts(Material material) { return counts_[material]; }

 private:
  Maker maker_;
  const SecretPages memory_;
  Pool* const pool_;
  Pool::Lease leases_[kMaterialCount];
  Counts counts_[kMaterialCount];
};

}  // namespace siglane
