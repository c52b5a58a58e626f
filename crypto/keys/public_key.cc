// As in hash.cc: SHA1() would look the algorithm up on every call.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "crypto/keys/public_key.h"

#include <openssl/sha.h>

#include <algorithm>

#include "crypto/backend.h"
#include "crypto/backends/kernels.h"
#include "crypto/curves/p256.h"

namespace siglane {
namespace {

constexpr size_t kPointSize = 65;
constexpr size_t kCompressedSize = 33;

// What precedes a point of this size in a SubjectPublicKeyInfo.
constexpr std::array<uint8_t, 26> SpkiHead(size_t point_size) {
  const auto length = [&](size_t more) {
    return static_cast<uint8_t>(point_size + more);
  };
  // clang-format off
  return {0x30, length(24), 0x30, 0x13,
          0x06, 0x07, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x02, 0x01,        // ecPublicKey
          0x06, 0x08, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07,  // prime256v1
          0x03, length(1), 0x00};
  // clang-format on
}

}  // namespace

std::optional<PublicKey> PublicKey::Parse(ByteView bytes) {
  return Parse(bytes, Backend("portable", p256::kPortableKernels,
                              p256::kPortableKernels));
}

std::optional<PublicKey> PublicKey::Parse(ByteView bytes,
                                          const Backend& backend) {
  constexpr size_t kHeadSize = SpkiHead(0).size();
  if (bytes.size() == kHeadSize + kPointSize ||
      bytes.size() == kHeadSize + kCompressedSize) {
    if (AsChars(bytes.first(kHeadSize)) !=
        AsChars(SpkiHead(bytes.size() - kHeadSize))) {
      return std::nullopt;
    }
    bytes.remove_prefix(kHeadSize);
  }
  const bool compressed =
      bytes.size() == kCompressedSize && (bytes[0] | 1) == 3;
  if (!compressed && (bytes.size() != kPointSize || bytes[0] != 4)) {
    return std::nullopt;
  }

  constexpr const Int256& kPrime = p256::Prime::kValue;
  const p256::Kernels& kernels = backend.KernelsFor(1);
  p256::Coordinates point = {.x = Int256::FromBigEndian(&bytes[1])};
  if (MaskIfLess(point.x, kPrime) == 0) return std::nullopt;
  if (compressed) {
    point.y = kernels.solve_for_y(point.x);
    if (((point.y.word[0] ^ bytes[0]) & 1) != 0)
      SubBorrow(kPrime, point.y, point.y);
  } else {
    point.y = Int256::FromBigEndian(&bytes[33]);
  }
  if (MaskIfLess(point.y, kPrime) == 0 || !kernels.is_on_curve_vartime(point)) {
    return std::nullopt;
  }
  return PublicKey(point.x, point.y);
}

std::array<uint8_t, 65> PublicKey::Point() const {
  std::array<uint8_t, kPointSize> point = {4};
  x_.ToBigEndian(&point[1]);
  y_.ToBigEndian(&point[33]);
  return point;
}

std::array<uint8_t, 91> PublicKey::Spki() const {
  std::array<uint8_t, 91> spki;
  std::ranges::copy(Point(),
                    std::ranges::copy(SpkiHead(kPointSize), spki.begin()).out);
  return spki;
}

Ski PublicKey::ComputeSki() const { return SkiOf(Point()); }

Ski SkiOf(ByteView point) {
  Ski ski;
  SHA_CTX state;
  SHA1_Init(&state);
  SHA1_Update(&state, point.data(), point.size());
  SHA1_Final(ski.data(), &state);
  return ski;
}

}  // namespace siglane
