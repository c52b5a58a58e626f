#include "crypto/keys/private_key.h"

#include <openssl/rand.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "crypto/backend.h"
#include "crypto/secret/secret_memory.h"

namespace siglane {
namespace {

// Not inlined, so that WipeStack reaches its temporaries.
[[gnu::noinline]] bool ReadScalar(const Curve& curve, ByteView bytes,
                                  uint64_t* scalar) {
  curve.Read(bytes.data()).ToWords({scalar, curve.words()});
  return Declassify(curve.IsScalar(scalar));
}

}  // namespace

absl::StatusOr<PrivateKey> PrivateKey::FromBytes(const Curve& curve,
                                                 ByteView scalar,
                                                 const Backend& backend) {
  if (scalar.size() != curve.bytes()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a private key for ", curve.name, " has ", curve.bytes(), " bytes"));
  }
  ASSIGN_OR_RETURN(SecretScalar secret, NewSecretScalar(curve.words()));
  const bool in_range = ReadScalar(curve, scalar, secret.get());
  WipeStack();
  if (!in_range) {
    return absl::InvalidArgumentError(
        curve.signs()
            ? "a private key whose scalar is 0 or at least the group order n"
            : "a private key that is all zeros");
  }
  std::optional<PublicKey> public_key =
      backend.MultiplyGenerator(curve, secret.get());
  if (!public_key) return absl::InternalError("a fault spoilt the public key");
  return PrivateKey(std::move(secret), *std::move(public_key));
}

absl::StatusOr<PrivateKey> PrivateKey::Generate(const Curve& curve,
                                                const Backend& backend) {
  // Hardly a draw is out of range, so a run of them means a broken source.
  uint8_t bytes[sizeof(Number)];
  for (int attempt = 0; attempt < 4; ++attempt) {
    if (RAND_priv_bytes(bytes, static_cast<int>(curve.bytes())) != 1) break;
    bytes[0] &= 0xff >> (8 * curve.bytes() - curve.bits);
    absl::StatusOr<PrivateKey> key =
        FromBytes(curve, {bytes, curve.bytes()}, backend);
    Wipe(bytes, sizeof(bytes));
    if (!absl::IsInvalidArgument(key.status())) return key;
  }
  return absl::UnavailableError("the random source has failed");
}

}  // namespace siglane
