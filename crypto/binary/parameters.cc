#include "crypto/binary/parameters.h"

#include <openssl/ec.h>

#include <algorithm>
#include <limits>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "crypto/binary/plain.h"
#include "crypto/der.h"
#include "crypto/key_file/openssl.h"

namespace siglane::binary {
namespace {

constexpr auto kOctetsTag = static_cast<der::Tag>(0x04);
constexpr auto kOidTag = static_cast<der::Tag>(0x06);

// The contents of X9.62's OIDs.
constexpr std::string_view kBinaryField = "\x2a\x86\x48\xce\x3d\x01\x02";
constexpr std::string_view kTrinomial = "\x2a\x86\x48\xce\x3d\x01\x02\x03\x02";
constexpr std::string_view kPentanomial =
    "\x2a\x86\x48\xce\x3d\x01\x02\x03\x03";

absl::Status Malformed(const char* part) {
  return absl::InvalidArgumentError(absl::StrCat(
      "these are not EC parameters in DER: cannot read the ", part));
}

// Too large a value reads as all ones, which no check passes.
Number Saturated(ByteView bytes) {
  while (!bytes.empty() && bytes[0] == 0) bytes.remove_prefix(1);
  if (bytes.size() <= sizeof(Number)) return Number::FromBigEndian(bytes);
  return Number::FromBigEndian(Bytes(sizeof(Number), 0xff));
}

std::optional<Number> TakeNatural(ByteView& rest) {
  const std::optional<ByteView> bytes = der::Take(der::kInteger, rest);
  if (!bytes || bytes->empty() || bytes->front() >= 0x80) return std::nullopt;
  return Saturated(*bytes);
}

std::optional<unsigned> TakeSmall(ByteView& rest) {
  const std::optional<Number> value = TakeNatural(rest);
  if (!value) return std::nullopt;
  return BitWidthVartime(*value) > 32 ? std::numeric_limits<unsigned>::max()
                                      : value->word[0];
}

absl::Status TakeField(ByteView& rest, Curve& curve) {
  ByteView field = der::Take(der::kSequence, rest).value_or(ByteView());
  const std::optional<ByteView> type = der::Take(kOidTag, field);
  if (!type) return Malformed("field");
  if (AsChars(*type) != kBinaryField) {
    return absl::InvalidArgumentError("the field is not binary");
  }
  ByteView basis = der::Take(der::kSequence, field).value_or(ByteView());
  const std::optional<unsigned> degree = TakeSmall(basis);
  const std::optional<ByteView> kind = der::Take(kOidTag, basis);
  if (!degree || !kind || !field.empty()) return Malformed("field");
  if (*degree < kMinDegree || *degree > kMaxDegree) {
    return absl::InvalidArgumentError(
        absl::StrCat("the field's degree m is ", *degree, ", and must be from ",
                     kMinDegree, " to ", kMaxDegree));
  }
  const bool pentanomial = AsChars(*kind) == kPentanomial;
  if (!pentanomial && AsChars(*kind) != kTrinomial) {
    return absl::InvalidArgumentError(
        "the field does not have a polynomial basis");
  }
  ByteView terms = pentanomial
                       ? der::Take(der::kSequence, basis).value_or(ByteView())
                       : std::exchange(basis, {});
  curve.bits = *degree;
  curve.p = {{1}};
  curve.p.word[*degree / 64] |= uint64_t{1} << *degree % 64;
  for (unsigned left = pentanomial ? 3 : 1, last = 0; left > 0; --left) {
    const std::optional<unsigned> exponent = TakeSmall(terms);
    if (!exponent) return Malformed("polynomial");
    if (*exponent <= last || *exponent >= *degree) {
      return absl::InvalidArgumentError(
          "the polynomial's exponents do not rise from 1 to below m");
    }
    last = *exponent;
    curve.p.word[last / 64] |= uint64_t{1} << last % 64;
  }
  if (!terms.empty() || !basis.empty()) return Malformed("polynomial");
  return absl::OkStatus();
}

// Older versions of OpenSSL leave out a coefficient's leading zeros.
absl::Status TakeCoefficients(ByteView& rest, Curve& curve) {
  ByteView fields = der::Take(der::kSequence, rest).value_or(ByteView());
  const std::optional<ByteView> a = der::Take(kOctetsTag, fields);
  const std::optional<ByteView> b = der::Take(kOctetsTag, fields);
  der::Take(der::kBits, fields);  // The seed.
  if (!a || !b || !fields.empty()) return Malformed("coefficients");
  curve.a = Saturated(*a);
  curve.b = Saturated(*b);
  return absl::OkStatus();
}

absl::Status TakeGenerator(ByteView& rest, Parameters& parameters) {
  Curve& curve = parameters.curve;
  const ByteView point = der::Take(kOctetsTag, rest).value_or(ByteView());
  const uint8_t form = point.empty() ? 0 : point[0];
  const bool compressed = (form | 1) == 3;
  const bool hybrid = (form | 1) == 7;
  if (!(compressed || hybrid || form == 4) ||
      point.size() != 1 + (compressed ? 1 : 2) * curve.bytes()) {
    return Malformed("generator");
  }
  curve.gx = Saturated(point.subspan(1, curve.bytes()));
  curve.gy = Saturated(point.subspan(1 + curve.bytes()));
  parameters.has_gy = !compressed;
  if (form != 4) parameters.odd = (form & 1) != 0;
  return absl::OkStatus();
}

absl::StatusOr<Parameters> ReadExplicit(ByteView der) {
  ByteView rest = der::Take(der::kSequence, der).value_or(ByteView());
  // Versions 2 and 3 say that the curve or its generator came from the seed.
  const unsigned version = TakeSmall(rest).value_or(0);
  if (version < 1 || version > 3) return Malformed("version");
  Parameters parameters = {.curve = {.form = Curve::Form::kBinary}};
  Curve& curve = parameters.curve;
  RETURN_IF_ERROR(TakeField(rest, curve));
  RETURN_IF_ERROR(TakeCoefficients(rest, curve));
  RETURN_IF_ERROR(TakeGenerator(rest, parameters));
  for (const Number& element : {curve.a, curve.b, curve.gx, curve.gy}) {
    if (BitWidthVartime(element) > curve.bits) {
      return absl::InvalidArgumentError(
          "a coefficient or a coordinate of the generator is not in the field");
    }
  }
  const std::optional<Number> order = TakeNatural(rest);
  if (!order) return Malformed("order");
  curve.n = *order;
  curve.order_bits = BitWidthVartime(*order);
  const std::optional<unsigned> cofactor = rest.empty() ? 0 : TakeSmall(rest);
  if (!cofactor) return Malformed("cofactor");
  curve.cofactor = *cofactor;
  der::Take(der::kSequence, rest);  // The hash that the seed went through.
  if (!rest.empty() || !der.empty()) return Malformed("end");
  return parameters;
}

absl::StatusOr<Parameters> ReadByOid(ByteView der) {
  const key_file::ErrorMark mark;
  const uint8_t* next = der.data();
  const key_file::Owned<EC_GROUP, EC_GROUP_free> group(
      d2i_ECPKParameters(nullptr, &next, der.size()));
  if (!group || next != der.end()) {
    return absl::InvalidArgumentError(
        "the parameters only name a curve, and OpenSSL does not know it");
  }
  EC_GROUP_set_asn1_flag(group.get(), OPENSSL_EC_EXPLICIT_CURVE);
  Bytes whole(std::max(i2d_ECPKParameters(group.get(), nullptr), 0));
  uint8_t* out = whole.data();
  if (!whole.empty()) i2d_ECPKParameters(group.get(), &out);
  return ReadExplicit(whole);
}

}  // namespace

bool Parameters::Describe(const Curve& other) const {
  if (curve.p != other.p || curve.a != other.a || curve.b != other.b ||
      curve.n != other.n || curve.gx != other.gx ||
      (has_gy && curve.gy != other.gy) ||
      (curve.cofactor != 0 && curve.cofactor != other.cofactor)) {
    return false;
  }
  if (!odd) return true;
  const PlainCurve plain(other);
  return *odd == BitOf(plain.MultiplyVartime(
                           Resize<Bits>(other.gy),
                           plain.InverseVartime(Resize<Bits>(other.gx))),
                       0);
}

absl::StatusOr<Parameters> ReadParameters(ByteView der) {
  if (der.size() > kMaxParametersSize) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the parameters are longer than ", kMaxParametersSize, " bytes"));
  }
  return !der.empty() && der[0] == kOidTag ? ReadByOid(der) : ReadExplicit(der);
}

}  // namespace siglane::binary
