// Signatures, points and SubjectPublicKeyInfo. We take an input exactly if
// OpenSSL takes it and writes the same bytes back, and read the same numbers.

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/obj_mac.h>

#include <memory>
#include <optional>

#include "absl/strings/escaping.h"
#include "tests/crypto/oracle.h"
#include "tests/fuzz/fuzz.h"

namespace siglane::fuzz {
namespace {

// 0 if it has over 256 bits.
Number Narrowed(const BIGNUM* number) {
  uint8_t bytes[kP256.bytes()];
  if (BN_bn2binpad(number, bytes, sizeof(bytes)) < 0) return {};
  return kP256.Read(bytes);
}

std::optional<Signature> OpenSslSignature(std::string_view der) {
  const uint8_t* next = AsBytes(der).data();
  const std::unique_ptr<ECDSA_SIG, decltype(&ECDSA_SIG_free)> read(
      d2i_ECDSA_SIG(nullptr, &next, static_cast<long>(der.size())),
      ECDSA_SIG_free);
  if (read == nullptr) return std::nullopt;
  std::vector<uint8_t> again(i2d_ECDSA_SIG(read.get(), nullptr));
  uint8_t* out = again.data();
  i2d_ECDSA_SIG(read.get(), &out);
  if (AsChars(again) != der) return std::nullopt;
  return Signature{Narrowed(ECDSA_SIG_get0_r(read.get())),
                   Narrowed(ECDSA_SIG_get0_s(read.get()))};
}

void CheckSignature(std::string_view input) {
  const auto der = Signature::Parse(kP256, Encoding::kDer, AsBytes(input));
  FUZZ_CHECK(der == OpenSslSignature(input));
  if (der && der->InRange(kP256))
    FUZZ_CHECK(test::kOracle.Encoded(*der) == input);

  const auto raw = Signature::Parse(kP256, Encoding::kRaw, AsBytes(input));
  FUZZ_CHECK(raw.has_value() == (input.size() == 64));
  if (!raw) return;
  FUZZ_CHECK(test::kOracle.Encoded(*raw, Encoding::kRaw) == input);
  FUZZ_CHECK(OpenSslSignature(test::kOracle.Encoded(*raw)) == raw);
  if (raw->InRange(kP256)) {
    const Signature low = raw->WithLowS(kP256);
    FUZZ_CHECK(low.HasLowS(kP256) && (low == *raw) == raw->HasLowS(kP256));
  }
}

// Uncompressed; empty if it is no point. We take neither infinity nor X9.62's
// hybrid form.
std::string OpenSslPoint(std::string_view bytes) {
  static const EC_GROUP* const kGroup =
      EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1);
  static EC_POINT* const kPoint = EC_POINT_new(kGroup);
  if (bytes.empty() || bytes[0] < 2 || bytes[0] > 4 ||
      EC_POINT_oct2point(kGroup, kPoint, AsBytes(bytes).data(), bytes.size(),
                         nullptr) != 1) {
    return "";
  }
  uint8_t point[65];
  EC_POINT_point2oct(kGroup, kPoint, POINT_CONVERSION_UNCOMPRESSED, point,
                     sizeof(point), nullptr);
  return std::string(AsChars(point));
}

// DER has one encoding for each, so nothing but this may precede a point.
std::string SpkiHead(size_t point_size) {
  return absl::HexStringToBytes(
      point_size == 65
          ? "3059301306072a8648ce3d020106082a8648ce3d030107034200"
          : "3039301306072a8648ce3d020106082a8648ce3d030107032200");
}

void CheckPoint(std::string_view input) {
  std::string_view point = input;
  if (point.size() > 26 && point.starts_with(SpkiHead(point.size() - 26))) {
    point.remove_prefix(26);
  }
  const std::string want = OpenSslPoint(point);
  for (const std::string_view name : Backend::Supported()) {
    const auto key =
        PublicKey::Parse(kP256, AsBytes(input), **Backend::Select(name));
    FUZZ_CHECK(key.has_value() == !want.empty());
    if (key) FUZZ_CHECK(AsChars(key->Spki()) == SpkiHead(65) + want);
  }
}

}  // namespace

void Run(std::string_view input) {
  CheckSignature(input);
  CheckPoint(input);
  ERR_clear_error();
}

std::vector<std::string> Seeds() {
  const std::string point(AsChars(test::TimesG(ScalarOf(1)).Point()));
  std::vector<std::string> seeds = {point, SpkiHead(65) + point};
  for (const Number& x :
       {kP256.p, kP256.n, Number{}, test::TimesG(ScalarOf(1)).x()}) {
    seeds.push_back("\2" + test::BytesOf(x));
    seeds.push_back(SpkiHead(33) + "\3" + test::BytesOf(x));
    seeds.push_back(test::kOracle.Encoded({x, ScalarOf(1)}));
    seeds.push_back(test::kOracle.Encoded({ScalarOf(1), x}, Encoding::kRaw));
  }
  // P-521's, whose length takes the long form.
  const std::string integer = "\x02\x42" + std::string(66, 1);
  seeds.push_back("\x30\x81\x88" + integer + integer);
  return seeds;
}

}  // namespace siglane::fuzz
