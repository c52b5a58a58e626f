// The SHA-2 family, and what ECDSA takes from a digest.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "crypto/bytes.h"
#include "crypto/curves/curve.h"

namespace siglane {

enum class Hash { kSha224, kSha256, kSha384, kSha512 };

inline constexpr size_t kMaxDigestSize = 64;

constexpr size_t DigestSize(Hash hash) {
  constexpr size_t kSizes[] = {28, 32, 48, 64};
  return kSizes[static_cast<int>(hash)];
}

// A digest's leftmost bits, as many as the curve has, as a number. It may be 0,
// or n and above.
struct Digest {
  // Nothing if `bytes` is not exactly as long as `hash`'s output.
  static std::optional<Digest> FromBytes(const Curve& curve, Hash hash,
                                         ByteView bytes) {
    if (bytes.size() != DigestSize(hash)) return std::nullopt;
    return Leftmost(curve, bytes);
  }
  static Digest Leftmost(const Curve& curve, ByteView bytes) {
    bytes = bytes.subspan(0, curve.bytes());
    Digest digest = {Number::FromBigEndian(bytes)};
    if (8 * bytes.size() > curve.bits) {
      digest.value = ShiftRight(digest.value, 8 * bytes.size() - curve.bits);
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

// Hashes a message in pieces. The whole state is in the object, so a copy
// carries on from the same place, and destruction wipes it.
class Hasher {
 public:
  explicit Hasher(Hash hash);
  Hasher(const Hasher&) = default;
  Hasher& operator=(const Hasher&) = default;
  ~Hasher();

  Hasher& Update(ByteView bytes);
  // Writes DigestSize(hash) bytes, and ends the object's use.
  void Finish(uint8_t* digest);

 private:
  Hash hash_;
  alignas(8) unsigned char state_[216];
};

}  // namespace siglane
