#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "crypto/backend.h"
#include "precompute/key_cache.h"
#include "precompute/signing_engine.h"
#include "precompute/verifier.h"
#include "server/cpus.h"
#include "server/key_store.h"
#include "server/metrics.h"
#include "server/options.h"

namespace siglane::server {

// The cryptography that all services share: the back end, the keys, and a
// signer and a verifier for each worker. Destroying it wipes every secret.
class Engine {
 public:
  static absl::StatusOr<std::unique_ptr<Engine>> Create(
      const Options& options, const Placement& placement);

  const Backend& backend() const { return *backend_; }
  const KeyStore& keys() const { return keys_; }
  size_t workers() const { return verifiers_.size(); }

  // Each for that worker's thread alone. There are signers only if there are
  // keys.
  Verifier& verifier(size_t worker) { return *verifiers_[worker]; }
  Signer& signer(size_t worker) { return signing_->signer(worker); }

  void Export(Metrics& metrics) const;

 private:
  Engine() = default;

  absl::Status StartSigning(const Options& options, const Placement& placement);

  const Backend* backend_ = nullptr;
  KeyStore keys_;
  std::unique_ptr<SigningEngine> signing_;
  std::unique_ptr<KeyCache> cache_;
  std::vector<std::unique_ptr<Verifier>> verifiers_;
};

}  // namespace siglane::server
