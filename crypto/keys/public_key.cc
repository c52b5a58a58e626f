// As in hash.cc: SHA1() would look the algorithm up on every call.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "crypto/keys/public_key.h"

#include <openssl/sha.h>

#include <algorithm>

#include "crypto/backend.h"
#include "crypto/backends/kernels.h"
#include "crypto/binary/curves.h"

namespace siglane {
namespace {

// Explicit parameters have many spellings.
bool SpellsBinaryCurve(const Curve& curve, ByteView algorithm) {
  constexpr std::string_view kKeyType = "\x06\x07\x2a\x86\x48\xce\x3d\x02\x01";
  return curve.form == Curve::Form::kBinary &&
         AsChars(algorithm).starts_with(kKeyType) &&
         FindBinaryCurve(algorithm.subspan(kKeyType.size())) == &curve;
}

// Empty unless it is a SubjectPublicKeyInfo of the curve.
ByteView PointInSpki(const Curve& curve, ByteView spki) {
  std::optional<ByteView> fields = der::Take(der::kSequence, spki);
  if (!fields || !spki.empty()) return {};
  if (AsChars(*fields).starts_with(curve.algorithm)) {
    fields->remove_prefix(curve.algorithm.size());
  } else if (const auto algorithm = der::Take(der::kSequence, *fields);
             !algorithm || !SpellsBinaryCurve(curve, *algorithm)) {
    return {};
  }
  const std::optional<ByteView> bits = der::Take(der::kBits, *fields);
  if (!bits || !fields->empty() || !AsChars(*bits).starts_with('\0')) return {};
  return bits->subspan(1);
}

bool InField(const Curve& curve, const Number& a) {
  if (curve.form != Curve::Form::kBinary) return MaskIfLess(a, curve.p) != 0;
  // It was read from whole bytes, and as the degree is prime the last has room.
  return a.word[curve.bits / 64] >> curve.bits % 64 == 0;
}

}  // namespace

PublicKey::PublicKey(const Curve& curve, const Number& x, const Number& y)
    : curve_(&curve), words_(2 * curve.words()) {
  x.ToWords({words_.data(), curve.words()});
  y.ToWords({words_.data() + curve.words(), curve.words()});
}

std::optional<PublicKey> PublicKey::Parse(const Curve& curve, ByteView bytes) {
  return Parse(curve, bytes, Backend::Portable());
}

std::optional<PublicKey> PublicKey::Parse(const Curve& curve, ByteView bytes,
                                          const Backend& backend) {
  if (const ByteView point = PointInSpki(curve, bytes);
      !point.empty() && bytes.size() != curve.point_bytes()) {
    bytes = point;
  }
  const bool whole = bytes.size() == curve.point_bytes();
  if (!curve.signs()) {
    if (!whole) return std::nullopt;
    return PublicKey(curve, curve.Read(bytes.data()), {});
  }
  const bool compressed =
      bytes.size() == 1 + curve.bytes() && (bytes[0] | 1) == 3;
  if (!compressed && !(whole && bytes[0] == 4)) return std::nullopt;

  const Kernels& kernels = backend.KernelsFor(curve, 1);
  const Number x = curve.Read(&bytes[1]);
  if (!InField(curve, x)) return std::nullopt;
  const Number y = compressed ? kernels.solve_for_y(x, (bytes[0] & 1) != 0)
                              : curve.Read(&bytes[1 + curve.bytes()]);
  if (!InField(curve, y) || !kernels.is_on_curve_vartime(x, y)) {
    return std::nullopt;
  }
  return PublicKey(curve, x, y);
}

Bytes PublicKey::Point() const {
  Bytes point(curve_->point_bytes());
  curve_->WritePoint(x(), y(), point.data());
  return point;
}

Bytes PublicKey::Spki() const {
  const size_t bits = 1 + curve_->point_bytes();  // After a count of zero.
  Bytes spki(SpkiSize(*curve_));
  uint8_t* next =
      der::PutHeader(der::kSequence,
                     curve_->algorithm.size() + der::SizeOf(bits), spki.data());
  next = std::ranges::copy(curve_->algorithm, next).out;
  curve_->WritePoint(x(), y(), der::PutHeader(der::kBits, bits, next) + 1);
  return spki;
}

Ski PublicKey::ComputeSki() const {
  const Bytes point = Point();
  Ski ski;
  SHA_CTX state;
  SHA1_Init(&state);
  SHA1_Update(&state, point.data(), point.size());
  SHA1_Final(ski.data(), &state);
  return ski;
}

}  // namespace siglane
