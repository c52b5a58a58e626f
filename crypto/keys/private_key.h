#pragma once

#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "crypto/bytes.h"
#include "crypto/keys/public_key.h"
#include "crypto/secret/secret_scalar.h"

namespace siglane {

class Backend;

// Its scalar lies in locked memory.
class PrivateKey {
 public:
  // `scalar` is as Curve::ReadScalar takes it, and the caller wipes it.
  // INVALID_ARGUMENT if it has another size, fails Curve::IsScalar, or on SM2
  // is n - 1;
  // RESOURCE_EXHAUSTED if it cannot be locked.
  static absl::StatusOr<PrivateKey> FromBytes(const Curve& curve,
                                              ByteView scalar,
                                              const Backend& backend);
  static absl::StatusOr<PrivateKey> Generate(const Curve& curve,
                                             const Backend& backend);

  const Curve& curve() const { return public_key_.curve(); }
  const PublicKey& public_key() const { return public_key_; }

  // Every reader of the scalar calls this, so that they can be searched for.
  // The scalar is zero in a forked child. X25519's is not yet clamped.
  absl::Span<const uint64_t> ExposeSecret() const {
    return {scalar_.get(), curve().words()};
  }

 private:
  PrivateKey(SecretScalar scalar, PublicKey public_key)
      : scalar_(std::move(scalar)), public_key_(std::move(public_key)) {}

  SecretScalar scalar_;
  PublicKey public_key_;
};

}  // namespace siglane
