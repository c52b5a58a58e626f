#include <gmock/gmock.h>
#include <unistd.h>

#include <functional>
#include <string>
#include <vector>

#include "crypto/binary/curves.h"
#include "crypto/binary/kernels.h"
#include "crypto/curves/served.h"
#include "tests/binary/openssl_curve.h"
#include "tests/key_files/tlv.h"

namespace siglane::test {
namespace {

using testing::HasSubstr;

constexpr point_conversion_form_t kPointForms[] = {
    POINT_CONVERSION_UNCOMPRESSED, POINT_CONVERSION_COMPRESSED,
    POINT_CONVERSION_HYBRID};

std::string BigEndian(const Number& value, size_t size) {
  Bytes bytes(size);
  value.ToBigEndian(absl::MakeSpan(bytes));
  return std::string(AsChars(bytes));
}

std::string Natural(const Number& value) {
  return Tlv(2, BigEndian(value, BN_num_bits(ToBignum(value).get()) / 8 + 1));
}

// Explicit parameters that a test can spoil. A cofactor of 0 is left out.
struct Written {
  std::string Der() const {
    const std::string binary = "\x2a\x86\x48\xce\x3d\x01\x02";
    std::string exponents;
    for (const uint64_t term : terms) exponents += Natural({{term}});
    if (terms.size() == 3) exponents = Tlv(0x30, exponents);
    const char basis = static_cast<char>(1 + (terms.size() + 1) / 2);
    const std::string field =
        Tlv(6, binary) +
        Tlv(0x30, Natural({{curve.bits}}) + Tlv(6, binary + '\3' + basis) +
                      exponents);
    const auto bytes = [&](const Number& a) {
      return BigEndian(a, curve.bytes());
    };
    return Tlv(0x30,
               Natural({{1}}) + Tlv(0x30, field) +
                   Tlv(0x30, Tlv(4, bytes(curve.a)) + Tlv(4, bytes(curve.b))) +
                   Tlv(4, form + bytes(curve.gx) + bytes(curve.gy)) +
                   Natural(curve.n) +
                   (curve.cofactor != 0 ? Natural({{curve.cofactor}}) : ""));
  }

  Curve curve = kSect233k1;
  std::vector<uint64_t> terms = {74};
  char form = 4;
};

std::string Refusal(ByteView der, std::string_view name = "spoilt") {
  const size_t before = GenericBinaryCurves().size();
  const absl::Status status = DefineBinaryCurve(name, der).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
  EXPECT_EQ(GenericBinaryCurves().size(), before);
  return std::string(status.message());
}

// A definition lasts as long as its process.
void InChild(const std::function<void()>& test) {
  EXPECT_EXIT(
      {
        test();
        _exit(testing::Test::HasFailure() ? 1 : 0);
      },
      testing::ExitedWithCode(0), "");
}

TEST(BinaryParameters, EverySpellingFindsItsCurve) {
  std::vector<const Curve*> curves = {&OpenSslCurve("c2tnb239v1").Ours()};
  curves.insert(curves.end(), NamedBinaryCurves().begin(),
                NamedBinaryCurves().end());
  for (const Curve* curve : curves) {
    const OpenSslCurve theirs(curve->name);
    EXPECT_EQ(FindBinaryCurve(theirs.Oid()), curve);
    for (const point_conversion_form_t form : kPointForms) {
      EXPECT_EQ(FindBinaryCurve(theirs.Explicit(form, true)), curve);
      EXPECT_EQ(FindBinaryCurve(theirs.Explicit(form, false)), curve);
    }
    EXPECT_THAT(std::string(curve->algorithm),
                testing::EndsWith(std::string(AsChars(
                    curve == curves[0] ? theirs.Explicit() : theirs.Oid()))));
  }
  EXPECT_EQ(FindBinaryCurve(OpenSslCurve("sect283k1").Oid()), nullptr);
  EXPECT_EQ(FindBinaryCurve(OpenSslCurve("prime256v1").Oid()), nullptr);

  Written written;
  written.curve.cofactor = 0;
  EXPECT_EQ(FindBinaryCurve(AsBytes(written.Der())), &kSect233k1);
}

TEST(BinaryParameters, NoChangedBitOrLengthFindsTheCurve) {
  for (const point_conversion_form_t form : kPointForms) {
    Bytes der = OpenSslCurve("sect163r2").Explicit(form, false);
    const size_t version = 5;  // Its later values mean the same.
    for (size_t i = 0; i < der.size(); ++i) {
      EXPECT_EQ(FindBinaryCurve(Bytes(der.begin(), der.begin() + i)), nullptr);
      for (int bit = 0; bit < 8 && i != version; ++bit) {
        der[i] ^= 1 << bit;
        // A cofactor of 0 is one that is not stated.
        EXPECT_TRUE(!FindBinaryCurve(der) || der.back() == 0)
            << i << ", bit " << bit;
        der[i] ^= 1 << bit;
      }
    }
    der.push_back(0);
    EXPECT_EQ(FindBinaryCurve(der), nullptr);
  }
}

TEST(BinaryParameters, EverySpellingDefinesTheSameCurve) {
  const OpenSslCurve theirs("c2tnb191v3");
  const Curve* curve =
      DefineBinaryCurve("c2tnb191v3",
                        theirs.Explicit(POINT_CONVERSION_COMPRESSED))
          .value();
  EXPECT_STREQ(curve->label, "c2tnb191v3");
  EXPECT_EQ(curve->cofactor, 6);
  EXPECT_EQ(DefineBinaryCurve("c2tnb191v3", theirs.Explicit()).value(), curve);
  EXPECT_EQ(DefineBinaryCurve("c2tnb191v3", theirs.Oid()).value(), curve);
  EXPECT_THAT(Refusal(theirs.Explicit()), HasSubstr("defined, as c2tnb191v3"));
  EXPECT_THAT(Refusal(OpenSslCurve("sect239k1").Explicit(), "c2tnb191v3"),
              HasSubstr("another curve"));
}

TEST(BinaryParameters, RefusesEachFlawWithItsCause) {
  const auto refusal = [](const auto& spoil) {
    Written written;
    spoil(written);
    return Refusal(AsBytes(written.Der()));
  };
#define EXPECT_REFUSED(change, cause) \
  EXPECT_THAT(refusal([](Written& w) { change; }), HasSubstr(cause))
  EXPECT_REFUSED(w.curve.bits = 235, "235, which is not prime");
  EXPECT_REFUSED(w.terms = {73}, "not irreducible");
  EXPECT_REFUSED(w.terms = {233}, "exponents");
  EXPECT_REFUSED((w.terms = {1, 74, 74}), "exponents");
  EXPECT_REFUSED(w.terms = {}, "polynomial basis");
  EXPECT_REFUSED(w.curve.b = {}, "singular");
  EXPECT_REFUSED(w.curve.a = w.curve.p, "not in the field");
  EXPECT_REFUSED(w.curve.n.word[0] += 2, "order is not prime");
  EXPECT_REFUSED(w.curve.n = {{65537}}, "17 bits");
  EXPECT_REFUSED(w.curve.n = HexNumber(std::string(100, 'f')), "too large");
  EXPECT_REFUSED(w.curve.n = kSect193r1.n, "Hasse");
  EXPECT_REFUSED(w.curve.cofactor = 2, "calls for 4");
  EXPECT_REFUSED(w.curve.gy.word[0] ^= 1, "not on the curve");
  // The order of another curve over this field.
  EXPECT_REFUSED((w.curve.n = kSect233r1.n, w.curve.cofactor = 2),
                 "stated order");
  // The point (0, 1), of order 2.
  EXPECT_REFUSED((w.curve.gx = {}, w.curve.gy = {{1}}), "stated order");
  // The primes (2^191 + 1)/3, and the first above 2^222.
  EXPECT_REFUSED(w.curve.n = HexNumber("2" + std::string(46, 'a') + "b"),
                 "divides 2^382 - 1");
  EXPECT_REFUSED(w.curve.n = HexNumber("4" + std::string(52, '0') + "031"),
                 "cofactor is above");
#undef EXPECT_REFUSED

  EXPECT_THAT(Refusal(OpenSslCurve("sect131r1").Explicit()),
              HasSubstr("131, and must be from 163 to 255"));
  EXPECT_THAT(Refusal(OpenSslCurve("sect283k1").Oid()), HasSubstr("is 283"));
  EXPECT_THAT(Refusal(OpenSslCurve("c2pnb208w1").Explicit()),
              HasSubstr("208, which is not prime"));
  EXPECT_THAT(Refusal(OpenSslCurve("prime256v1").Explicit()),
              HasSubstr("not binary"));
  EXPECT_THAT(Refusal(Bytes{6, 2, 42, 3}), HasSubstr("does not know"));
  EXPECT_THAT(Refusal({}), HasSubstr("not EC parameters"));
  EXPECT_THAT(Refusal(Bytes(1025, 0x30)), HasSubstr("longer than 1024"));
}

TEST(BinaryParameters, RefusesUnsafeAndBuiltInNames) {
  const Bytes der = OpenSslCurve("sect239k1").Explicit();
  for (const char* name : {"", "a b", "a\"b", "-a", "caf\xc3\xa9", "a\n", "a/b",
                           "a23456789012345678901234567890123"}) {
    EXPECT_THAT(Refusal(der, name), HasSubstr("letters, digits")) << name;
  }
  for (const char* name : {"sect163k1", "SECT233R1", "K-163", "secp384r1"}) {
    EXPECT_THAT(Refusal(der, name), HasSubstr("built-in")) << name;
  }
  for (const Curve* curve : ServedCurves::kAll) {
    EXPECT_THAT(Refusal(der, curve->name), HasSubstr("built-in"));
    EXPECT_THAT(Refusal(der, curve->label), HasSubstr("built-in"));
  }
}

TEST(BinaryParametersDeathTest, AGenericCurveMayRepeatANamedOne) {
  InChild([] {
    Written written;
    written.curve.cofactor = 0;
    const Curve* copy =
        DefineBinaryCurve("copy", AsBytes(written.Der())).value();
    EXPECT_EQ(copy->cofactor, 4);
    EXPECT_EQ(FindBinaryCurve(OpenSslCurve("sect233k1").Explicit()), copy);
    EXPECT_EQ(FindBinaryCurve(OpenSslCurve("sect233k1").Oid()), &kSect233k1);
  });
}

TEST(BinaryParametersDeathTest, EachOfEightHasItsOwnKernels) {
  InChild([] {
    const OpenSslCurve theirs("sect233k1");
    Written written;
    const auto next = [&] {
      Curve& curve = written.curve;
      const AffinePoint twice = *theirs.Times({{2}}, {curve.gx, curve.gy});
      curve.gx = twice.x;
      curve.gy = twice.y;
      return written.Der();
    };
    for (size_t i = GenericBinaryCurves().size(); i < kMaxGenericCurves; ++i) {
      EXPECT_TRUE(DefineBinaryCurve(std::to_string(i), AsBytes(next())).ok());
    }
    EXPECT_THAT(Refusal(AsBytes(next())), HasSubstr("at most 8"));
    for (const Curve* curve : GenericBinaryCurves()) {
      alignas(ec::Arena::kAlignment) uint8_t scratch[4096];
      ec::PointJob job = {curve->example.secret.word};
      BinaryKernels(*curve, false)
          .multiply_generator({&job, 1}, ec::Arena(scratch));
      EXPECT_EQ(job.x, curve->example.x);
    }
  });
}

}  // namespace
}  // namespace siglane::test
