#pragma once

#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "crypto/bytes.h"
#include "crypto/field/integer.h"
#include "crypto/keys/public_key.h"
#include "crypto/secret/secret_scalar.h"

namespace siglane {

class Backend;

// A P-256 signing key. The scalar lies in locked memory, 32 bytes a key.
class PrivateKey {
 public:
  // `scalar` is 32 big-endian bytes, which the caller wipes. INVALID_ARGUMENT
  // if it is 0 or at least n; RESOURCE_EXHAUSTED if it cannot be locked.
  static absl::StatusOr<PrivateKey> FromBytes(ByteView scalar,
                                              const Backend& backend);
  static absl::StatusOr<PrivateKey> Generate(const Backend& backend);

  const PublicKey& public_key() const { return public_key_; }

  // Every reader of the scalar calls this, so that they can be searched for.
  // The scalar is zero in a forked child.
  const Int256& ExposeSecret() const { return *scalar_; }

  // For a key that will serve key agreement instead.
  SecretScalar TakeSecret() && { return std::move(scalar_); }

 private:
  PrivateKey(SecretScalar scalar, const PublicKey& public_key)
      : scalar_(std::move(scalar)), public_key_(public_key) {}

  SecretScalar scalar_;
  PublicKey public_key_;
};

}  // namespace siglane
