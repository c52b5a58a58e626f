#include "precompute/signing_engine.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace siglane {
namespace {

// Enough for a block's inversions and its one random request to cost little.
constexpr size_t kBatchNonces = 256;
// Left unlocked for keys that are loaded later.
constexpr size_t kSparePages = 2;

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
    own_nonces = std::min(2 * kBatchNonces * sizeof(Nonce),
                          std::max(PageSize(), lockable / 4 / signers));
  }

  bool lock_scratch;
  size_t scratch;     // For each thread.
  size_t own_nonces;  // For each signer.
};

size_t DefaultPoolSize() {
  if (UnlockedSecretsAllowed()) return SigningOptions::kDefaultPoolSize;
  const size_t kept = kSparePages * PageSize();
  return std::min(SigningOptions::kDefaultPoolSize,
                  (std::max(LockableBytes(), kept) - kept) / sizeof(Nonce));
}

// Not inlined, so that WipeStack reaches its temporaries.
[[gnu::noinline]] void DeriveKeySecret(absl::Span<const PrivateKey* const> keys,
                                       uint8_t* secret) {
  Hasher hasher(Hash::kSha256);
  hasher.Update(AsBytes("siglane nonce generator"));
  for (const PrivateKey* key : keys) {
    hasher.Update({reinterpret_cast<const uint8_t*>(&key->ExposeSecret()),
                   sizeof(Int256)});
  }
  hasher.Finish(secret);
}

}  // namespace

absl::StatusOr<std::unique_ptr<SigningEngine>> SigningEngine::Create(
    const Backend& backend, const SigningOptions& options,
    absl::Span<const PrivateKey* const> keys) {
  if (options.signers == 0 ||
      options.pool_size.value_or(0) > SigningOptions::kMaxPoolSize) {
    return absl::InvalidArgumentError(absl::StrCat(
        "signing needs at least one signer, and a pool of at most ",
        SigningOptions::kMaxPoolSize, " nonces"));
  }
  std::unique_ptr<SigningEngine> engine(new SigningEngine);

  constexpr size_t kSecretSize = DigestSize(Hash::kSha256);
  absl::StatusOr<SecretPages> secret = SecretPages::Allocate(kSecretSize);
  if (!secret.ok()) return secret.status();
  engine->key_secret_ = *std::move(secret);
  DeriveKeySecret(keys, engine->key_secret_.bytes().data());
  WipeStack();

  const bool pooled =
      options.mode == NonceMode::kPool && options.pool_size != 0;
  const size_t fillers = pooled ? options.fillers : 0;
  const Budget budget(options.signers + fillers, options.signers);
  std::vector<NonceMaker> makers;
  engine->scratch_locked_ = true;
  for (size_t i = 0; i < options.signers + fillers; ++i) {
    auto generator =
        NonceGenerator::Create(engine->key_secret_.bytes().first(kSecretSize));
    if (!generator.ok()) return generator.status();
    auto scratch = SecretPages::Allocate(
        budget.scratch, budget.lock_scratch ? SecretPages::Lock::kRequired
                                            : SecretPages::Lock::kNever);
    if (!scratch.ok()) return scratch.status();
    engine->scratch_locked_ &= scratch->locked();
    makers.push_back({&backend, *std::move(generator), *std::move(scratch)});
  }

  std::vector<std::pair<NonceMaker, SecretPages>> for_signers;
  for (size_t i = 0; i < options.signers; ++i) {
    auto memory = SecretPages::Allocate(budget.own_nonces);
    if (!memory.ok()) return memory.status();
    for_signers.emplace_back(std::move(makers.back()), *std::move(memory));
    makers.pop_back();
  }

  const size_t size =
      fillers == 0 ? 0 : options.pool_size.value_or(DefaultPoolSize());
  if (size > 0) {
    // Each thread can hold a block, so a small pool needs small blocks.
    const size_t block_size = std::clamp<size_t>(
        size / (2 * (options.signers + fillers)), 1, kBatchNonces);
    const size_t blocks = size / block_size;
    auto memory = SecretPages::Allocate(blocks * block_size * sizeof(Nonce));
    if (!memory.ok()) return memory.status();
    engine->pool_ =
        std::make_unique<NoncePool>(*std::move(memory), blocks, block_size,
                                    std::move(makers), options.on_filler_start);
  }
  for (auto& [maker, memory] : for_signers) {
    engine->signers_.push_back(
        std::make_unique<Signer>(options.mode, std::move(maker),
                                 std::move(memory), engine->pool_.get()));
  }
  return engine;
}

SigningStats SigningEngine::stats() const {
  SigningStats stats;
  for (const auto& signer : signers_) {
    stats.pooled += signer->pooled();
    stats.shortfall += signer->shortfall();
    stats.faults += signer->faults();
  }
  if (pool_ != nullptr) {
    stats.pool_capacity = pool_->capacity();
    // Both counts move while they are read.
    stats.pool_depth =
        std::min<uint64_t>(pool_->made() - stats.pooled, stats.pool_capacity);
  }
  return stats;
}

}  // namespace siglane
