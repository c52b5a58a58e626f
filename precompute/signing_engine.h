// Everything that signing needs besides a key: nonces, their pool and fillers,
// and each thread's secret memory, sized together to fit the lock limit.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "crypto/backend.h"
#include "precompute/signer.h"

namespace siglane {

struct SigningOptions {
  NonceMode mode = NonceMode::kPool;
  // How many threads will sign.
  size_t signers = 1;
  // Background threads, for NonceMode::kPool. With none there is no pool, and
  // every nonce is made in place.
  size_t fillers = 1;
  // In nonces, up to kMaxPoolSize; rounded down to whole blocks. By default
  // kDefaultPoolSize, or as many as can be locked.
  std::optional<size_t> pool_size;
  // Runs first on each filler's thread, to pin or name it.
  std::function<void(size_t filler)> on_filler_start;

  static constexpr size_t kDefaultPoolSize = size_t{1} << 16;
  static constexpr size_t kMaxPoolSize = size_t{1} << 24;
};

struct SigningStats {
  size_t pool_capacity = 0;
  size_t pool_depth = 0;
  uint64_t pooled = 0;     // Nonces taken from the pool.
  uint64_t shortfall = 0;  // Nonces made in place because it was empty.
  uint64_t faults = 0;     // Nonces that failed a check and were replaced.
};

// Destruction stops the fillers and wipes every nonce; no signer may be in use.
class SigningEngine {
 public:
  // Starts the fillers. A secret derived from `keys` is mixed into the random
  // nonces; any key can sign. RESOURCE_EXHAUSTED if memory cannot be locked.
  static absl::StatusOr<std::unique_ptr<SigningEngine>> Create(
      const Backend& backend, const SigningOptions& options,
      absl::Span<const PrivateKey* const> keys = {});

  // index < options.signers.
  Signer& signer(size_t index) { return *signers_[index]; }

  // From any thread.
  SigningStats stats() const;

  // False if the lock limit left no room for the kernels' scratch memory, which
  // holds secrets only while a batch is computed.
  bool scratch_locked() const { return scratch_locked_; }

 private:
  SigningEngine() = default;

  SecretPages key_secret_;
  std::unique_ptr<NoncePool> pool_;
  std::vector<std::unique_ptr<Signer>> signers_;
  bool scratch_locked_ = false;
};

}  // namespace siglane
