// What a key file holds, whatever its format.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "crypto/key_file/secret_bytes.h"
#include "crypto/keys/public_key.h"

namespace siglane::key_file {

// One key, certificate or other object. An unusable one is an error only if it
// is the one asked for: an RSA certificate may lie beside a P-256 key.
struct Entry {
  // kBare is 32 bytes that could be anything, and so also an X25519 public key.
  enum class Kind { kPrivate, kPublic, kCertificate, kBare, kOther };

  // "a private key", and so on.
  std::string Noun() const;
  // Marks it unusable. `what` follows the noun: "that is cut short".
  Entry Refuse(std::string_view what) &&;

  // Each takes the curve's own encoding, and notes a problem if it is bad.
  void SetScalar(std::string_view bytes);
  void AddPoint(std::string_view bytes);

  Kind kind = Kind::kOther;
  const Curve* curve = &kDefaultCurve;
  // If not empty, what the file holds instead of a usable key.
  std::string problem;
  // The ECParameters that it states, even if they are of no known curve.
  std::string parameters;
  // The key; for a private key, the public halves that the file states.
  std::vector<PublicKey> points;
  SecretBytes scalar;  // A bare number lies here, as it may be one.
  // EncryptedPrivateKeyInfo, or with `dek_info` the body of a legacy PEM block.
  SecretBytes ciphertext;
  std::string dek_info;
  // One of a JWK set or of a list of the server's keys, and what that says of
  // it.
  bool in_set = false;
  bool for_verifying = true;
};

inline constexpr char kHalvesDiffer[] =
    "a private key whose public half does not match it";

inline absl::Status Holds(const std::string& what) {
  return absl::InvalidArgumentError("holds " + what);
}

// Never empty: what cannot be recognised is an entry of Kind::kOther. A bare
// point is on `stated`, if that is given and the point has its size.
std::vector<Entry> ReadEntries(std::string_view content,
                               const Curve* stated = nullptr);

// The one private key, or else the one public key, or else the first
// certificate, as a chain begins with its subject. A set's unusable public keys
// count only if it has no other.
absl::StatusOr<Entry> ChooseEntry(std::vector<Entry> entries);

// The public keys of a set that can verify. Empty if there are none, or if the
// file has a private key.
std::vector<PublicKey> VerifiersInSet(const std::vector<Entry>& entries);

// A point or DER, in hex or in base64 with no PEM lines around it.
std::vector<Entry> ReadBareKey(std::string_view squeezed,
                               const Curve* stated = nullptr);

// The readers of each format. They give nothing for another format.
std::vector<Entry> ReadDer(std::string_view der);
std::vector<Entry> ReadPem(std::string_view text);
std::vector<Entry> ReadJwk(SecretBytes text);

}  // namespace siglane::key_file
