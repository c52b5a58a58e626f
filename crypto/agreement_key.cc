#include "crypto/agreement_key.h"

#include <string_view>

#include "crypto/backend.h"
#include "crypto/backends/kernels.h"
#include "crypto/secret/secret_memory.h"
#include "crypto/x25519/kernels.h"

namespace siglane {
namespace {

// What precedes the key in a SubjectPublicKeyInfo (RFC 8410, section 4).
constexpr std::string_view kX25519SpkiHead(
    "\x30\x2a\x30\x05\x06\x03\x2b\x65\x6e\x03\x21\x00", 12);

// Not inlined, so that WipeStack reaches its temporaries.
[[gnu::noinline]] bool ReadX25519Secret(ByteView bytes, Int256& scalar) {
  scalar = Int256::FromLittleEndian(bytes.data());
  return Declassify(MaskIfZero(scalar)) == 0;
}

}  // namespace

size_t EncodeShare(Curve curve, const Int256& x, const Int256& y,
                   uint8_t (&share)[kMaxShareSize]) {
  if (curve == Curve::kX25519) {
    x.ToLittleEndian(share);
    return Int256::kBytes;
  }
  share[0] = 4;
  x.ToBigEndian(share + 1);
  y.ToBigEndian(share + 1 + Int256::kBytes);
  return kMaxShareSize;
}

std::optional<AgreementPublicKey> AgreementPublicKey::Parse(
    Curve curve, ByteView bytes, const Backend& backend) {
  if (curve == Curve::kP256) {
    const std::optional<PublicKey> key = PublicKey::Parse(bytes, backend);
    if (!key) return std::nullopt;
    return AgreementPublicKey(*key);
  }
  if (bytes.size() != Int256::kBytes &&
      AsChars(bytes).starts_with(kX25519SpkiHead)) {
    bytes.remove_prefix(kX25519SpkiHead.size());
  }
  if (bytes.size() != Int256::kBytes) return std::nullopt;
  return AgreementPublicKey(curve, Int256::FromLittleEndian(bytes.data()), {});
}

std::string AgreementPublicKey::Share() const {
  uint8_t share[kMaxShareSize];
  return std::string(AsChars({share, EncodeShare(curve_, x_, y_, share)}));
}

std::string AgreementPublicKey::Spki() const {
  if (curve_ == Curve::kX25519) return std::string(kX25519SpkiHead) + Share();
  return std::string(AsChars(PublicKey::Parse(AsBytes(Share()))->Spki()));
}

Ski AgreementPublicKey::ComputeSki() const { return SkiOf(AsBytes(Share())); }

absl::StatusOr<AgreementKey> AgreementKey::FromBytes(Curve curve,
                                                     ByteView secret,
                                                     const Backend& backend) {
  if (curve == Curve::kP256) {
    absl::StatusOr<PrivateKey> key = PrivateKey::FromBytes(secret, backend);
    if (!key.ok()) return key.status();
    return AgreementKey(*std::move(key));
  }
  if (secret.size() != Int256::kBytes) {
    return absl::InvalidArgumentError("an X25519 private key has 32 bytes");
  }
  absl::StatusOr<SecretScalar> scalar = NewSecretScalar();
  if (!scalar.ok()) return scalar.status();
  const bool usable = ReadX25519Secret(secret, **scalar);
  WipeStack();
  if (!usable) {
    return absl::InvalidArgumentError("the X25519 private key is all zeros");
  }

  alignas(ec::Arena::kAlignment) uint8_t scratch[4096];
  ec::PointJob<Int256> job = {.scalar = scalar->get()};
  Wipe(scratch, backend.KernelsFor(1).x25519->multiply_base(
                    {&job, 1}, ec::Arena(scratch)));
  WipeStack();
  const Int256 u = Declassify(job.x);
  if (u == Int256{})
    return absl::InternalError("a fault spoilt the public key");
  uint8_t share[Int256::kBytes];
  u.ToLittleEndian(share);
  return AgreementKey(*AgreementPublicKey::Parse(curve, share, backend),
                      *std::move(scalar));
}

absl::StatusOr<AgreementKey> AgreementKey::Generate(Curve curve,
                                                    const Backend& backend) {
  return FromRandomBytes<AgreementKey>(
      [&](ByteView bytes) { return FromBytes(curve, bytes, backend); });
}

}  // namespace siglane
