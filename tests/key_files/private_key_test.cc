#include <sys/stat.h>

#include <random>
#include <variant>

#include "tests/key_files/key_file_test.h"

namespace siglane::test {
namespace {

TEST_F(KeyFileTest, LoadsWhatOpenSslWrites) {
  for (const char* command :
       {"pkey -in KEY", "pkcs8 -topk8 -nocrypt -in KEY -outform DER",
        "ec -in KEY", "ec -in KEY -outform DER", "ec -in KEY -text",
        "pkey -in KEY -text", "ec -in KEY -no_public",
        "ec -in KEY -conv_form compressed", "ec -in KEY -conv_form hybrid",
        "ec -in KEY -param_enc explicit",
        "pkey -in KEY -ec_param_enc explicit -ec_conv_form compressed"}) {
    SCOPED_TRACE(command);
    ExpectLoads(OpenSsl(command));
  }
}

TEST_F(KeyFileTest, PassesOverWhatSurroundsTheKey) {
  const string foreign = OpenSsl(
      "req -x509 -newkey ed25519 -nodes -keyout /dev/null -subj /CN=ca -text");
  for (const string& other :
       {OpenSsl("ecparam -name prime256v1"), Certificate(), foreign,
        string("Bag Attributes\n    localKeyID: 01 00\nKey Attributes: <No>\n"),
        string("-----BEGIN CERTIFICATE-----\nMIIB\n")}) {
    ExpectLoads(other + pem_);
    ExpectLoads(pem_ + other);
  }
  ExpectLoads(HexStringToBytes(kCurveOid) + Sec1(key_.Scalar()) + "\n");
}

TEST_F(KeyFileTest, IgnoresLayoutAndTextEncoding) {
  for (const char* newline :
       {"\r\n", "\r", "\n\n", "  \t\n    ", "", " ", "\\n", "\\r\\n"}) {
    ExpectLoads(StrReplaceAll(pem_, {{"\n", newline}}));
  }
  for (const string& text : {pem_, PrivateJwk(key_.Scalar())}) {
    ExpectLoads("\xEF\xBB\xBF" + text);
    ExpectLoads("\xFF\xFE" + Utf16(text, false));
    ExpectLoads("\xFE\xFF" + Utf16(text, true));
    ExpectLoads(Utf16(text, false));
    ExpectLoads(absl::Base64Escape(text));
  }
  ExpectLoads("-----BEGIN EC PRIVATE KEY-----\n" +
              absl::Base64Escape(Sec1(key_.Scalar(), point_)) +
              "\n-----END EC PRIVATE KEY-----");
}

TEST_F(KeyFileTest, EncryptedKeysNeedTheirPassphrase) {
  for (const char* command :
       {"pkcs8 -topk8", "pkcs8 -topk8 -outform DER", "pkcs8 -topk8 -scrypt",
        "ec -aes128", "ec -des3"}) {
    SCOPED_TRACE(command);
    const string sealed =
        OpenSsl(command + string(" -in KEY -passout pass:sesame"));
    passphrase_ = "";
    ExpectRefused(sealed, "encrypted private key; give --passphrase-file");
    passphrase_ = Write("pass", "");
    ExpectRefused(sealed, "passphrase is empty");
    passphrase_ = Write("pass", "barley\n");
    ExpectRefused(sealed, "passphrase does not open");
    for (const string& line :
         {string("sesame"), string("sesame \n"), string("sesame\r\nmore\n"),
          "\xFF\xFE" + Utf16("sesame\r\n", false)}) {
      passphrase_ = Write("pass", line);
      ExpectLoads(sealed);
    }
    if (sealed[0] == '-') ExpectLoads(StrReplaceAll(sealed, {{"\n", ""}}));
  }
  passphrase_ = Write("pass", "sesame\r\n");
  ExpectLoads(OpenSsl("pkcs8 -topk8 -in KEY -passout file:" + passphrase_));
  ExpectLoads(pem_);
}

TEST_F(KeyFileTest, LoadsUnusualButValidStructures) {
  const string bare = Sec1(key_.Scalar(), "", "");
  const string key_usage = HexStringToBytes("300b0603551d0f310403020080");
  ExpectLoads(Pkcs8(bare, Tlv(0xA0, key_usage)));
  ExpectLoads(Pkcs8(bare, Tlv(0x81, '\0' + point_)));
  ExpectLoads(Sec1('\0' + key_.Scalar()));
  ExpectLoads(R"({"keys": [)" + PrivateJwk(key_.Scalar()) + "]}");

  const string low = key_.Scalar().substr(1);
  const string spki =
      OpenSsl("pkey -inform DER -pubout -outform DER", Sec1('\0' + low));
  for (const string& scalar : {low, '\0' + low}) {
    EXPECT_EQ(AsChars(Load(Sec1(scalar)).value().public_key().Spki()), spki);
  }
}

TEST_F(KeyFileTest, EveryBitOfExplicitParametersCounts) {
  const string command =
      "ecparam -name prime256v1 -param_enc explicit -outform DER";
  ExpectLoads(Sec1(key_.Scalar(), "", OpenSsl(command + " -no_seed")));
  const string parameters = OpenSsl(command);
  for (size_t i = 0; i < parameters.size(); ++i) {
    string changed = parameters;
    changed[i] ^= static_cast<char>(1 << i % 8);
    EXPECT_FALSE(Load(Sec1(key_.Scalar(), "", changed)).ok()) << "byte " << i;
  }
  // With the public key as the generator, the scalar 1 would match it.
  string forged = parameters;
  forged.replace(forged.find(HexStringToBytes("046b17d1")), 65, point_);
  ExpectRefused(Sec1("\x01", point_, forged), "explicit curve parameters");
}

TEST_F(KeyFileTest, SaysWhatAnUnusableFileHolds) {
  ExpectRefused(OpenSsl("ecparam -name secp224r1 -genkey"), "curve P-224");
  ExpectRefused(OpenSsl("ecparam -name secp256k1 -genkey"), "curve secp256k1");
  ExpectRefused(OpenSsl("genpkey -algorithm ed25519"), "algorithm ED25519");
  ExpectRefused(OpenSsl("genrsa 512"), "algorithm RSA");
  ExpectRefused(OpenSsl("genrsa -traditional 512"), "algorithm RSA");
  ExpectRefused(OpenSsl("ecparam -name prime256v1"), "parameters, but no key");
  ExpectRefused(OpenSsl("pkcs12 -export -nocerts -inkey KEY -passout pass:"),
                "PKCS#12");
  ExpectRefused(StrReplaceAll(pem_, {{"PRIVATE", "OPENSSH PRIVATE"}}),
                "OpenSSH private key");
  ExpectRefused("ecdsa-sha2-nistp256 AAAAE2Vj a@b\n", "OpenSSH public key");
  ExpectRefused(R"({"kty": "oct", "k": "AAAA"})", "type \"oct\"");
  ExpectRefused(absl::BytesToHexString(key_.Scalar()), "bare 32-byte number");
  ExpectRefused(
      "-----BEGIN ENCRYPTED SIGSTORE PRIVATE KEY-----\n" +
          absl::Base64Escape("{}") +
          "\n-----END ENCRYPTED SIGSTORE PRIVATE KEY-----\n",
      "the label \"ENCRYPTED SIGSTORE PRIVATE KEY\", which is not read");
  ExpectRefused(StrReplaceAll(pem_, {{"KEY-----\nM", "KEY\nM"}}), "cut short");
  ExpectRefused(point_ + key_.Scalar(), "raw form of X9.63");
  ExpectRefused(string("\x04\x00\xCB\xC6", 4), "no key: expected PEM");
  ExpectRefused("// Ours.\n" + Jwk(), "JWK within other text");
  ExpectRefused(R"({"key": 1})", "JSON with no key");
  ExpectRefused(Jwk(", \"a\": " + string(400'000, '[') + string(400'000, ']')),
                "more than 32 deep");
  ExpectRefused("", "empty");
  ExpectRefused(" \r\n", "empty");
  ExpectRefused(pem_.substr(0, 150), "cut short");
  ExpectRefused(Sec1(key_.Scalar()).substr(0, 45), "cut short");
  ExpectRefused(PrivateJwk(key_.Scalar()).substr(0, 160), "cut short");
  ExpectRefused(pem_ + OpenSslKey().PrivatePem(), "2 private keys");
  ExpectRefused(Sec1(key_.Scalar(), "", ""), "names no curve");
  ExpectRefused(pem_ + string(1 << 20, '\n'), "limit of 1 MiB");
}

TEST_F(KeyFileTest, ReportsWhatIsNotAFile) {
  ASSERT_EQ(mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  const std::pair<string, const char*> cases[] = {
      {folder_ / "a\nb", "a\\nb: cannot open it: No such file"},
      {folder_.path(), "Is a directory"},
      {folder_ / "pipe", "empty"},
      {"/dev/zero", "limit"}};
  for (const auto& [file, cause] : cases) {
    EXPECT_THAT(string(LoadPrivateKey(file, "", backend_).status().message()),
                HasSubstr(cause));
  }
}

TEST_F(KeyFileTest, RefusesBadScalarsAndMismatchedHalves) {
  for (const string& scalar : {string(32, 0), HexStringToBytes(kOrder),
                               string(32, '\xFF'), '\x01' + key_.Scalar()}) {
    ExpectRefused(Sec1(scalar), "0 or at least");
    ExpectRefused(PrivateJwk(scalar), "0 or at least");
  }
  const OpenSslKey other;
  ExpectRefused(Sec1(key_.Scalar(), PointOf(other)), "does not match");
  ExpectRefused(Sec1(key_.Scalar(), string(65, 4)), "does not match");
  ExpectRefused(Pkcs8(Sec1(key_.Scalar()), Tlv(0x81, '\0' + PointOf(other))),
                "does not match");
  ExpectRefused(PrivateJwk(other.Scalar()), "does not match");
  EXPECT_FALSE(
      LoadPublicKeys(Write("a", PrivateJwk(other.Scalar())), "", backend_)
          .ok());
}

TEST_F(KeyFileTest, DamageNeverYieldsAnotherKey) {
  std::mt19937 random(1);
  for (const string& sample :
       {pem_, Sec1(key_.Scalar(), point_), PrivateJwk(key_.Scalar())}) {
    for (size_t i = 0; i < sample.size(); ++i) {
      string changed = sample;
      changed[i] = static_cast<char>(random());
      for (const string& content : {changed, sample.substr(0, i)}) {
        const absl::StatusOr<PrivateKey> key = Load(content);
        EXPECT_TRUE(!key.ok() || key->public_key() == key_.public_key()) << i;
      }
    }
  }
}

TEST_F(KeyFileTest, WritesWhatOpenSslWould) {
  const PrivateKey key = Load(pem_).value();
  ASSERT_TRUE(WritePrivateKey(key, folder_ / "new", "").ok());
  EXPECT_EQ(ReadFile(folder_ / "new"), pem_);
  EXPECT_EQ(PublicKeyPem(key.public_key()), OpenSsl("pkey -in KEY -pubout"));

  const string sealed = folder_ / "sealed";
  EXPECT_FALSE(WritePrivateKey(key, sealed, Write("pass", "\n")).ok());
  ASSERT_TRUE(WritePrivateKey(key, sealed, Write("pass", "sesame\n")).ok());
  EXPECT_THAT(ReadFile(sealed), HasSubstr("BEGIN ENCRYPTED"));
  EXPECT_EQ(OpenSsl("pkey -passin pass:sesame -in " + sealed), pem_);
}

}  // namespace
}  // namespace siglane::test
