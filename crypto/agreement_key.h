// Keys for Diffie-Hellman on P-256 and X25519.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "crypto/bytes.h"
#include "crypto/field/integer.h"
#include "crypto/keys/private_key.h"
#include "crypto/keys/public_key.h"
#include "crypto/secret/secret_scalar.h"

namespace siglane {

class Backend;

enum class Curve : uint8_t { kP256, kX25519 };

// A point of P-256 other than infinity, or any 32 bytes for X25519.
class AgreementPublicKey {
 public:
  explicit AgreementPublicKey(const PublicKey& key)
      : AgreementPublicKey(Curve::kP256, key.x(), key.y()) {}

  // Reads a DER SubjectPublicKeyInfo of that curve, or a bare key.
  static std::optional<AgreementPublicKey> Parse(Curve curve, ByteView bytes,
                                                 const Backend& backend);

  Curve curve() const { return curve_; }
  std::string Share() const;  // Bare, as in a TLS 1.3 key share.
  std::string Spki() const;
  Ski ComputeSki() const;  // SHA-1 of the share.

  // For X25519, x is the 32 bytes as they came and y is zero.
  const Int256& x() const { return x_; }
  const Int256& y() const { return y_; }

  bool operator==(const AgreementPublicKey&) const = default;

 private:
  AgreementPublicKey(Curve curve, const Int256& x, const Int256& y)
      : curve_(curve), x_(x), y_(y) {}

  Curve curve_;
  Int256 x_;
  Int256 y_;
};

inline constexpr size_t kMaxShareSize = 65;

// Writes the bare form of a public key, and returns its size.
size_t EncodeShare(Curve curve, const Int256& x, const Int256& y,
                   uint8_t (&share)[kMaxShareSize]);

// A stored key. It is a type of its own, so that it cannot sign.
class AgreementKey {
 public:
  explicit AgreementKey(PrivateKey&& key)
      : public_key_(key.public_key()), scalar_(std::move(key).TakeSecret()) {}

  // `secret` is 32 bytes, which the caller wipes: big-endian for P-256, and as
  // in RFC 7748 for X25519. INVALID_ARGUMENT if it is all zeros, or for P-256
  // at least n; RESOURCE_EXHAUSTED if it cannot be locked.
  static absl::StatusOr<AgreementKey> FromBytes(Curve curve, ByteView secret,
                                                const Backend& backend);
  static absl::StatusOr<AgreementKey> Generate(Curve curve,
                                               const Backend& backend);

  Curve curve() const { return public_key_.curve(); }
  const AgreementPublicKey& public_key() const { return public_key_; }

  // As for PrivateKey. X25519's is little-endian, and not yet clamped.
  const Int256& ExposeSecret() const { return *scalar_; }

 private:
  AgreementKey(const AgreementPublicKey& public_key, SecretScalar scalar)
      : public_key_(public_key), scalar_(std::move(scalar)) {}

  AgreementPublicKey public_key_;
  SecretScalar scalar_;
};

}  // namespace siglane
