// OpenSSL's ECDSA, SM2 and ECDH, as the oracle. Byte strings are std::string,
// as in Protobuf.

#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>

#include "crypto/keys/public_key.h"

namespace siglane::test {

class OpenSslKey {
 public:
  // A fresh P-256 key.
  OpenSslKey();
  // Any curve, generic ones too.
  static OpenSslKey On(const Curve& curve);
  // For key agreement only.
  static OpenSslKey NewX25519();
  // Verifies only.
  static OpenSslKey FromSpki(std::string_view spki);

  std::string PrivatePem() const;  // PKCS#8.
  std::string Scalar() const;      // Big-endian, as long as the order.
  std::string Spki() const;
  PublicKey public_key() const;

  // Signatures are DER. `digest` may have any length.
  std::string SignDigest(std::string_view digest) const;
  bool VerifyDigest(std::string_view digest, std::string_view signature) const;

  // SM2 on a whole message.
  std::string SignAs(std::string_view id, std::string_view message) const;
  bool VerifyAs(std::string_view id, std::string_view message,
                std::string_view signature) const;

  // The raw secret.
  std::string Derive(const OpenSslKey& peer) const;

  EVP_PKEY* get() const { return key_.get(); }

 private:
  explicit OpenSslKey(EVP_PKEY* key);

  std::shared_ptr<EVP_PKEY> key_;
};

// `name` is OpenSSL's, such as "SHA256".
std::string OpenSslHash(const char* name, std::string_view message);

}  // namespace siglane::test
