#include <utility>

#include "tests/key_files/key_file_test.h"

namespace siglane::test {
namespace {

class X25519FileTest : public KeyFileTest {
 protected:
  string Okp(const string& more = "") {
    return R"({"kty": "OKP", "crv": "X25519", "x": ")" +
           absl::WebSafeBase64Escape(share_) + '"' + more + "}";
  }
  // RFC 5958's second version, which may state the public half.
  string WithHalf(const string& secret, const string& share) {
    return Tlv(0x30, Tlv(2, "\x01") + der_.substr(5, 7) +
                         Tlv(4, Tlv(4, secret)) + Tlv(0x81, '\0' + share));
  }
  absl::StatusOr<PrivateKey> LoadAny(const string& content) {
    return LoadAnyPrivateKey(Write("a", content), passphrase_, backend_);
  }

  const string x_pem_ = OpenSsl("genpkey -algorithm X25519");
  const string der_ = OpenSsl("pkey -outform DER", x_pem_);
  const string spki_ = OpenSsl("pkey -pubout -outform DER", x_pem_);
  const string secret_ = der_.substr(16);
  const string share_ = spki_.substr(12);
};

TEST_F(X25519FileTest, LoadsPrivateKeysButNotForSigning) {
  passphrase_ = Write("pass", "sesame\n");
  for (const string& content :
       {x_pem_, der_, OpenSsl("pkey -text", x_pem_), Utf16(x_pem_, false),
        OpenSsl("pkcs8 -topk8 -passout pass:sesame", x_pem_),
        WithHalf(secret_, share_),
        Okp(R"(, "d": ")" + absl::WebSafeBase64Escape(secret_) + '"')}) {
    SCOPED_TRACE(absl::CEscape(content));
    const auto key = LoadAny(content).value();
    EXPECT_EQ(AsChars(key.public_key().Spki()), spki_);
    EXPECT_EQ(
        LoadAnyPublicKey(Write("a", content), passphrase_, backend_).value(),
        key.public_key());
    EXPECT_FALSE(ParseAnyPublicKey(AsBytes(content)).ok());
    ExpectRefused(content, "X25519, which is only for key agreement");
  }
  EXPECT_EQ(LoadAny(pem_).value().public_key(), key_.public_key());
}

TEST_F(X25519FileTest, LoadsPublicKeysButNotForVerifying) {
  const string pem = OpenSsl("pkey -pubout", x_pem_);
  for (const string& content :
       {spki_, pem, Okp(), absl::BytesToHexString(share_) + "\r\n",
        absl::Base64Escape(share_) + "\n", absl::Base64Escape(spki_),
        OpenSsl("x509 -new -subj /CN=a -key KEY -force_pubkey " +
                Write("b", pem))}) {
    SCOPED_TRACE(absl::CEscape(content));
    EXPECT_EQ(AsChars(ParseAnyPublicKey(AsBytes(content)).value().Spki()),
              spki_);
    EXPECT_EQ(
        AsChars(
            LoadAnyPublicKey(Write("a", content), "", backend_).value().Spki()),
        spki_);
    EXPECT_FALSE(ParsePublicKey(AsBytes(content)).ok());
    EXPECT_FALSE(LoadPublicKeys(Write("a", content), "", backend_).ok());
    EXPECT_FALSE(LoadAny(content).ok());
  }
  EXPECT_EQ(AsChars(ParseAnyPublicKey(AsBytes(Jwk())).value().Point()), point_);
  for (const string& content :
       {string(43, 'g'), string(32, 'g'), spki_.substr(0, 32)}) {
    EXPECT_FALSE(ParseAnyPublicKey(AsBytes(content)).ok());
  }
}

TEST_F(X25519FileTest, SaysWhatIsWrong) {
  const std::pair<string, const char*> cases[] = {
      {Tlv(0x30, der_.substr(2, 10) + Tlv(4, secret_)), "as Java 11 writes it"},
      {WithHalf(secret_, secret_), "does not match"},
      {WithHalf(secret_.substr(1), share_), "32 bytes"},
      {WithHalf(secret_, share_ + '\0'), "32 bytes"},
      {WithHalf(string(32, 0), share_), "all zeros"},
      {absl::Base64Escape(secret_), "bare 32-byte number"},
      {x_pem_ + pem_, "2 private keys"},
      {OpenSsl("genpkey -algorithm X448"), "X448, not P-256, X25519"},
      {StrReplaceAll(Okp(), {{"X25519", "Ed25519"}}), "curve \"Ed25519\""}};
  for (const auto& [content, cause] : cases) {
    EXPECT_THAT(string(LoadAny(content).status().message()), HasSubstr(cause));
  }
}

TEST_F(X25519FileTest, WritesWhatOpenSslWould) {
  const auto key = LoadAny(x_pem_).value();
  ASSERT_TRUE(WritePrivateKey(key, folder_ / "new", "").ok());
  EXPECT_EQ(ReadFile(folder_ / "new"), x_pem_);
  EXPECT_EQ(PublicKeyPem(key.public_key()), OpenSsl("pkey -pubout", x_pem_));
}

}  // namespace
}  // namespace siglane::test
