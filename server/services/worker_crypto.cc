#include "server/services/worker_crypto.h"

#include <string>

#include "base/status_macros.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

std::vector<const PrivateKey*> SigningKeysOf(const KeyStore& store) {
  std::vector<const PrivateKey*> keys;
  for (const auto& [id, stored] : store.keys()) {
    if (!stored->for_agreement()) keys.push_back(&stored->signing_key());
  }
  return keys;
}

const char* NonceModeName(NonceMode mode) {
  if (mode == NonceMode::kPool) return "pool";
  return mode == NonceMode::kHedged ? "hedged" : "deterministic";
}

void LogNonces(const SigningEngine& signing, size_t pool_capacity) {
  const NonceChoice& choice = signing.choice();
  if (choice.mode != NonceMode::kPool) {
    LogInfo("nonces: ", NonceModeName(choice.mode));
    return;
  }
  LogInfo("nonces: pool of ", pool_capacity);
  bool guarded = true;
  for (const GuardStatus& guard : signing.guards()) {
    LogInfo("nonce guard ", std::string(guard.name),
            guard.active ? ": active, " : ": not active, ", guard.detail);
    guarded &= guard.active;
  }
  // Auto takes the pool only where a missing guard has nothing to notice.
  if (guarded || !choice.reason.empty()) return;
  LogWarning(
      "not every guard is active: a restored snapshot or a clone of a virtual "
      "machine could repeat pooled nonces and ephemeral keys, which reveals "
      "private keys; where that can happen, use --nonces hedged, or auto");
}

// The four metrics whose names begin with `pool`, which holds `things`.
void ExportPool(Metrics& metrics, const std::string& pool,
                const std::string& things,
                const std::function<SigningStats()>& stats,
                const Metrics::Labels& labels = {}) {
  metrics.AddGauge(
      pool + "_capacity", things + " that the pool holds.",
      [stats] { return stats().pool_capacity; }, labels);
  metrics.AddGauge(
      pool + "_depth", things + " ready in the pool.",
      [stats] { return stats().pool_depth; }, labels);
  metrics.AddCounter(
      pool + "_taken_total", things + " taken from the pool.",
      [stats] { return stats().pooled; }, labels);
  metrics.AddCounter(
      pool + "_shortfall_total",
      things + " made during a call because the pool was empty.",
      [stats] { return stats().shortfall; }, labels);
}

}  // namespace

absl::StatusOr<std::unique_ptr<WorkerCrypto>> WorkerCrypto::Create(
    const Options& options, const Placement& placement, const Backend& backend,
    const KeyStore& keys) {
  std::unique_ptr<WorkerCrypto> crypto(new WorkerCrypto(options, backend));
  const SigningOptions signing{
      .mode = options.nonces,
      .signers = placement.workers,
      .fillers = placement.workers,
      .pool_size = options.nonce_pool_size,
      .on_filler_start =
          [placement](size_t filler) { placement.Enter("filler", filler); },
      .on_demand = options.keys.empty()};
  ASSIGN_OR_RETURN(
      crypto->signing_,
      SigningEngine::Create(backend, signing, SigningKeysOf(keys)));
  if (!options.nonces) {
    const NonceChoice& choice = crypto->signing_->choice();
    LogInfo("--nonces auto chose ", NonceModeName(choice.mode), ": ",
            choice.reason);
  }
  if (options.keys.empty()) {
    LogInfo("no --keys: verifying and ephemeral key agreement only");
  } else {
    crypto->LogSecrets();
  }

  ASSIGN_OR_RETURN(crypto->cache_,
                   KeyCache::Create(backend, options.key_cache_mib << 20));
  for (size_t i = 0; i < placement.workers; ++i) {
    crypto->verifiers_.push_back(std::make_unique<Verifier>(*crypto->cache_));
  }
  return crypto;
}

SigningStats WorkerCrypto::AllNonces() const {
  SigningStats all;
  for (const Curve* curve : curves_.all()) {
    if (!curve->signs()) continue;
    const SigningStats one = signing_->stats(*curve);
    all.pool_capacity += one.pool_capacity;
    all.pool_depth += one.pool_depth;
    all.pooled += one.pooled;
    all.shortfall += one.shortfall;
    all.faults += one.faults;
  }
  return all;
}

// Once there are any.
void WorkerCrypto::LogSecrets() {
  std::call_once(secrets_logged_, [this] {
    LogNonces(*signing_, AllNonces().pool_capacity);
    if (signing_->scratch_locked()) return;
    LogWarning(
        "the memory lock limit leaves no room for scratch memory, which holds "
        "secrets while a batch is computed; raise it with ulimit -l");
  });
}

absl::StatusOr<Agreer*> WorkerCrypto::agreer(size_t worker) {
  absl::StatusOr<Agreer*> agreer = signing_->agreer(worker);
  if (agreer.ok()) LogSecrets();
  // To a client, RESOURCE_EXHAUSTED would mean that a smaller batch can pass.
  if (absl::IsResourceExhausted(agreer.status())) {
    return absl::FailedPreconditionError(agreer.status().message());
  }
  return agreer;
}

void WorkerCrypto::MixKeys(const KeyStore& keys) {
  signing_->MixKeys(SigningKeysOf(keys));
}

void WorkerCrypto::ExportSecrets(Metrics& metrics) const {
  ExportPool(metrics, "siglane_nonce_pool", "Nonces",
             [this] { return AllNonces(); });
  metrics.AddCounter(
      "siglane_nonce_faults_total",
      "Nonces and key agreements that failed a check and were made again.",
      [this] {
        uint64_t faults = AllNonces().faults;
        for (const Curve* curve : curves_.all()) {
          if (curve->agrees())
            faults += signing_->ephemeral_stats(*curve).faults;
        }
        return faults;
      });

  for (const Curve* curve : curves_.all()) {
    const Metrics::Labels labels = {{"curve", curve->label}};
    if (curve->signs()) {
      ExportPool(
          metrics, "siglane_curve_nonce_pool", "A curve's nonces",
          [this, curve] { return signing_->stats(*curve); }, labels);
    }
    if (curve->agrees()) {
      ExportPool(
          metrics, "siglane_ephemeral_pool", "Ephemeral keys",
          [this, curve] { return signing_->ephemeral_stats(*curve); }, labels);
    }
  }

  for (size_t i = 0; i < signing_->guards().size(); ++i) {
    const Metrics::Labels labels = {
        {"guard", std::string(signing_->guards()[i].name)}};
    metrics.AddGauge(
        "siglane_nonce_guard_active",
        "1 if this way of copying the process would be noticed.",
        [this, i] { return signing_->guards()[i].active; }, labels);
    metrics.AddCounter(
        "siglane_nonce_guard_trips_total",
        "Times that a guard had the pooled secrets discarded.",
        [this, i] { return signing_->guards()[i].trips; }, labels);
  }
}

void WorkerCrypto::Export(Metrics& metrics) const {
  metrics.AddGauge("siglane_backend_info", "The arithmetic back end in use.",
                   [] { return 1; },
                   {{"backend", std::string(backend_->name())}});
  metrics.AddGauge("siglane_workers", "Worker threads.",
                   [this] { return workers(); });
  ExportSecrets(metrics);

  const auto cache = [this](auto member) {
    return [this, member] { return cache_->stats().*member; };
  };
  metrics.AddGauge("siglane_key_cache_capacity_bytes",
                   "The budget for public key tables.",
                   cache(&KeyCacheStats::capacity_bytes));
  metrics.AddGauge("siglane_key_cache_bytes", "Memory in public key tables.",
                   cache(&KeyCacheStats::bytes));
  metrics.AddGauge("siglane_key_cache_keys", "Public keys that have a table.",
                   cache(&KeyCacheStats::keys));
  metrics.AddCounter("siglane_key_cache_hits_total",
                     "Signatures verified with a table.",
                     cache(&KeyCacheStats::hits));
  metrics.AddCounter("siglane_key_cache_misses_total",
                     "Signatures verified without a table.",
                     cache(&KeyCacheStats::misses));
  metrics.AddCounter("siglane_key_cache_builds_total", "Tables built.",
                     cache(&KeyCacheStats::builds));
  metrics.AddCounter("siglane_key_cache_evictions_total", "Tables evicted.",
                     cache(&KeyCacheStats::evictions));
}

}  // namespace siglane::server
