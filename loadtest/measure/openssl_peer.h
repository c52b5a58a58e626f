// OpenSSL as the yardstick, and as a second opinion on our signatures.

#pragma once

#include <memory>

#include "crypto/bytes.h"
#include "crypto/curves/served.h"
#include "loadtest/measure/race.h"

namespace siglane::loadtest {

// It has no generic curve of a dense polynomial, and may be built without some.
bool OpenSslHas(const Curve& curve);

// `spki` and `signature` are DER.
bool OpenSslAccepts(ByteView spki, ByteView digest, ByteView signature);

// SHA-256 digests and DER signatures through ECDSA_sign and ECDSA_verify, which
// the EVP calls only wrap, with the keys parsed beforehand. SM2 has only
// the EVP calls.
std::unique_ptr<Contender> OpenSslSigning(const Curve& curve = kDefaultCurve);
std::unique_ptr<Contender> OpenSslVerifying(const Curve& curve = kDefaultCurve);

}  // namespace siglane::loadtest
