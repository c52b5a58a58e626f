#pragma once

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "crypto/backend.h"

namespace siglane {

class Supplier;

enum class NonceMode {
  kPool,           // Random, and made ahead of time where possible.
  kDeterministic,  // RFC 6979.
  kHedged,         // RFC 6979, section 3.6, with fresh randomness.
};

// Signs on one thread at a time. It takes no lock and never waits for a filler.
class Signer {
 public:
  Signer(NonceMode mode, Supplier& supplier)
      : mode_(mode), supplier_(supplier) {}

  // One signature for each digest, or an error and none: UNAVAILABLE if the
  // random source or a guard fails, INTERNAL after repeated faults. `hash` made
  // the digests; RFC 6979 derives its nonces with it.
  absl::Status Sign(const PrivateKey& key, Hash hash,
                    absl::Span<const Digest> digests,
                    absl::Span<Signature> signatures);

  const Backend& backend() const;

 private:
  // Signs some of the first digests, at least one. Returns how many.
  absl::StatusOr<size_t> SignSome(const PrivateKey& key, Hash hash,
                                  absl::Span<const Digest> digests,
                                  absl::Span<Signature> signatures);
  absl::Status SignAgain(const PrivateKey& key, Hash hash, const Digest& digest,
                         Signature& signature);
  // Nonces for some of the first digests, at least one. `attempt` counts the
  // earlier ones that failed.
  absl::StatusOr<Slots> NoncesFor(const PrivateKey& key, Hash hash,
                                  absl::Span<const Digest> digests,
                                  int attempt);

  const NonceMode mode_;
  Supplier& supplier_;
};

}  // namespace siglane
