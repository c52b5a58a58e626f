#include "server/engine.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <cerrno>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "crypto/secret_memory.h"
#include "server/log.h"

namespace siglane::server {
namespace {

// The limit alone would not stop a dump that is piped to a handler.
absl::Status ForbidCoreDumps() {
  const rlimit none{};
  if (setrlimit(RLIMIT_CORE, &none) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0) {
    return absl::InternalError("cannot turn off core dumps: " +
                               std::generic_category().message(errno));
  }
  return absl::OkStatus();
}

void LogNonces(NonceMode mode, const SigningStats& stats) {
  if (mode != NonceMode::kPool) {
    LogInfo(mode == NonceMode::kHedged ? "nonces: hedged"
                                       : "nonces: deterministic");
    return;
  }
  LogInfo(absl::StrCat("nonces: pool of ", stats.pool_capacity));
  LogWarning(
      "a restored VM snapshot or checkpoint of this process would repeat "
      "pooled nonces, which reveals the private keys; where that can happen, "
      "use --nonces hedged");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> Engine::Create(
    const Options& options, const Placement& placement) {
  std::unique_ptr<Engine> engine(new Engine);
  const absl::StatusOr<const Backend*> backend =
      Backend::Select(options.backend);
  if (!backend.ok()) return backend.status();
  engine->backend_ = *backend;
  LogInfo(absl::StrCat("back end: ", std::string((*backend)->name())));

  if (options.keys.empty()) {
    LogInfo("no --keys: verifying only");
  } else if (absl::Status status = engine->StartSigning(options, placement);
             !status.ok()) {
    return status;
  }

  auto cache = KeyCache::Create(**backend, options.key_cache_mib << 20);
  if (!cache.ok()) return cache.status();
  engine->cache_ = *std::move(cache);
  for (size_t i = 0; i < placement.workers; ++i) {
    engine->verifiers_.push_back(std::make_unique<Verifier>(*engine->cache_));
  }
  return engine;
}

absl::Status Engine::StartSigning(const Options& options,
                                  const Placement& placement) {
  if (absl::Status status = ForbidCoreDumps(); !status.ok()) return status;
  if (options.allow_unlocked_memory) {
    AllowUnlockedSecrets();
    LogWarning(
        "--allow-unlocked-memory: keys and nonces that cannot be locked may "
        "be written to swap");
  }
  const absl::StatusOr<KeyBindings> bindings =
      ParseKeyBindings(options.bind_key, options.allow_raw_signing);
  if (!bindings.ok()) return bindings.status();
  auto store = KeyStore::Load(options.keys, options.passphrase_file, *backend_,
                              *bindings);
  if (!store.ok()) return store.status();
  keys_ = *std::move(store);

  std::vector<const PrivateKey*> keys;
  for (const auto& [id, stored] : keys_.keys()) {
    keys.push_back(&stored->key);
    LogInfo(absl::StrCat(
        "key ", Quoted(id), ", SKI ",
        absl::BytesToHexString(std::string(AsChars(stored->ski))),
        stored->binding.asns.empty() ? "" : ", " + stored->binding.Describe()));
  }
  auto signing = SigningEngine::Create(
      *backend_,
      {.mode = options.nonces,
       .signers = placement.workers,
       .fillers = placement.workers,
       .pool_size = options.nonce_pool_size,
       .on_filler_start =
           [placement](size_t filler) { placement.Enter("filler", filler); }},
      keys);
  if (!signing.ok()) return signing.status();
  signing_ = *std::move(signing);
  LogNonces(options.nonces, signing_->stats());
  if (!signing_->scratch_locked()) {
    LogWarning(
        "the memory lock limit leaves no room for scratch memory, which holds "
        "secrets while a batch is signed; raise it with ulimit -l");
  }
  return absl::OkStatus();
}

void Engine::Export(Metrics& metrics) const {
  metrics.AddGauge("siglane_backend_info", "The arithmetic back end in use.",
                   [] { return 1; },
                   {{"backend", std::string(backend_->name())}});
  metrics.AddGauge("siglane_workers", "Worker threads.",
                   [this] { return workers(); });
  metrics.AddGauge("siglane_signing_keys", "Private keys loaded.",
                   [this] { return keys_.keys().size(); });

  const auto pool = [this](auto member) {
    return [this, member] { return signing_ ? signing_->stats().*member : 0; };
  };
  metrics.AddGauge("siglane_nonce_pool_capacity", "Nonces that the pool holds.",
                   pool(&SigningStats::pool_capacity));
  metrics.AddGauge("siglane_nonce_pool_depth", "Nonces ready in the pool.",
                   pool(&SigningStats::pool_depth));
  metrics.AddCounter("siglane_nonce_pool_taken_total",
                     "Nonces taken from the pool.",
                     pool(&SigningStats::pooled));
  metrics.AddCounter("siglane_nonce_pool_shortfall_total",
                     "Nonces made during a call because the pool was empty.",
                     pool(&SigningStats::shortfall));
  metrics.AddCounter("siglane_nonce_faults_total",
                     "Nonces that failed a check and were replaced.",
                     pool(&SigningStats::faults));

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
