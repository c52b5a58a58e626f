#include "crypto/sm2.h"

#include <cstdlib>

namespace siglane {

Sm2Prefix::Sm2Prefix(const PublicKey& key, ByteView id) {
  if (key.curve() != kSm2 || id.size() > kMaxSm2IdBytes) std::abort();
  const uint8_t bits[] = {static_cast<uint8_t>(id.size() >> 5),
                          static_cast<uint8_t>(id.size() << 3)};
  Hasher hasher(Hash::kSm3);
  hasher.Update(bits).Update(id);
  Number a;
  SubBorrow(kSm2.p, {{3}}, a);
  for (const Number& part : {a, kSm2.b, kSm2.gx, kSm2.gy, key.x(), key.y()}) {
    uint8_t bytes[kSm2.bytes()];
    kSm2.Write(part, bytes);
    hasher.Update(bytes);
  }
  hasher.Finish(z_.data());
}

Digest Sm2Prefix::DigestOf(ByteView message) const {
  uint8_t digest[DigestSize(Hash::kSm3)];
  Hasher(Hash::kSm3).Update(z_).Update(message).Finish(digest);
  return Digest::Leftmost(kSm2, digest);
}

}  // namespace siglane
