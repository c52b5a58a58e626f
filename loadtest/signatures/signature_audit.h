// Checks the signatures that a server returned, once the timing is over.

#pragma once

#include "absl/types/span.h"
#include "crypto/keys/public_key.h"
#include "loadtest/driver/workload.h"
#include "loadtest/measure/corpus.h"

namespace siglane::loadtest {

struct ReturnedSignature {
  Sha256Digest digest;
  DerSignature signature;
};

// Verifies all with our core and an even sample with OpenSSL, and fails any two
// that sign different digests with one nonce.
void AuditSignatures(const PublicKey& key,
                     absl::Span<const ReturnedSignature> signatures,
                     Checks& checks);

}  // namespace siglane::loadtest
