// As in hash.cc: SHA1() would look the algorithm up on every call.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "crypto/public_key.h"

#include <openssl/sha.h>

#include <algorithm>

#include "crypto/ec/group.h"
#include "crypto/p256/constants.h"
#include "crypto/p256/words_portable.h"

namespace siglane {
namespace {

// Keys are parsed before any back end sees them, so this uses the portable one.
using Curve = p256::Curve<p256::PortableResidue>;
using F = Curve::Field;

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

F SquareTimes(F a, int times) {
  for (int i = 0; i < times; ++i) a = Square(a);
  return a;
}

// A root of a, if it has one: as p = 3 mod 4, that is a to the power
// (p + 1)/4 = (((2^32 - 1) 2^32 + 1) 2^96 + 1) 2^94.
F SquareRoot(const F& a) {
  F ones = a;
  for (int bits = 1; bits < 32; bits *= 2)
    ones = SquareTimes(ones, bits) * ones;
  return SquareTimes(SquareTimes(SquareTimes(ones, 32) * a, 96) * a, 94);
}

}  // namespace

std::optional<PublicKey> PublicKey::Parse(ByteView bytes) {
  constexpr size_t kHeadSize = SpkiHead(0).size();
  if (bytes.size() == kHeadSize + kPointSize ||
      bytes.size() == kHeadSize + kCompressedSize) {
    if (bytes.first(kHeadSize) !=
        ByteView(SpkiHead(bytes.size() - kHeadSize))) {
      return std::nullopt;
    }
    bytes.remove_prefix(kHeadSize);
  }
  const bool compressed =
      bytes.size() == kCompressedSize && (bytes[0] | 1) == 3;
  if (!compressed && (bytes.size() != kPointSize || bytes[0] != 4)) {
    return std::nullopt;
  }

  const Int256 x = Int256::FromBigEndian(&bytes[1]);
  if (MaskIfLess(x, F::kModulus) == 0) return std::nullopt;
  const F right_side = ec::CurveRightSide<Curve>(ec::ToMontgomery(F{x}));
  F y;
  if (compressed) {
    y = ec::FromMontgomery(SquareRoot(right_side));
    if (((y.value.word[0] ^ bytes[0]) & 1) != 0) y = -y;
  } else {
    y = {Int256::FromBigEndian(&bytes[33])};
    if (MaskIfLess(y.value, F::kModulus) == 0) return std::nullopt;
  }
  if (Square(ec::ToMontgomery(y)).value != right_side.value)
    return std::nullopt;
  return PublicKey(x, y.value);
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

Ski PublicKey::ComputeSki() const {
  Ski ski;
  SHA_CTX state;
  SHA1_Init(&state);
  SHA1_Update(&state, Point().data(), kPointSize);
  SHA1_Final(ski.data(), &state);
  return ski;
}

}  // namespace siglane
