// What the log and the metrics say of TLS clients that do not get in.

#include <gmock/gmock.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <thread>

#include "tests/access/operating.h"
#include "tests/faults/obstacles.h"
#include "tests/support/certificates.h"

namespace siglane::test {
namespace {

class RefusedTlsTest : public testing::Test {
 protected:
  ServerSetup Flags() const {
    ServerSetup setup = {.flags = files_.ServerFlags()};
    setup.flags.insert(setup.flags.end(), {"--listen", "127.0.0.1:0"});
    return setup;
  }

  // Each client has a loopback address of its own.
  void Connect(int host, std::vector<std::string> flags) const {
    flags.insert(
        flags.begin(),
        {"openssl", "s_client", "-connect", server_.listening_on(), "-bind",
         absl::StrCat("127.0.0.", host, ":0"), "-alpn", "h2"});
    RunProgram(flags);
  }
  std::vector<std::string> Showing(const Certificate& certificate) const {
    certificate.Write(files_ / "client");
    return {"-cert", files_ / "client.crt", "-key", files_ / "client.key"};
  }

  bool Reports(int host, const std::string& cause) const {
    const auto line = testing::ContainsRegex(absl::StrCat(
        "TLS handshake with 127.0.0.", host, ":[0-9]+ failed: [^\n]*", cause));
    return Soon([&] { return testing::Value(server_.log(), line); });
  }
  bool Counts(int failures) const {
    return Soon([&] {
      return server_.Metric("siglane_tls_handshake_failures_total") == failures;
    });
  }

  const TlsFolder files_;
  const RunningServer server_{Flags()};
};

TEST_F(RefusedTlsTest, EachIsLoggedWithItsAddressAndCauseAndCounted) {
  const Certificate good = files_.ca().Issue("DNS:a.test");
  close(ConnectSocket(server_.listening_on()));
  for (const char* version : {"-tls1_2", "-tls1_3"}) {
    std::vector<std::string> flags = Showing(good);
    flags.emplace_back(version);
    Connect(2, flags);
  }
  EXPECT_TRUE(Visitor(server_.ConnectTls(files_.ca(), good)).Verifies());

  Connect(3, {"-ign_eof"});
  Connect(4, Showing(files_.ca().Issue("DNS:a.test", -std::chrono::days(1))));
  Connect(5, Showing(TestCa().Issue("DNS:a.test")));
  Connect(6, {"-tls1_1", "-cipher", "DEFAULT@SECLEVEL=0"});
  Connect(7, {"-verify_return_error"});
  const int plain = ConnectSocket(server_.listening_on(), "127.0.0.8:0");
  send(plain, "PRI", 3, MSG_NOSIGNAL);
  Connect(9, {"-tls1_2"});

  EXPECT_TRUE(Reports(3, "no certificate")) << server_.log();
  EXPECT_TRUE(Reports(4, "expired"));
  EXPECT_TRUE(Reports(5, "issuer"));
  EXPECT_TRUE(Reports(6, "protocol version"));
  EXPECT_TRUE(Reports(7, "the client gave up: unknown CA"));
  EXPECT_TRUE(Reports(8, "does not speak TLS"));
  EXPECT_TRUE(Reports(9, "no certificate"));
  EXPECT_TRUE(Counts(7)) << server_.log();
  close(plain);
}

TEST_F(RefusedTlsTest, AHelloInPiecesIsAnsweredAndOneThatStopsIsReported) {
  SSL_CTX* const context = SSL_CTX_new(TLS_client_method());
  SSL* const client = SSL_new(context);
  SSL_set_bio(client, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_connect(client);
  std::string hello(4096, 0);
  hello.resize(BIO_read(SSL_get_wbio(client), hello.data(), 4096));
  SSL_free(client);
  SSL_CTX_free(context);

  const int slow = ConnectSocket(server_.listening_on(), "127.0.0.2:0");
  const int cut = ConnectSocket(server_.listening_on(), "127.0.0.3:0");
  for (const int socket : {slow, cut}) send(socket, hello.data(), 9, 0);
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  close(cut);
  send(slow, &hello[9], hello.size() - 9, 0);
  char answer = 0;
  EXPECT_EQ(read(slow, &answer, 1), 1);
  EXPECT_EQ(answer, SSL3_RT_HANDSHAKE);
  close(slow);

  EXPECT_TRUE(
      Visitor(server_.ConnectTls(files_.ca(), files_.ca().Issue("DNS:a.test")))
          .Verifies());
  EXPECT_TRUE(Reports(3, "did not finish"));
  EXPECT_TRUE(Reports(2, "did not finish"));
  EXPECT_TRUE(Counts(2));
}

}  // namespace
}  // namespace siglane::test
