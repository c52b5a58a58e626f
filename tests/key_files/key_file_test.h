// Key files as users bring them, made by the openssl program or by hand.

#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/err.h>

#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "crypto/backend.h"
#include "crypto/key_file.h"
#include "tests/key_files/tlv.h"
#include "tests/support/files.h"
#include "tests/support/openssl_key.h"
#include "tests/support/process.h"

namespace siglane::test {

using absl::HexStringToBytes;
using absl::StrReplaceAll;
using std::string;
using testing::HasSubstr;
using testing::Not;

inline constexpr char kOrder[] =
    "ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551";
inline constexpr char kCurveOid[] = "06082a8648ce3d030107";

inline string Sec1(const string& scalar, const string& point = "",
                   const string& parameters = HexStringToBytes(kCurveOid)) {
  return Tlv(0x30, Tlv(2, "\x01") + Tlv(4, scalar) +
                       (parameters.empty() ? "" : Tlv(0xA0, parameters)) +
                       (point.empty() ? "" : Tlv(0xA1, Tlv(3, '\0' + point))));
}

inline string Pkcs8(const string& sec1, const string& tail) {
  return Tlv(0x30, Tlv(2, string(1, 0)) +
                       Tlv(0x30, HexStringToBytes(string("06072a8648ce3d0201") +
                                                  kCurveOid)) +
                       Tlv(4, sec1) + tail);
}

inline string Utf16(const string& ascii, bool big_endian) {
  string wide;
  for (const char c : ascii) wide += big_endian ? string{0, c} : string{c, 0};
  return wide;
}

inline string PointOf(const OpenSslKey& key) { return key.Spki().substr(26); }

class KeyFileTest : public testing::Test {
 protected:
  // Runs openssl; the word KEY stands for a file that holds key_.
  string OpenSsl(const string& command, const string& input = "") {
    std::vector<string> words = absl::StrSplit("openssl " + command, ' ');
    std::ranges::replace(words, string("KEY"), Write("key", pem_));
    const Outcome outcome = RunProgram(words, {.input = input});
    EXPECT_EQ(outcome.exit_code, 0) << command << ": " << outcome.err;
    return outcome.out;
  }

  string Write(const string& name, const string& content) {
    WriteFile(folder_ / name, content);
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
  static string Listed(const OpenSslKey& key,
                       const string& purpose = "signing") {
    return R"({"key_id":"k","purpose":")" + purpose + R"(","public_key":")" +
           absl::Base64Escape(key.Spki()) + "\"}\n";
  }
  string Certificate() { return OpenSsl("req -x509 -key KEY -subj /CN=a"); }

  const Backend& backend_ = *Backend::Select().value();
  const TempFolder folder_;
  const OpenSslKey key_;
  const string pem_ = key_.PrivatePem();
  const string point_ = PointOf(key_);
  string passphrase_;
};

}  // namespace siglane::test
