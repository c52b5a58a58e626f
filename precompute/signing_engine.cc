#include "precompute/signing_engine.h"

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "precompute/pool/key_secret.h"
#include "precompute/pool/pool.h"
#include "precompute/pool/supplier.h"

namespace siglane {
namespace {

// Enough for a block's inversions and its one random request to cost little.
constexpr size_t kBatchNonces = 256;
constexpr size_t kSlotBytes = Slots::BytesEach(kDefaultCurve);

// What can be locked, spread over the things that want it. The scratch memory
// gets at most half, and the signers' own nonces a quarter.
struct Budget {
  Budget(size_t threads, size_t signers) {
    const size_t lockable =
        UnlockedSecretsAllowed() ? SIZE_MAX : LockableBytes();
    const size_t share = lockable / 2 / threads / PageSize() * PageSize();
    lock_scratch = share >= Backend::kMinNonceScratch;
    scratch = lock_scratch ? std::min(share, Backend::kMaxNonceScratch)
                           : Backend::kMaxNonceScratch;
    own_nonces = std::min(2 * kBatchNonces * kSlotBytes,
                          std::max(PageSize(), lockable / 4 / signers));
  }

  bool lock_scratch;
  size_t scratch;     // For each thread.
  size_t own_nonces;  // For each signer.
};

// It leaves room to load all the keys again, and to read their files.
size_t DefaultPoolSize(absl::Span<const PrivateKey* const> keys) {
  if (UnlockedSecretsAllowed()) return SigningOptions::kDefaultPoolSize;
  size_t key_bytes = 0;
  for (const PrivateKey* key : keys) key_bytes += 8 * key->curve().words();
  const size_t lockable = LockableBytes();
  const size_t kept = 2 * PageSize() + RoundToPages(key_bytes) +
                      std::min(size_t{64} << 10, lockable / 8);
  return std::min(SigningOptions::kDefaultPoolSize,
                  (std::max(lockable, kept) - kept) / kSlotBytes);
}

}  // namespace

struct SigningEngine::Parts {
  struct Worker {
    Worker(NonceMode mode, Maker maker, SecretPages memory, Pool* pool)
        : supplier(std::move(maker), std::move(memory), pool),
          signer(mode, supplier),
          agreer(supplier) {}

    Supplier supplier;
    Signer signer;
    Agreer agreer;
  };

  explicit Parts(SecretPages secret) : key_secret(std::move(secret)) {}

  KeySecret key_secret;
  std::unique_ptr<Pool> pool;
  std::deque<Worker> workers;
  bool scratch_locked = true;
};

SigningEngine::SigningEngine(const Backend& backend, SigningOptions options,
                             std::unique_ptr<CloneGuard> guard)
    : backend_(backend),

      options_(std::move(options)),
      guard_(std::move(guard)),
      choice_(options_.mode ? NonceChoice{*options_.mode, ""}
                            : ChooseNonces(options_.platform, *guard_)) {}

SigningEngine::~SigningEngine() = default;

absl::StatusOr<std::unique_ptr<SigningEngine>> SigningEngine::Create(
    const Backend& backend, const SigningOptions& options,
    absl::Span<const PrivateKey* const> keys) {
  if (options.signers == 0 ||
      options.pool_size.value_or(0) > SigningOptions::kMaxPoolSize) {
    return absl::InvalidArgumentError(absl::StrCat(
        "signing needs at least one signer, and a pool of at most ",
        SigningOptions::kMaxPoolSize, " nonces"));
  }
  ASSIGN_OR_RETURN(auto guard, CloneGuard::Create(options.platform));
  std::unique_ptr<SigningEngine> engine(
      new SigningEngine(backend, options, std::move(guard)));
  if (options.on_demand) return engine;
  RETURN_IF_ERROR(engine->Start(keys));
  if (keys.empty()) engine->WantNonces(kDefaultCurve);
  for (const PrivateKey* key : keys) engine->WantNonces(key->curve());
  return engine;
}

void SigningEngine::WantNonces(const Curve& curve) {
  if (parts_->pool == nullptr || !curve.signs()) return;
  parts_->pool->Want(materials_.Of(curve, Material::kNonces));
}

absl::Status SigningEngine::Start(absl::Span<const PrivateKey* const> keys) {
  const std::lock_guard lock(starting_);
  if (started_) return absl::OkStatus();
  ASSIGN_OR_RETURN(SecretPages secret,
                   SecretPages::Allocate(sizeof(KeySecret::Value)));
  auto parts = std::make_unique<Parts>(std::move(secret));
  parts->key_secret.Mix(keys);

  const size_t workers = options_.signers;
  const size_t fillers =
      choice_.mode == NonceMode::kPool && options_.pool_size != 0
          ? options_.fillers
          : 0;
  const Budget budget(workers + fillers, workers);
  std::vector<Maker> makers;
  for (size_t i = 0; i < workers + fillers; ++i) {
    ASSIGN_OR_RETURN(
        auto scratch,
        SecretPages::Allocate(budget.scratch, budget.lock_scratch
                                                  ? SecretPages::Lock::kRequired
                                                  : SecretPages::Lock::kNever));
    parts->scratch_locked &= scratch.locked();
    makers.emplace_back(backend_, materials_, *guard_, parts->key_secret,
                        std::move(scratch));
    if (choice_.mode == NonceMode::kDeterministic) continue;
    RETURN_IF_ERROR(makers.back().StartGenerator());
  }

  std::vector<std::pair<Maker, SecretPages>> for_workers;
  for (size_t i = 0; i < workers; ++i) {
    ASSIGN_OR_RETURN(auto memory, SecretPages::Allocate(budget.own_nonces));
    for_workers.emplace_back(std::move(makers.back()), std::move(memory));
    makers.pop_back();
  }

  const size_t size =
      fillers == 0 ? 0 : options_.pool_size.value_or(DefaultPoolSize(keys));
  if (size > 0) {
    // Each thread can hold a block, so a small pool needs small blocks.
    const size_t block_size =
        std::clamp<size_t>(size / (2 * (workers + fillers)), 1, kBatchNonces);
    const size_t blocks = size / block_size;
    ASSIGN_OR_RETURN(auto memory,
                     SecretPages::Allocate(blocks * block_size * kSlotBytes));
    parts->pool = std::make_unique<Pool>(
        std::move(memory), blocks, block_size * kSlotBytes, std::move(makers),
        options_.on_filler_start);
  }
  for (auto& [maker, memory] : for_workers) {
    parts->workers.emplace_back(choice_.mode, std::move(maker),
                                std::move(memory), parts->pool.get());
  }
  parts_ = std::move(parts);
  started_ = true;
  return absl::OkStatus();
}

Signer& SigningEngine::signer(size_t worker) {
  return parts_->workers[worker].signer;
}

absl::StatusOr<Agreer*> SigningEngine::agreer(size_t worker) {
  if (!started_) {
    RETURN_IF_ERROR(Start({}));
  }
  return &parts_->workers[worker].agreer;
}

void SigningEngine::MixKeys(absl::Span<const PrivateKey* const> keys) {
  if (!started_) return;
  parts_->key_secret.Mix(keys);
  for (const PrivateKey* key : keys) WantNonces(key->curve());
}

bool SigningEngine::scratch_locked() const {
  return !started_ || parts_->scratch_locked;
}

SigningStats SigningEngine::StatsOf(const Material& material) const {
  SigningStats stats;
  if (!started_) return stats;
  for (Parts::Worker& worker : parts_->workers) {
    const Supplier::Counts& counts = worker.supplier.counts(material);
    stats.pooled += counts.pooled;
    stats.shortfall += counts.shortfall;
    stats.faults += counts.faults;
  }
  if (const Pool* pool = parts_->pool.get()) {
    stats.pool_capacity = pool->capacity(material);
    // Both counts move while they are read.
    stats.pool_depth = std::min<uint64_t>(
        pool->supplied(material) - stats.pooled, stats.pool_capacity);
  }
  return stats;
}

}  // namespace siglane
