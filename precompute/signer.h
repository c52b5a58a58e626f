#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "crypto/backend.h"
#include "crypto/secret_memory.h"
#include "precompute/nonce_maker.h"
#include "precompute/nonce_pool.h"

namespace siglane {

enum class NonceMode {
  kPool,           // Random, and made ahead of time where possible.
  kDeterministic,  // RFC 6979.
  kHedged,         // RFC 6979, section 3.6, with fresh randomness.
};

// Signs on one thread at a time. It takes no lock and never waits for a filler.
class alignas(64) Signer {
 public:
  // `memory` holds the nonces that it makes itself. `pool` may be null.
  Signer(NonceMode mode, NonceMaker maker, SecretPages memory, NoncePool* pool)
      : mode_(mode),
        maker_(std::move(maker)),
        memory_(std::move(memory)),
        own_(AsNonces(memory_, memory_.bytes().size() / sizeof(Nonce))),
        pool_(pool) {}

  // One signature for each digest, or an error and none: UNAVAILABLE if the
  // random source fails, INTERNAL after repeated faults. `hash` made the
  // digests; RFC 6979 derives its nonces with it.
  absl::Status Sign(const PrivateKey& key, Hash hash,
                    absl::Span<const Digest> digests,
                    absl::Span<Signature> signatures);

  // As in SigningStats, and readable from any thread.
  uint64_t pooled() const { return pooled_; }
  uint64_t shortfall() const { return shortfall_; }
  uint64_t faults() const { return faults_; }

 private:
  // Signs some of the first digests, at least one. Returns how many.
  absl::StatusOr<size_t> SignSome(const PrivateKey& key, Hash hash,
                                  absl::Span<const Digest> digests,
                                  absl::Span<Signature> signatures);
  absl::Status SignAgain(const PrivateKey& key, Hash hash, const Digest& digest,
                         Signature& signature);
  // A nonce for each digest. `attempt` counts the earlier ones that failed.
  absl::Status MakeNonces(const PrivateKey& key, Hash hash,
                          absl::Span<const Digest> digests, int attempt,
                          absl::Span<Nonce> nonces);

  const NonceMode mode_;
  NonceMaker maker_;
  const SecretPages memory_;
  const absl::Span<Nonce> own_;
  NoncePool* const pool_;
  NoncePool::Lease lease_;
  std::atomic<uint64_t> pooled_ = 0;
  std::atomic<uint64_t> shortfall_ = 0;
  std::atomic<uint64_t> faults_ = 0;
};

}  // namespace siglane
