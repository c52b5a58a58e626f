#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "crypto/backend.h"

namespace siglane {

enum class NonceMode {
  kPool,           // Random, and made ahead of time where possible.
  kDeterministic,  // RFC 6979.
  kHedged,         // RFC 6979, section 3.6, with fresh randomness.
};

// Signs on one thread at a time. It takes no lock and never waits for a filler.
class Signer {
 public:
  // One signature for each digest, or an error and none: UNAVAILABLE if the
  // random source fails, INTERNAL after repeated faults. `hash` made the
  // digests; RFC 6979 derives its nonces with it.
  absl::Status Sign(const PrivateKey& key, Hash hash,
                    absl::Span<const Digest> digests,
                    absl::Span<Signature> signatures);
};

}  // namespace siglane
