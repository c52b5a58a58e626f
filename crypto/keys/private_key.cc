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
  const Number value = curve.ReadScalar(bytes.data());
  value.ToWords({scalar, curve.words()});
  // SM2 divides by 1 + d.
  Number next;
  AddCarry(value, {{1}}, next);
  const uint64_t fits = curve.sm2 ? MaskIfLess(next, curve.n) : 1;
  return Declassify(fits & static_cast<uint64_t>(curve.IsScalar(scalar))) != 0;
}

}  // namespace

absl::StatusOr<PrivateKey> PrivateKey::FromBytes(const Curve& curve,
                                                 ByteView scalar,
                                                 const Backend& backend) {
  if (scalar.size() != curve.scalar_bytes()) {
    return absl::InvalidArgumentError(
        absl::StrCat("a private key for ", curve.name, " has ",
                     curve.scalar_bytes(), " bytes"));
  }
  ASSIGN_OR_RETURN(SecretScalar secret, NewSecretScalar(curve.words()));
  const bool in_range = ReadScalar(curve, scalar, secret.get());
  WipeStack();
  if (!in_range) {
    return absl::InvalidArgumentError(
        curve.signs() ? absl::StrCat("a private key whose scalar is 0 or at "
                                     "least the group order n",
                                     curve.sm2 ? " less 1" : "")
                      : "a private key that is all zeros");
  }
  std::optional<PublicKey> public_key =
      backend.MultiplyGenerator(curve, secret.get());
  if (!public_key) return absl::InternalError("a fault spoilt the public key");
  return PrivateKey(std::move(secret), *std::move(public_key));
}

absl::StatusOr<PrivateKey> PrivateKey::Generate(const Curve& curve,
                                                const Backend& backend) {
  // At worst half of all draws are out of range, so a run of this many means a
  // broken source.
  uint8_t bytes[sizeof(Number)];
  for (int attempt = 0; attempt < 128; ++attempt) {
    const size_t size = curve.scalar_bytes();
    if (RAND_priv_bytes(bytes, static_cast<int>(size)) != 1) break;
    bytes[0] &= 0xff >> (8 * size - curve.order_bits);
    absl::StatusOr<PrivateKey> key = FromBytes(curve, {bytes, size}, backend);
    Wipe(bytes, sizeof(bytes));
    if (!absl::IsInvalidArgument(key.status())) return key;
  }
  return absl::UnavailableError("the random source has failed");
}

}  // namespace siglane
