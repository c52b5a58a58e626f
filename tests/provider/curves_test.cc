// The provider on curves other than P-256, and across a key's versions.

#include "crypto/binary/curves.h"

#include <random>

#include "crypto/curves/served.h"
#include "tests/provider/provider_test.h"

namespace siglane::test {
namespace {

class ProviderCurveTest : public ProviderTest {
 protected:
  // By URI and by the stub that `siglane keys` writes.
  void ExpectSigning(const OpenSslKey& web) {
    const Outcome stub = Siglane({"keys", "web", "--stub"});
    for (const Pkey& key : {ByUri("siglane:web"), ByPem(stub.out)}) {
      ASSERT_NE(key, nullptr) << Errors() << stub.err;
      EXPECT_EQ(EVP_PKEY_eq(key.get(), web.get()), 1);
      size_t most = 0;
      EXPECT_EQ(EVP_PKEY_sign(Signer(key).get(), nullptr, &most, nullptr, 0),
                1);
      EXPECT_EQ(most, EVP_PKEY_get_size(web.get()));
    }
    const auto signer = Signer(ByPem(stub.out));
    const size_t longest = EVP_PKEY_get_bits(web.get()) > 512 ? 64 : 70;
    std::mt19937 random(1);
    for (size_t size = 1; size <= longest; ++size) {
      std::string digest(size, '\0');
      std::ranges::generate(digest,
                            [&] { return static_cast<char>(random()); });
      digest[0] = size % 3 == 0 ? '\0' : '\xff';
      ASSERT_TRUE(web.VerifyDigest(digest, SignDigest(signer.get(), digest)))
          << size << Errors();
    }
  }
};

TEST_F(ProviderCurveTest, SignsDigestsOfAnyLengthOnPrimeCurves) {
  for (const Curve* curve : {&kP384, &kP521}) {
    SCOPED_TRACE(curve->name);
    const OpenSslKey web = OpenSslKey::On(*curve);
    StartService(web);
    ExpectSigning(web);
  }
}

TEST_F(ProviderCurveTest, SignsDigestsOfAnyLengthOnNamedBinaryCurves) {
  for (const Curve* curve : NamedBinaryCurves()) {
    SCOPED_TRACE(curve->name);
    const OpenSslKey web = OpenSslKey::On(*curve);
    StartService(web, {"--binary-curves"});
    ExpectSigning(web);
  }
}

TEST_F(ProviderCurveTest, SignsDigestsOfAnyLengthOnAGenericCurve) {
  const Outcome parameters =
      RunProgram({"openssl", "ecparam", "-name", "c2tnb191v1", "-param_enc",
                  "explicit", "-outform", "DER"});
  WriteFile(File("curve.der"), parameters.out);
  const OpenSslKey web = OpenSslKey::On(
      *DefineBinaryCurve("own", AsBytes(parameters.out)).value());
  StartService(web, {"--binary-curves", "--curve", "own=" + File("curve.der")});
  ExpectSigning(web);
}

TEST_F(ProviderCurveTest, OnP521ADigestsNumberHasAtMost512Bits) {
  const OpenSslKey web = OpenSslKey::On(kP521);
  StartService(web);
  const auto signer = Signer(ByUri("siglane:web"));
  const std::string padded = std::string("\0\x7f", 2) + std::string(64, 'd');
  EXPECT_TRUE(web.VerifyDigest(padded, SignDigest(signer.get(), padded)));
  EXPECT_EQ(
      SignDigest(signer.get(), std::string("\0\x80", 2) + std::string(64, 'd')),
      "");
  EXPECT_THAT(Errors(), testing::HasSubstr("over 512 bits"));
}

TEST_F(ProviderCurveTest, SaysThatSm2IsNotEcdsa) {
  StartService(OpenSslKey::On(kSm2));
  const auto names_cause = testing::HasSubstr("it is an SM2 key");
  EXPECT_EQ(ByUri("siglane:web"), nullptr);
  EXPECT_THAT(Errors(), names_cause);
  EXPECT_THAT(Siglane({"keys", "web", "--stub"}).err, names_cause);
}

TEST_F(ProviderTest, ALoadedVersionSignsUntilItIsDestroyed) {
  StartService(key_);
  const Pkey by_uri = ByUri("siglane:web");
  Rotate({"web"});
  EXPECT_TRUE(Signs(by_uri));
  EXPECT_TRUE(Signs(ByStub()));
  const Pkey current = ByUri("siglane:web");
  EXPECT_NE(Spki(current), key_.Spki());

  Rotate({"web", "--destroy"});
  EXPECT_FALSE(Signs(by_uri));
  EXPECT_THAT(Errors(), testing::HasSubstr("key has changed"));
  const std::string digest(32, 'd');
  EXPECT_TRUE(
      OpenSslKey::FromSpki(Spki(current))
          .VerifyDigest(digest, SignDigest(Signer(current).get(), digest)));

  WriteFile(File("web.stub"), provider::StubPem("absent", key_.Spki()).value());
  EXPECT_FALSE(Signs(ByStub()));
  EXPECT_THAT(Errors(), testing::HasSubstr("no such signing key"));
}

}  // namespace
}  // namespace siglane::test
