#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "crypto/backend.h"
#include "precompute/signing_engine.h"
#include "precompute/tables/key_cache.h"
#include "precompute/tables/verifier.h"
#include "server/config/options.h"
#include "server/keys/key_store.h"
#include "server/monitoring/metrics.h"
#include "server/process/cpus.h"
#include "server/services/offered_curves.h"

namespace siglane::server {

// The cryptography that all services share: the back end, and a signer, an
// agreer and a verifier for each worker. Destroying it wipes every nonce.
class WorkerCrypto {
 public:
  // Keeps nothing of `keys` but a secret derived from them.
  static absl::StatusOr<std::unique_ptr<WorkerCrypto>> Create(
      const Options& options, const Placement& placement,
      const Backend& backend, const KeyStore& keys);

  const Backend& backend() const { return *backend_; }
  const OfferedCurves& curves() const { return curves_; }
  size_t workers() const { return verifiers_.size(); }

  // Each for that worker's thread alone. There are signers only if there are
  // keys.
  Verifier& verifier(size_t worker) { return *verifiers_[worker]; }
  Signer& signer(size_t worker) { return signing_->signer(worker); }
  // Without keys, the first call locks memory, which may fail.
  absl::StatusOr<Agreer*> agreer(size_t worker);

  // Lets the keys of a reload feed the nonces too. For any thread.
  void MixKeys(const KeyStore& keys);

  void Export(Metrics& metrics) const;

 private:
  WorkerCrypto(const Options& options, const Backend& backend)
      : backend_(&backend), curves_(options, backend) {}

  SigningStats AllNonces() const;
  void LogSecrets();
  void ExportSecrets(Metrics& metrics) const;

  const Backend* const backend_;
  const OfferedCurves curves_;
  std::once_flag secrets_logged_;
  std::unique_ptr<SigningEngine> signing_;
  std::unique_ptr<KeyCache> cache_;
  std::vector<std::unique_ptr<Verifier>> verifiers_;
};

}  // namespace siglane::server
