#include "crypto/binary/validation.h"

#include <openssl/bn.h>
#include <openssl/sha.h>

#include <cstdlib>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "crypto/binary/plain.h"
#include "crypto/key_file/openssl.h"

namespace siglane::binary {
namespace {

// The limits of FIPS 186-4, table 1, for its smallest curves.
constexpr size_t kMinOrderBits = 160;
constexpr unsigned kMaxCofactor = 1024;

// OpenSSL's integers, for as long as the object lasts. With sound operands, its
// functions fail only if memory runs out.
class Bignums {
 public:
  Bignums() : context_(BN_CTX_new()) {
    Must(context_ != nullptr);
    BN_CTX_start(*this);
  }

  static void Must(bool done) {
    if (!done) std::abort();
  }

  static Number ToNumber(const BIGNUM* big) {
    Number value;
    Must(BN_bn2lebinpad(big, reinterpret_cast<uint8_t*>(value.word),
                        sizeof(value)) > 0);
    return value;
  }

  BIGNUM* Of(const Number& value = {}) {
    BIGNUM* big = BN_CTX_get(*this);
    Must(big && BN_lebin2bn(reinterpret_cast<const uint8_t*>(value.word),
                            sizeof(value), big));
    return big;
  }

  BIGNUM* PowerOfTwo(size_t exponent) {
    BIGNUM* big = Of();
    Must(BN_set_bit(big, exponent));
    return big;
  }

  // NOLINTNEXTLINE(google-explicit-constructor): it is passed as the context.
  operator BN_CTX*() const { return context_.get(); }

 private:
  key_file::Owned<BN_CTX, BN_CTX_free> context_;
};

template <class... Parts>
absl::Status Unsound(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::Status CheckEquation(const Curve& curve) {
  for (size_t divisor = 2; divisor < curve.bits; ++divisor) {
    if (curve.bits % divisor == 0) {
      return Unsound("the field's degree m is ", curve.bits,
                     ", which is not prime");
    }
  }
  if (!PlainCurve(curve).HasIrreduciblePolynomialVartime()) {
    return Unsound("the field's polynomial is not irreducible");
  }
  if (curve.b == Number{})
    return Unsound("b is zero, so the curve is singular");
  return absl::OkStatus();
}

// A curve has 2^m + 1 - t points, where t^2 <= 2^(m + 2). The order is far
// above that spread, so at most one multiple of it fits.
absl::StatusOr<unsigned> CofactorOf(const Curve& curve) {
  Bignums big;
  const BIGNUM* n = big.Of(curve.n);
  BIGNUM* most = big.PowerOfTwo(curve.bits);
  BIGNUM* cofactor = big.Of();
  BIGNUM* t = big.Of();
  BIGNUM* half = big.Of(ShiftRight(curve.n, 1));
  Bignums::Must(BN_add_word(most, 1) && BN_add(most, most, half) &&
                BN_div(cofactor, t, most, n, big) && BN_sub(t, t, half) &&
                BN_sqr(t, t, big));
  if (BN_is_zero(cofactor) || BN_cmp(t, big.PowerOfTwo(curve.bits + 2)) > 0) {
    return Unsound(
        "the order is wrong: no multiple of it is within Hasse's bound");
  }
  if (BN_get_word(cofactor) > kMaxCofactor) {
    return Unsound("the cofactor is above ", kMaxCofactor);
  }
  return BN_get_word(cofactor);
}

absl::Status CheckOrder(Curve& curve) {
  if (curve.order_bits < kMinOrderBits) {
    return Unsound("the order has ", curve.order_bits,
                   " bits, and must have at least ", kMinOrderBits);
  }
  if (curve.order_bits > curve.bits) {
    return Unsound("the order is too large for the field");
  }
  Bignums big;
  if (BN_check_prime(big.Of(curve.n), big, nullptr) != 1) {
    return Unsound("the order is not prime");
  }
  // If n divides 2^i - 1, a pairing takes the curve's logarithms to GF(2^i).
  Number power = {{1}};
  for (size_t i = 1; i <= 100 * curve.bits; ++i) {
    AddCarry(power, power, power);
    power = ReduceOnce(power, curve.n);
    if (power == Number{{1}}) {
      return Unsound("the order divides 2^", i,
                     " - 1, so the embedding degree is too small");
    }
  }
  ASSIGN_OR_RETURN(const unsigned cofactor, CofactorOf(curve));
  if (curve.cofactor != 0 && curve.cofactor != cofactor) {
    return Unsound("the cofactor is wrong: the order calls for ", cofactor);
  }
  curve.cofactor = cofactor;
  return absl::OkStatus();
}

PlainCurve::Point GeneratorOf(const Curve& curve) {
  return {Resize<Bits>(curve.gx), Resize<Bits>(curve.gy)};
}

absl::Status CheckGenerator(const Parameters& parameters, Curve& curve) {
  const PlainCurve plain(curve);
  if (!parameters.has_gy) {
    curve.gy = Resize<Number>(
        plain.SolveForYVartime(Resize<Bits>(curve.gx), *parameters.odd));
  }
  if (!plain.IsOnCurveVartime(GeneratorOf(curve)) ||
      !parameters.Describe(curve)) {
    return Unsound("the generator is not on the curve");
  }
  if (plain.MultipleVartime(curve.n, GeneratorOf(curve))) {
    return Unsound("the generator does not have the stated order");
  }
  return absl::OkStatus();
}

Curve::Example ExampleOn(const Curve& curve) {
  Bignums big;
  const BIGNUM* n = big.Of(curve.n);
  const auto hash = [&](std::string_view text) {
    uint8_t digest[SHA256_DIGEST_LENGTH];
    BIGNUM* value = big.Of();
    Bignums::Must(SHA256(AsBytes(text).data(), text.size(), digest) &&
                  BN_bin2bn(digest, sizeof(digest), value) &&
                  BN_rshift(value, value, 256 - curve.order_bits) &&
                  BN_nnmod(value, value, n, big));
    return value;
  };
  const BIGNUM* secret = hash("key");
  const BIGNUM* k = hash("nonce");
  const PlainCurve plain(curve);
  const auto times = [&](const BIGNUM* scalar, const PlainCurve::Point& point) {
    return plain.MultipleVartime(Bignums::ToNumber(scalar), point)
        .value_or(PlainCurve::Point{});  // Which fails the self-test.
  };
  const PlainCurve::Point key = times(secret, GeneratorOf(curve));
  BIGNUM* r = big.Of(Resize<Number>(times(k, GeneratorOf(curve)).x));
  BIGNUM* s = big.Of();
  BIGNUM* inverse = big.Of();
  Bignums::Must(BN_nnmod(r, r, n, big) && BN_mod_mul(s, r, secret, n, big) &&
                BN_add(s, s, hash("sample")) &&
                BN_mod_inverse(inverse, k, n, big) &&
                BN_mod_mul(s, s, inverse, n, big));
  return {.secret = Bignums::ToNumber(secret),
          .x = Resize<Number>(key.x),
          .y = Resize<Number>(key.y),
          .agreed = Resize<Number>(times(secret, key).x),
          .k = Bignums::ToNumber(k),
          .r = Bignums::ToNumber(r),
          .s = Bignums::ToNumber(s)};
}

}  // namespace

absl::StatusOr<Curve> Validate(const Parameters& parameters) {
  Curve curve = parameters.curve;
  RETURN_IF_ERROR(CheckEquation(curve));
  RETURN_IF_ERROR(CheckOrder(curve));
  RETURN_IF_ERROR(CheckGenerator(parameters, curve));
  curve.example = ExampleOn(curve);
  return curve;
}

}  // namespace siglane::binary
