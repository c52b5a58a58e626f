#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "crypto/secret/secret_memory.h"
#include "precompute/pool/maker.h"
#include "precompute/pool/material.h"
#include "precompute/pool/pool.h"

namespace siglane {

// Where one worker gets nonces and key pairs: from the pool, or else made in
// place. It takes no lock and never waits for a filler. What it hands out is
// the caller's until the next call, by which the caller must have wiped it.
class alignas(64) Supplier : public Maker {
 public:
  // As in SigningStats, and readable from any thread.
  struct alignas(64) Counts {
    std::atomic<uint64_t> pooled = 0;
    std::atomic<uint64_t> shortfall = 0;
    std::atomic<uint64_t> faults = 0;
  };

  // `memory` holds the items that it makes itself. `pool` may be null.
  Supplier(Maker maker, SecretPages memory, Pool* pool);

  // From one to `most` random items, ready for use. Those that are to replace
  // ones that failed never come from the pool.
  absl::StatusOr<Slots> Take(const Material& material, size_t most,
                             bool replacing);
  // From one to `most` spent items, for the caller to fill.
  Slots Blanks(const Curve& curve, size_t most) const {
    return Slots(curve, memory_.bytes()).Take(most);
  }

  Counts& counts(const Material& material) { return counts_[material.index]; }

 private:
  const SecretPages memory_;
  Pool* const pool_;
  std::vector<Pool::Lease> leases_;
  std::vector<Counts> counts_;
};

}  // namespace siglane
