#include "cli/keys/jwks.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "crypto/hash.h"
#include "crypto/keys/public_key.h"

namespace siglane::cli {
namespace {

struct JwkCurve {
  uint32_t number;
  const Curve* curve;
  const char* signing_algorithm;
};

constexpr JwkCurve kJwkCurves[] = {{SIGLANE_P256, &kP256, "ES256"},
                                   {SIGLANE_P384, &kP384, "ES384"},
                                   {SIGLANE_P521, &kP521, "ES512"},
                                   {SIGLANE_X25519, &kX25519, ""}};

std::string Base64Url(ByteView bytes) {
  return absl::WebSafeBase64Escape(std::string(AsChars(bytes)));
}

// The members that a thumbprint covers, in the order and form that it needs.
std::string RequiredMembers(const PublicKey& key) {
  const Curve& curve = key.curve();
  const Bytes point = key.Point();
  if (!curve.signs()) {
    return absl::StrFormat(R"("crv":"%s","kty":"OKP","x":"%s")", curve.name,
                           Base64Url(point));
  }
  return absl::StrFormat(R"("crv":"%s","kty":"EC","x":"%s","y":"%s")",
                         curve.name,
                         Base64Url(ByteView(point).subspan(1, curve.bytes())),
                         Base64Url(ByteView(point).last(curve.bytes())));
}

}  // namespace

std::optional<Jwk> AsJwk(const Client::Key& key) {
  const auto* const known =
      std::ranges::find(kJwkCurves, key.curve, &JwkCurve::number);
  if (known == std::end(kJwkCurves)) return std::nullopt;
  const auto parsed = PublicKey::Parse(*known->curve, AsBytes(key.public_key));
  if (!parsed) return std::nullopt;

  const std::string required = RequiredMembers(*parsed);
  uint8_t thumbprint[DigestSize(Hash::kSha256)];
  Hasher(Hash::kSha256)
      .Update(AsBytes("{" + required + "}"))
      .Finish(thumbprint);
  const bool signs = key.purpose == SIGLANE_FOR_SIGNING;
  const std::string kid = Base64Url(thumbprint);
  return Jwk{kid, absl::StrFormat(R"({"kid":"%s","use":"%s","alg":"%s",%s})",
                                  kid, signs ? "sig" : "enc",
                                  signs ? known->signing_algorithm : "ECDH-ES",
                                  required)};
}

}  // namespace siglane::cli
