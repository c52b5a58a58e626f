// OpenSSL as the yardstick, and as a second opinion on our signatures.

#pragma once

#include <memory>

#include "crypto/bytes.h"
#include "loadtest/measure/race.h"

namespace siglane::loadtest {

// `spki` and `signature` are DER.
bool OpenSslAccepts(ByteView spki, ByteView digest, ByteView signature);

// SHA-256 digests and DER signatures through ECDSA_sign and ECDSA_verify, which
// the EVP calls only wrap, with the keys parsed beforehand.
std::unique_ptr<Contender> OpenSslSigning();
std::unique_ptr<Contender> OpenSslVerifying();

}  // namespace siglane::loadtest
