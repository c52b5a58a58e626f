// Key files as users bring them, made by the openssl program or by hand.

#include "crypto/key_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/err.h>
#include <sys/stat.h>

#include <random>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "crypto/backend.h"
#include "tests/key_files/tlv.h"
#include "tests/support/files.h"
#include "tests/support/openssl_key.h"
#include "tests/support/process.h"

namespace siglane {
namespace {

using absl::HexStringToBytes;
using absl::StrReplaceAll;
using std::string;
using test::Tlv;
using testing::HasSubstr;
using testing::Not;

constexpr char kOrder[] =
    "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551";
constexpr char kCurveOid[] = "06082a8648ce3d030107";

string Sec1(const string& scalar, const string& point = "",
            const string& parameters = HexStringToBytes(kCurveOid)) {
  return Tlv(0x30, Tlv(2, "\x01") + Tlv(4, scalar) +
                       (parameters.empty() ? "" : Tlv(0xA0, parameters)) +
                       (point.empty() ? "" : Tlv(0xA1, Tlv(3, '\0' + point))));
}

string Pkcs8(const string& sec1, const string& tail) {
  return Tlv(0x30, Tlv(2, string(1, 0)) +
                       Tlv(0x30, HexStringToBytes(string("06072a8648ce3d0201") +
                                                  kCurveOid)) +
                       Tlv(4, sec1) + tail);
}

string Utf16(const string& ascii, bool big_endian) {
  string wide;
  for (const char c : ascii) wide += big_endian ? string{0, c} : string{c, 0};
  return wide;
}

string PointOf(const test::OpenSslKey& key) { return key.Spki().substr(26); }

class KeyFileTest : public testing::Test {
 protected:
  // Runs openssl; the word KEY stands for a file that holds key_.
  string OpenSsl(const string& command, const string& input = "") {
    std::vector<string> words = absl::StrSplit("openssl " + command, ' ');
    std::ranges::replace(words, string("KEY"), Write("key", pem_));
    const test::Outcome outcome = test::RunProgram(words, {.input = input});
    EXPECT_EQ(outcome.exit_code, 0) << command << ": " << outcome.err;
    return outcome.out;
  }

  string Write(const string& name, const string& content) {
    test::WriteFile(folder_ / name, content);
    return folder_ / name;
  }

  absl::StatusOr<PrivateKey> Load(const string& content) {
    return LoadPrivateKey(Write("sample.txt", content), passphrase_, backend_);
  }

  void ExpectLoads(const string& content) {
    const absl::StatusOr<PrivateKey> key = Load(content);
    ASSERT_TRUE(key.ok()) << key.status() << "\n" << absl::CEscape(content);
    EXPECT_EQ(key->public_key(), key_.public_key());
    EXPECT_EQ(Number::FromWords(key->ExposeSecret()),
              kP256.Read(AsBytes(key_.Scalar()).data()));
  }

  void ExpectRefused(const string& content, const string& cause) {
    const string message(Load(content).status().message());
    EXPECT_THAT(message, HasSubstr("sample.txt: "));
    EXPECT_THAT(message, HasSubstr(cause));
    EXPECT_THAT(message.substr(message.find(": ") + 1),
                Not(testing::ContainsRegex("[A-Za-z0-9+/_]{16}")));
    EXPECT_EQ(ERR_peek_error(), 0);
  }

  string Jwk(const string& more = "") {
    return R"({"kty": "EC", "crv": "P-256", "x": ")" +
           absl::WebSafeBase64Escape(point_.substr(1, 32)) + R"(", "y": ")" +
           absl::WebSafeBase64Escape(point_.substr(33)) + '"' + more + "}";
  }
  string PrivateJwk(const string& scalar) {
    return Jwk(",\n \"d\" : \"" + absl::WebSafeBase64Escape(scalar) + '"');
  }
  // As `siglane keys --json` writes it.
  static string Listed(const test::OpenSslKey& key,
                       const string& purpose = "signing") {
    return R"({"key_id":"k","purpose":")" + purpose + R"(","public_key":")" +
           absl::Base64Escape(key.Spki()) + "\"}\n";
  }
  string Certificate() { return OpenSsl("req -x509 -key KEY -subj /CN=a"); }

  const Backend& backend_ = *Backend::Select().value();
  const test::TempFolder folder_;
  const test::OpenSslKey key_;
  const string pem_ = key_.PrivatePem();
  const string point_ = PointOf(key_);
  string passphrase_;
};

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

TEST(TextDecoderTest, ReadsWhatIconvWritesHoweverItIsCut) {
  const string text = "{\x7F\u0080\u07FF\u0800\uFFFD\U00010000\U0010FFFF\r\n";
  for (const char* encoding :
       {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"}) {
    for (const char* mark : {"", "\uFEFF"}) {
      const string saved =
          test::RunProgram({"iconv", "-f", "UTF-8", "-t", encoding},
                           {.input = mark + text})
              .out;
      for (size_t step = 1; step <= 5; ++step) {
        string got;
        TextDecoder decoder;
        for (size_t at = 0; at < saved.size(); at += step) {
          decoder.Add(saved.substr(at, step), got);
        }
        decoder.Add({}, got);
        EXPECT_EQ(got, text) << encoding << mark << step;
      }
    }
  }
}

TEST(TextDecoderTest, ABrokenUnitIsNeverValidText) {
  const string start = Utf16("ab", false);
  EXPECT_EQ(ToUtf8(start + "c"), "ab\xFF");
  EXPECT_EQ(ToUtf8(start + "\x01\xD8"), "ab\xFF");
  EXPECT_EQ(ToUtf8(start + "\x01\xD8" + start), "ab\xFF" + string("ab"));
  EXPECT_EQ(ToUtf8(start + "\x01\xDC" + start), "ab\xFF" + string("ab"));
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
  const test::OpenSslKey other;
  const string list = Listed(key_) + Listed(test::OpenSslKey::NewX25519()) +
                      Listed(test::OpenSslKey(), "agreement") + Listed(other);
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
      {key_.Spki() + test::OpenSslKey().Spki(), "several public keys"},
      {R"({"kty": "EC", "crv": "P-256", "x": 5})", "\"x\" is missing"},
      {string(1 << 19, '['), "no key"},
  };
  for (const auto& [content, cause] : cases) {
    EXPECT_THAT(string(ParsePublicKey(AsBytes(content)).status().message()),
                HasSubstr(cause));
  }
}

TEST_F(KeyFileTest, SaysWhatAnUnusableFileHolds) {
  ExpectRefused(OpenSsl("ecparam -name secp384r1 -genkey"), "curve P-384");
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
  ExpectRefused(pem_ + test::OpenSslKey().PrivatePem(), "2 private keys");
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
  const test::OpenSslKey other;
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
      {OpenSsl("genpkey -algorithm X448"), "X448, not P-256 or X25519"},
      {StrReplaceAll(Okp(), {{"X25519", "Ed25519"}}), "curve \"Ed25519\""}};
  for (const auto& [content, cause] : cases) {
    EXPECT_THAT(string(LoadAny(content).status().message()), HasSubstr(cause));
  }
}

TEST_F(X25519FileTest, WritesWhatOpenSslWould) {
  const auto key = LoadAny(x_pem_).value();
  ASSERT_TRUE(WritePrivateKey(key, folder_ / "new", "").ok());
  EXPECT_EQ(test::ReadFile(folder_ / "new"), x_pem_);
  EXPECT_EQ(PublicKeyPem(key.public_key()), OpenSsl("pkey -pubout", x_pem_));
}

TEST_F(KeyFileTest, WritesWhatOpenSslWould) {
  const PrivateKey key = Load(pem_).value();
  ASSERT_TRUE(WritePrivateKey(key, folder_ / "new", "").ok());
  EXPECT_EQ(test::ReadFile(folder_ / "new"), pem_);
  EXPECT_EQ(PublicKeyPem(key.public_key()), OpenSsl("pkey -in KEY -pubout"));

  const string sealed = folder_ / "sealed";
  EXPECT_FALSE(WritePrivateKey(key, sealed, Write("pass", "\n")).ok());
  ASSERT_TRUE(WritePrivateKey(key, sealed, Write("pass", "sesame\n")).ok());
  EXPECT_THAT(test::ReadFile(sealed), HasSubstr("BEGIN ENCRYPTED"));
  EXPECT_EQ(OpenSsl("pkey -passin pass:sesame -in " + sealed), pem_);
}

}  // namespace
}  // namespace siglane
