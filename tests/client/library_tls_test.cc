// The client library over TLS, and the secrets that it carries.

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/sslerr.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <sstream>

#include "tests/client/library_test.h"
#include "tests/support/certificates.h"

namespace siglane::test {
namespace {

using std::string;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

// `inverted` has every bit flipped, so that it is not itself a copy.
bool InWritableMemory(const string& inverted) {
  constexpr size_t kLargest = size_t{64} << 20;  // Not a sanitizer's shadow.
  const int memory = open("/proc/self/mem", O_RDONLY);
  std::istringstream maps(ReadFile("/proc/self/maps"));
  string page(1 << 16, '\0');
  const size_t step = page.size() - inverted.size();
  bool found = false;
  for (string line; std::getline(maps, line);) {
    const size_t begin = std::stoull(line, nullptr, 16);
    const size_t end =
        std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
    if (line.find(" rw") == string::npos || end - begin > kLargest) continue;
    for (size_t at = begin; at < end; at += step) {
      if (pread(memory, page.data(), page.size(), at) <= 0) break;
      for (size_t i = 0;
           (i = page.find(static_cast<char>(~inverted[0]), i)) <= step; ++i) {
        found |= std::equal(
            inverted.begin(), inverted.end(), &page[i],
            [](char a, char b) { return a == static_cast<char>(~b); });
      }
      explicit_bzero(page.data(), page.size());
    }
  }
  close(memory);
  return found;
}

class ClientTlsTest : public SignedTest {
 protected:
  void Start(std::vector<string> flags) {
    WriteFile(tls_ / "policy.toml", R"(version = 1
[[allow]]
identities = ["dns:signer.test"]
keys = ["main"]
methods = ["SignBatch", "DeriveBatch"])");
    flags.insert(flags.end(),
                 {"--listen", server_ ? server_->listening_on() : "127.0.0.1:0",
                  "--policy", tls_ / "policy.toml"});
    server_.emplace(ServerSetup{.keys = {{"main", key_}}, .flags = flags});
  }
  // Later options replace earlier ones.
  Client Open(const Client::Options& more = {}) const {
    Client::Options options = {{"server", server_->listening_on()},
                               {"server-ca", tls_ / "ca.crt"},
                               {"client-cert", tls_ / "client.crt"},
                               {"client-key", tls_ / "client.key"}};
    options.insert(options.end(), more.begin(), more.end());
    return Client(options);
  }
  string VerifyWith(const Client::Options& more) const {
    Client client = Open(more);
    return Verify(client);
  }

  const TlsFolder tls_;
  const Certificate signer_ = tls_.Add("client", "DNS:signer.test");
  std::optional<StartedServer> server_;
};

TEST_F(ClientTlsTest, CarriesLargeBatchesAndSurvivesFork) {
  Start(tls_.ServerFlags());
  Client client = Open();
  for (const auto& result : client.Call(std::vector(10'000, Forged()))) {
    ASSERT_EQ(Summary(*result), "invalid");
  }
  EXPECT_TRUE(BothHold([&] { return Signs(client); },
                       [&] { EXPECT_TRUE(Signs(client)); }));
  // A program that speaks TLS itself may leave errors in OpenSSL's queue.
  ERR_raise(ERR_LIB_SSL, SSL_R_BAD_LENGTH);
  EXPECT_EQ(VerifyWith({{"server-name", "localhost"}}), "valid");
}

TEST_F(ClientTlsTest, NoCopyOfASecretOutlastsItsResult) {
  Start(tls_.ServerFlags());
  const StartedServer local;
  const Peer peer(SIGLANE_X25519);
  for (const string& address :
       {server_->listening_on(), local.listening_on()}) {
    Client client = Open({{"server", address}});
    std::vector<Client::Result> results = client.Call(std::vector(
        600,
        siglane_derive_item{nullptr, BytesOf(peer.share), SIGLANE_X25519}));
    ASSERT_EQ(Summary(*results.back()), "ok");
    string inverted;
    for (const char byte : ViewOf(results.back()->output)) {
      inverted += static_cast<char>(~byte);
    }
    // The search would stop at every byte of an empty page.
    inverted.erase(0, inverted.find_first_not_of('\xff'));
    EXPECT_TRUE(InWritableMemory(inverted));
    results.clear();
    EXPECT_FALSE(InWritableMemory(inverted)) << address;
  }
}

TEST_F(ClientTlsTest, TrustsOnlyTheRightAuthorityAndName) {
  Start(tls_.ServerFlags());
  const TlsFolder foreign;
  const auto untrusted = [](const char* cause) {
    return AllOf(StartsWith("UNAVAILABLE"), HasSubstr("not trusted"),
                 HasSubstr(cause));
  };
  EXPECT_THAT(VerifyWith({{"server-ca", foreign / "ca.crt"}}), untrusted(""));
  EXPECT_THAT(VerifyWith({{"server-ca", ""}}), untrusted(""));
  for (const char* name : {"other.test", "127.0.0.9", "common.test"}) {
    EXPECT_THAT(VerifyWith({{"server-name", name}}), untrusted("mismatch"));
  }
  tls_.Add("server", "IP:127.0.0.9");
  Start(tls_.ServerFlags());
  EXPECT_THAT(VerifyWith({}), untrusted("mismatch"));
  EXPECT_THAT(VerifyWith({{"server-name", "common.test"}}),
              untrusted("mismatch"));
}

TEST_F(ClientTlsTest, AMismatchOfEitherSideIsExplained) {
  Start(tls_.ServerFlags());
  const TlsFolder foreign;
  foreign.Add("client", "DNS:signer.test");
  const Client::Options none = {
      {"server-ca", ""}, {"client-cert", ""}, {"client-key", ""}};
  const auto explained = AllOf(StartsWith("UNAVAILABLE"), HasSubstr("TLS"));
  EXPECT_THAT(VerifyWith(none), explained);
  EXPECT_THAT(VerifyWith({{"client-cert", ""}, {"client-key", ""}}), explained);
  EXPECT_THAT(VerifyWith({{"client-cert", foreign / "client.crt"},
                          {"client-key", foreign / "client.key"}}),
              explained);
  Start({"--insecure"});
  EXPECT_THAT(VerifyWith({}), explained);
  EXPECT_EQ(VerifyWith(none), "valid");
}

TEST_F(ClientTlsTest, ANewConnectionUsesTheFilesAsTheyLastWereWhole) {
  Start(tls_.ServerFlags());
  tls_.Add("client", "DNS:stranger.test");
  Client client = Open();
  EXPECT_EQ(Verify(client), "valid");
  EXPECT_THAT(
      Summary(*client.Call(siglane_sign_item{"main", BytesOf(digest_)})),
      StartsWith("DENIED"));
  signer_.Write(tls_ / "client");
  Start(tls_.ServerFlags());
  EXPECT_TRUE(Signs(client));
  remove(tls_ / "client.key");
  Start(tls_.ServerFlags());
  EXPECT_TRUE(Signs(client));
}

}  // namespace
}  // namespace siglane::test
