// TLS files as users bring them, for the server and for its clients.

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "base/tidy_pem.h"
#include "tests/cli/command_test.h"
#include "tests/support/certificates.h"
#include "tests/support/server_process.h"

namespace siglane::test {
namespace {

using std::string;

TEST(TidyPemTest, RevivesNoBlockThatIsOutOfUse) {
  const string pem = TestCa().pem();
  const string other = TestCa().pem();
  EXPECT_EQ(string(TidyPem("# " + other + "text\n" + pem + "#" + other)), pem);
  EXPECT_EQ(
      string(TidyPem("CA=\"" + absl::StrReplaceAll(pem + other, {{"\n", ""}}) +
                     '"')),
      pem + other);
}

class TlsFilesTest : public CommandTest {
 protected:
  TlsFilesTest() { tls_.Add("client", "DNS:client.test"); }

  string ClientFlags(const string& address) const {
    return " --server " + address + " --server-ca " +
           (tls_ / "ca.crt").string() + " --client-cert " +
           (tls_ / "client.crt").string() + " --client-key " +
           (tls_ / "client.key").string();
  }

  const TlsFolder tls_;
};

TEST_F(TlsFilesTest, LayoutAndTextEncodingMakeNoDifference) {
  std::map<string, string> files;
  for (const char* name :
       {"ca.crt", "server.crt", "server.key", "client.crt", "client.key"}) {
    files[name] = ReadFile(tls_ / name);
  }
  files["ca.crt"].insert(0, TestCa().pem());
  std::vector<string> flags = tls_.ServerFlags();
  flags.insert(flags.end(), {"--listen", "127.0.0.1:0"});
  for (const auto& [line_end, encoding] :
       std::vector<std::pair<string, string>>{
           {"\\n", "UTF-8"}, {" ", "UTF-8"}, {"\r\n\t  ", "UTF-16"}}) {
    SCOPED_TRACE(absl::CEscape(line_end));
    for (const auto& [name, pem] : files) {
      WriteFile(tls_ / name,
                Succeed("iconv -f UTF-8 -t " + encoding,
                        absl::StrReplaceAll(pem, {{"\n", line_end}})));
    }
    const StartedServer server({.flags = flags});
    Succeed("siglane keys" + ClientFlags(server.listening_on()));
    Succeed(
        "siglane load --sign-percent 0 --calls 1 --warmup-calls 0 --key-count "
        "1" +
        ClientFlags(server.listening_on()));
  }
}

TEST_F(TlsFilesTest, WhatIsNotReadIsNamed) {
  const string key = ReadFile(tls_ / "client.key");
  for (const auto& [content, cause] : std::vector<std::pair<string, string>>{
           {absl::Base64Escape(key), "decode it with `base64 -d`"},
           {Succeed("openssl pkey -outform DER", key), "not PEM text"},
           {Succeed("openssl ec -aes128 -passout pass:sesame", key),
            "encrypted"},
           {key.substr(0, 100), "no whole"}}) {
    WriteFile(tls_ / "client.key", content);
    ExpectFailure(Run("siglane keys" + ClientFlags("127.0.0.1:1")), 2, cause);
    ExpectFailure(Run("siglane serve --check --listen 127.0.0.1:0 "
                      "--metrics-listen none --tls-cert " +
                      (tls_ / "client.crt").string() + " --tls-key " +
                      (tls_ / "client.key").string()),
                  2, cause);
  }
}

}  // namespace
}  // namespace siglane::test
