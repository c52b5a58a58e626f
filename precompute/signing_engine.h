// Everything that signing and key agreement need besides a stored key: nonces
// and ephemeral keys, their pool, fillers and guards, and each thread's secret
// memory, sized together to fit the lock limit.

#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "crypto/backend.h"
#include "precompute/agreer.h"
#include "precompute/guards/clone_guard.h"
#include "precompute/nonce_choice.h"
#include "precompute/pool/material.h"
#include "precompute/signer.h"

namespace siglane {

struct SigningOptions {
  // Nothing leaves it to ChooseNonces.
  std::optional<NonceMode> mode = NonceMode::kPool;
  // How many threads will sign or agree on keys.
  size_t signers = 1;
  // Background threads, for NonceMode::kPool. With none there is no pool, and
  // everything is made in place.
  size_t fillers = 1;
  // In items of the default curve, up to kMaxPoolSize; rounded down to whole
  // blocks. By default kDefaultPoolSize, or as many as can be locked.
  std::optional<size_t> pool_size;
  // Runs first on each filler's thread, to pin or name it.
  std::function<void(size_t filler)> on_filler_start;
  // For a server without keys: there are no signers, and no memory is locked
  // and no thread started until an agreer is asked for.
  bool on_demand = false;
  Platform platform;

  static constexpr size_t kDefaultPoolSize = size_t{1} << 16;
  static constexpr size_t kMaxPoolSize = size_t{1} << 24;
};

// Of one curve's nonces, or its ephemeral keys.
struct SigningStats {
  size_t pool_capacity = 0;
  size_t pool_depth = 0;
  uint64_t pooled = 0;     // Taken from the pool.
  uint64_t shortfall = 0;  // Made in place because it was empty.
  uint64_t faults = 0;     // Failed a check, and were replaced.
};

// Destruction stops the fillers and wipes every secret; no worker may be busy.
class SigningEngine {
 public:
  // As after MixKeys(keys); without keys, the fillers start on the default
  // curve's nonces. Other materials join at their first use. Generic curves are
  // defined before this. RESOURCE_EXHAUSTED if memory cannot be locked.
  static absl::StatusOr<std::unique_ptr<SigningEngine>> Create(
      const Backend& backend, const SigningOptions& options,
      absl::Span<const PrivateKey* const> keys = {});
  ~SigningEngine();

  // worker < options.signers. A worker's signer and agreer share its memory,
  // and so one thread.
  Signer& signer(size_t worker);
  // Fails as Create does, and only with options.on_demand.
  absl::StatusOr<Agreer*> agreer(size_t worker);

  // The rest may be called from any thread.

  // Mixes a secret derived from `keys` into the random nonces from now on, and
  // gives their curves a share of the pool. Any key can sign without it, and no
  // pointer is kept.
  void MixKeys(absl::Span<const PrivateKey* const> keys);

  const NonceChoice& choice() const { return choice_; }
  SigningStats stats(const Curve& curve = kDefaultCurve) const {
    return StatsOf(materials_.Of(curve, Material::kNonces));
  }
  SigningStats ephemeral_stats(const Curve& curve) const {
    return StatsOf(materials_.Of(curve, Material::kKeyPairs));
  }
  std::array<GuardStatus, 3> guards() const { return guard_->Report(); }

  // False if the lock limit left no room for the kernels' scratch memory, which
  // holds secrets only while a batch is computed.
  bool scratch_locked() const;

 private:
  struct Parts;

  SigningEngine(const Backend& backend, SigningOptions options,
                std::unique_ptr<CloneGuard> guard);

  absl::Status Start(absl::Span<const PrivateKey* const> keys);
  void WantNonces(const Curve& curve);
  SigningStats StatsOf(const Material& material) const;

  const Backend& backend_;
  const Materials materials_;
  const SigningOptions options_;
  const std::unique_ptr<CloneGuard> guard_;
  const NonceChoice choice_;
  std::mutex starting_;
  std::unique_ptr<Parts> parts_;
  std::atomic<bool> started_ = false;  // Once it is set, parts_ is constant.
};

}  // namespace siglane
