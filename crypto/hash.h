// The SHA-2 family and SM3, and what a signature takes from a digest.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "crypto/bytes.h"
#include "crypto/curves/curve.h"

struct evp_md_ctx_st;

namespace siglane {

enum class Hash { kSha224, kSha256, kSha384, kSha512, kSm3 };

inline constexpr size_t kMaxDigestSize = 64;

constexpr size_t DigestSize(Hash hash) {
  constexpr size_t kSizes[] = {28, 32, 48, 64, 32};
  return kSizes[static_cast<int>(hash)];
}

// False where OpenSSL was built or configured without it.
bool HasSm3();

// A digest's leftmost bits, as many as the curve's n has, as a number. It may
// be 0, or n and above.
struct Digest {
  // Nothing if `bytes` is not exactly as long as `hash`'s output.
  static std::optional<Digest> FromBytes(const Curve& curve, Hash hash,
                                         ByteView bytes) {
    if (bytes.size() != DigestSize(hash)) return std::nullopt;
    return Leftmost(curve, bytes);
  }
  static Digest Leftmost(const Curve& curve, ByteView bytes) {
    bytes = bytes.subspan(0, curve.scalar_bytes());
    Digest digest = {Number::FromBigEndian(bytes)};
    if (8 * bytes.size() > curve.order_bits) {
      digest.value =
          ShiftRight(digest.value, 8 * bytes.size() - curve.order_bits);
    }
    return digest;
  }
  static Digest OfMessage(const Curve& curve, Hash hash, ByteView message);

  Number value;
};

// A public message, and where its digest goes.
struct HashJob {
  ByteView message;
  Digest* digest;
};

// Hashes a message in pieces. A copy carries on from the same place, and
// destruction wipes the state. That is in the object, except that OpenSSL keeps
// SM3's on its heap, so SM3 is for public messages only.
class Hasher {
 public:
  explicit Hasher(Hash hash);
  Hasher(const Hasher& other) { *this = other; }
  Hasher& operator=(const Hasher& other);
  ~Hasher();

  Hasher& Update(ByteView bytes);
  // Writes DigestSize(hash) bytes, and ends the object's use.
  void Finish(uint8_t* digest);

 private:
  Hash hash_;
  evp_md_ctx_st* sm3_ = nullptr;
  alignas(8) unsigned char state_[216];
};

}  // namespace siglane
