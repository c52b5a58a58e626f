#pragma once

#include "crypto/backend.h"
#include "crypto/bytes.h"
#include "crypto/hash.h"
#include "crypto/keys/private_key.h"

namespace siglane {

// Sets k as in RFC 6979, section 3.2, with `extra` as section 3.6's additional
// data. The first `skip` candidates in range are passed over, as the RFC asks
// for those that gave r = 0 or s = 0. The caller wipes the stack.
void DeriveNonce(Hash hash, const PrivateKey& key, const Digest& digest,
                 ByteView extra, int skip, absl::Span<uint64_t> k);

// The same for the scalar of each slot. If `hedged`, that first holds the
// additional data. SHA-256 stands in for SM3.
void DeriveNonces(const Backend& backend, Hash hash, const PrivateKey& key,
                  absl::Span<const Digest> digests, bool hedged, int skip,
                  Slots nonces);

}  // namespace siglane
