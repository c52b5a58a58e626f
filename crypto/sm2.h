// What SM2 hashes before a message (GB/T 32918.2, section 5.5).

#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "crypto/hash.h"
#include "crypto/keys/public_key.h"

namespace siglane {

inline constexpr std::string_view kDefaultSm2Id = "1234567812345678";
// Its length in bits has to fit in two bytes, and OpenSSL stops one short.
inline constexpr size_t kMaxSm2IdBytes = 8190;

// Z, the hash of the signer's identity, the curve and the signer's key.
class Sm2Prefix {
 public:
  // `id` has at most kMaxSm2IdBytes.
  Sm2Prefix(const PublicKey& key, ByteView id);

  ByteView bytes() const { return z_; }
  // SM3(Z | message).
  Digest DigestOf(ByteView message) const;

 private:
  std::array<uint8_t, DigestSize(Hash::kSm3)> z_;
};

}  // namespace siglane
