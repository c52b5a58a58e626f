#include "tests/key_files/key_file_test.h"

namespace siglane::test {
namespace {

TEST_F(KeyFileTest, LoadsPublicKeysInEveryForm) {
  const string hex = absl::BytesToHexString(point_);
  const string compressed = (point_[64] & 1 ? "03" : "02") + hex.substr(2, 64);
  const string issuer = OpenSsl(
      "req -x509 -newkey ed25519 -nodes -keyout /dev/null -subj /CN=ca");
  for (const string& content :
       {key_.Spki(),
        OpenSsl("pkey -in KEY -pubout"),
        OpenSsl("ec -in KEY -pubout -conv_form compressed -param_enc explicit"),
        Certificate(),
        Certificate() + issuer,
        OpenSsl("x509 -outform DER", Certificate()),
        OpenSsl("req -new -key KEY -subj /CN=a -text"),
        OpenSsl("req -new -key KEY -subj /CN=a -outform DER"),
        Jwk(),
        point_,
        hex + "\n",
        "0x" + compressed,
        hex.substr(2),
        "04:" + hex.substr(2),
        absl::Base64Escape(key_.Spki()),
        absl::Base64Escape(Certificate()),
        absl::Base64Escape(Jwk()),
        StrReplaceAll(Jwk(), {{"\"EC\"", "\"EC-HSM\""}}),
        Listed(key_),
        R"({"keys": [{"kty": "RSA"}, )" + Jwk() + "]}"}) {
    SCOPED_TRACE(absl::CEscape(content));
    EXPECT_EQ(LoadPublicKeys(Write("a", content), "", backend_).value(),
              std::vector{key_.public_key()});
    EXPECT_EQ(ParsePublicKey(AsBytes(content)).value(), key_.public_key());
    ExpectRefused(content, "where a private key is needed");
  }
  EXPECT_EQ(LoadPublicKeys(Write("a", issuer + pem_), "", backend_).value(),
            std::vector{key_.public_key()});
}

TEST_F(KeyFileTest, ASetGivesEachKeyThatCanVerify) {
  const auto load = [this](const string& content) {
    return LoadPublicKeys(Write("a", content), "", backend_);
  };
  const OpenSslKey other;
  const string list = Listed(key_) + Listed(OpenSslKey::NewX25519()) +
                      Listed(OpenSslKey(), "agreement") + Listed(other);
  EXPECT_EQ(load(list).value(),
            (std::vector{key_.public_key(), other.public_key()}));
  EXPECT_FALSE(load(list.substr(0, list.size() - 9)).ok());
  EXPECT_THAT(ParsePublicKey(AsBytes(list)).status().ToString(),
              HasSubstr("several public keys"));

  const string unusable =
      R"({"keys": [{"kty": "RSA"}, 5, {"kty": "EC", "crv": "P-384"})";
  EXPECT_THAT(load(unusable + "]}").status().ToString(),
              HasSubstr("type \"RSA\""));
  EXPECT_EQ(load(unusable + "," + Jwk(R"(, "use": "enc")") + "," +
                 Jwk(R"(, "key_ops": ["deriveKey"])") + "," +
                 Jwk(R"(, "use": "sig")") + "," +
                 Jwk(R"(, "key_ops": ["verify"])") + "]}")
                .value(),
            std::vector(2, key_.public_key()));
  // A signed line vouches for no key.
  EXPECT_FALSE(
      load(StrReplaceAll(Listed(key_), {{"purpose", "signature"}})).ok());
}

TEST_F(KeyFileTest, RefusesUnusablePublicKeys) {
  string off_curve = key_.Spki();
  off_curve.back() ^= 1;
  const std::pair<string, const char*> cases[] = {
      {pem_, "where a public key is needed"},
      {off_curve, "not on P-256"},
      {key_.Spki() + OpenSslKey().Spki(), "several public keys"},
      {R"({"kty": "EC", "crv": "P-256", "x": 5})", "\"x\" is missing"},
      {string(1 << 19, '['), "no key"},
  };
  for (const auto& [content, cause] : cases) {
    EXPECT_THAT(string(ParsePublicKey(AsBytes(content)).status().message()),
                HasSubstr(cause));
  }
}

}  // namespace
}  // namespace siglane::test
