#include "crypto/keys/private_key.h"

#include <utility>

#include "crypto/backend.h"
#include "crypto/curves/p256.h"
#include "crypto/secret/secret_memory.h"

namespace siglane {
namespace {

// Not inlined, so that WipeStack reaches its temporaries.
[[gnu::noinline]] bool ReadScalar(ByteView bytes, Int256& scalar) {
  scalar = Int256::FromBigEndian(bytes.data());
  return Declassify(MaskIfInRange(scalar, p256::Order::kValue)) != 0;
}

}  // namespace

absl::StatusOr<PrivateKey> PrivateKey::FromBytes(ByteView scalar,
                                                 const Backend& backend) {
  if (scalar.size() != Int256::kBytes) {
    return absl::InvalidArgumentError("a private scalar has 32 bytes");
  }
  absl::StatusOr<SecretScalar> slot = NewSecretScalar();
  if (!slot.ok()) return slot.status();
  SecretScalar secret = *std::move(slot);
  const bool in_range = ReadScalar(scalar, *secret);
  WipeStack();
  if (!in_range) {
    return absl::InvalidArgumentError(
        "the private scalar is 0 or not below the group order");
  }
  const std::optional<PublicKey> public_key =
      backend.MultiplyGenerator(*secret);
  if (!public_key) return absl::InternalError("a fault spoilt the public key");
  return PrivateKey(std::move(secret), *public_key);
}

absl::StatusOr<PrivateKey> PrivateKey::Generate(const Backend& backend) {
  return FromRandomBytes<PrivateKey>(
      [&](ByteView bytes) { return FromBytes(bytes, backend); });
}

}  // namespace siglane
