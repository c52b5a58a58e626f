// OpenSSL's binary curves, as the oracle.

#pragma once

#include <openssl/bn.h>
#include <openssl/ec.h>

#include <memory>
#include <optional>
#include <random>
#include <string>

#include "crypto/bytes.h"
#include "crypto/curves/curve.h"
#include "crypto/signature.h"

namespace siglane::test {

using SharedBignum = std::shared_ptr<BIGNUM>;
SharedBignum ToBignum(const Number& value = {});
Number FromBignum(const BIGNUM* big);
BN_CTX* BignumContext();

Number RandomBits(std::mt19937_64& random, size_t bits);

struct AffinePoint {
  bool operator==(const AffinePoint&) const = default;

  Number x, y;
};

class OpenSslCurve {
 public:
  explicit OpenSslCurve(const std::string& name);

  Bytes Oid() const;
  Bytes Explicit(point_conversion_form_t form = POINT_CONVERSION_UNCOMPRESSED,
                 bool with_seed = true) const;
  // Ours of that name. If it is not a named one, this defines it.
  const Curve& Ours() const;

  // For any point of the curve, in the subgroup or not. Nothing for infinity.
  std::optional<AffinePoint> Times(const Number& k,
                                   const AffinePoint& point) const;
  // Nothing if no point has that x.
  std::optional<AffinePoint> Decompress(const Number& x, bool odd) const;
  bool Accepts(const AffinePoint& key, const Number& digest,
               const Signature& signature) const;

 private:
  std::shared_ptr<EC_POINT> PointOf(const AffinePoint* point) const;
  std::optional<AffinePoint> Coordinates(const EC_POINT* point) const;

  std::string name_;
  std::shared_ptr<EC_GROUP> group_;
};

}  // namespace siglane::test
