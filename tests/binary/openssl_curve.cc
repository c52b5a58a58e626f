#include "tests/binary/openssl_curve.h"

#include <gtest/gtest.h>
#include <openssl/objects.h>

#include "crypto/binary/curves.h"
#include "crypto/key_file/openssl.h"

namespace siglane::test {
namespace {

using key_file::Owned;

Bytes ParametersOf(const EC_GROUP* group) {
  Bytes der(i2d_ECPKParameters(group, nullptr));
  uint8_t* next = der.data();
  i2d_ECPKParameters(group, &next);
  return der;
}

}  // namespace

SharedBignum ToBignum(const Number& value) {
  return {BN_lebin2bn(reinterpret_cast<const uint8_t*>(value.word),
                      sizeof(value), nullptr),
          BN_free};
}

Number FromBignum(const BIGNUM* big) {
  Number value;
  BN_bn2lebinpad(big, reinterpret_cast<uint8_t*>(value.word), sizeof(value));
  return value;
}

BN_CTX* BignumContext() {
  static BN_CTX* const kContext = BN_CTX_new();
  return kContext;
}

Number RandomBits(std::mt19937_64& random, size_t bits) {
  Number value = {};
  for (size_t i = 0; i < bits / 64; ++i) value.word[i] = random();
  value.word[bits / 64] = random() & ((uint64_t{1} << bits % 64) - 1);
  return value;
}

OpenSslCurve::OpenSslCurve(const std::string& name)
    : name_(name),
      group_(EC_GROUP_new_by_curve_name(OBJ_sn2nid(name.c_str())),
             EC_GROUP_free) {}

Bytes OpenSslCurve::Oid() const { return ParametersOf(group_.get()); }

Bytes OpenSslCurve::Explicit(point_conversion_form_t form,
                             bool with_seed) const {
  const Owned<EC_GROUP, EC_GROUP_free> copy(EC_GROUP_dup(group_.get()));
  EC_GROUP_set_asn1_flag(copy.get(), OPENSSL_EC_EXPLICIT_CURVE);
  EC_GROUP_set_point_conversion_form(copy.get(), form);
  if (!with_seed) EC_GROUP_set_seed(copy.get(), nullptr, 0);
  return ParametersOf(copy.get());
}

const Curve& OpenSslCurve::Ours() const {
  const Curve* known = FindBinaryCurve(Oid());
  return known ? *known : *DefineBinaryCurve(name_, Explicit()).value();
}

std::shared_ptr<EC_POINT> OpenSslCurve::PointOf(
    const AffinePoint* point) const {
  std::shared_ptr<EC_POINT> theirs(EC_POINT_new(group_.get()), EC_POINT_free);
  if (point != nullptr) {
    EXPECT_TRUE(EC_POINT_set_affine_coordinates(
        group_.get(), theirs.get(), ToBignum(point->x).get(),
        ToBignum(point->y).get(), BignumContext()));
  }
  return theirs;
}

std::optional<AffinePoint> OpenSslCurve::Coordinates(
    const EC_POINT* point) const {
  if (EC_POINT_is_at_infinity(group_.get(), point)) return std::nullopt;
  const SharedBignum x = ToBignum(), y = ToBignum();
  EC_POINT_get_affine_coordinates(group_.get(), point, x.get(), y.get(),
                                  BignumContext());
  return AffinePoint{FromBignum(x.get()), FromBignum(y.get())};
}

std::optional<AffinePoint> OpenSslCurve::Times(const Number& k,
                                               const AffinePoint& point) const {
  const auto product = PointOf(nullptr);
  EXPECT_TRUE(EC_POINT_mul(group_.get(), product.get(), nullptr,
                           PointOf(&point).get(), ToBignum(k).get(),
                           BignumContext()));
  return Coordinates(product.get());
}

std::optional<AffinePoint> OpenSslCurve::Decompress(const Number& x,
                                                    bool odd) const {
  const key_file::ErrorMark mark;
  const auto point = PointOf(nullptr);
  if (!EC_POINT_set_compressed_coordinates(
          group_.get(), point.get(), ToBignum(x).get(), odd, BignumContext())) {
    return std::nullopt;
  }
  return Coordinates(point.get());
}

bool OpenSslCurve::Accepts(const AffinePoint& key, const Number& digest,
                           const Signature& signature) const {
  const key_file::ErrorMark mark;
  const Owned<EC_KEY, EC_KEY_free> theirs(EC_KEY_new());
  EC_KEY_set_group(theirs.get(), group_.get());
  EC_KEY_set_public_key(theirs.get(), PointOf(&key).get());
  const Owned<ECDSA_SIG, ECDSA_SIG_free> pair(ECDSA_SIG_new());
  ECDSA_SIG_set0(pair.get(), BN_dup(ToBignum(signature.r).get()),
                 BN_dup(ToBignum(signature.s).get()));
  const SharedBignum leftmost = ToBignum(digest);
  BN_lshift(leftmost.get(), leftmost.get(),
            256 - EC_GROUP_order_bits(group_.get()));
  uint8_t bytes[32];
  BN_bn2binpad(leftmost.get(), bytes, sizeof(bytes));
  return ECDSA_do_verify(bytes, sizeof(bytes), pair.get(), theirs.get()) == 1;
}

}  // namespace siglane::test
