#include "cli/items/hashing.h"

#include "base/errors.h"
#include "crypto/sm2.h"

namespace siglane::cli {

absl::StatusOr<Hashing> Hashing::For(const Client::Key& key,
                                     const Format& format) {
  const bool sm2 = key.curve == SIGLANE_SM2;
  Hashing hashing = {format.hash.value_or(sm2 ? Hash::kSm3 : Hash::kSha256)};
  if (hashing.hash == Hash::kSm3 && !HasSm3()) {
    return Invalid("this machine's OpenSSL has no SM3");
  }
  if (!sm2) {
    if (!format.sm2_id) return hashing;
    return Invalid("an SM2 identity is given, but the key is not on SM2");
  }
  if (hashing.hash != Hash::kSm3) {
    return Invalid("the key is on SM2, whose only hash is sm3");
  }
  if (format.low_s) return Invalid("the key is on SM2, which has no low s");
  const std::string id = format.sm2_id.value_or(std::string(kDefaultSm2Id));
  if (id.size() > kMaxSm2IdBytes) {
    return Invalid("an SM2 identity has at most ", kMaxSm2IdBytes, " bytes");
  }
  const auto point = PublicKey::Parse(kSm2, AsBytes(key.public_key));
  if (!point) return Invalid("the server's SM2 key is malformed");
  hashing.prefix = AsChars(Sm2Prefix(*point, AsBytes(id)).bytes());
  return hashing;
}

Hasher Hashing::Start() const {
  Hasher hasher(hash);
  hasher.Update(AsBytes(prefix));
  return hasher;
}

std::string Hashing::Finish(Hasher& hasher) const {
  uint8_t digest[kMaxDigestSize];
  hasher.Finish(digest);
  return std::string(AsChars({digest, DigestSize(hash)}));
}

}  // namespace siglane::cli
