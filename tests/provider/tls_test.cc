// Serving TLS through the provider: across outages, threads and fork.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <functional>
#include <thread>

#include "tests/provider/provider_test.h"

namespace siglane::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST_P(EitherOrderTest, ServesTlsWithEachGroup) {
  StartService(key_);
  Certify("web", key_);
  // Many servers keep the certificate and the key in one file.
  const auto server =
      TlsServer(ByPem(ReadFile(File("web.crt")) + ReadFile(File("web.stub"))));
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    for (const std::string group : {"X25519", "secp384r1", "secp521r1"}) {
      EXPECT_EQ(
          ShakeHands(server.get(),
                     TlsClient(version, (group + ":P-256").c_str()).get()),
          group);
    }
  }
  EXPECT_EQ(Metric(R"(siglane_items_total{method="SignBatch",result="ok"})"),
            6);

  const Pkey other =
      ByPem(provider::StubPem("web", OpenSslKey().Spki()).value());
  EXPECT_FALSE(SSL_CTX_use_PrivateKey(server.get(), other.get()));
  EXPECT_THAT(Errors(), HasSubstr("key values mismatch"));
}

TEST_P(EitherOrderTest, ReachesTheServiceByMutualTlsFromWithinAHandshake) {
  Configure(StartServiceWithMutualTls());
  Certify("web", key_);
  // With a stub, the handshake with the service nests within the other.
  EXPECT_EQ(ShakeHands(TlsServer(ByStub()).get(), TlsClient().get()),
            "prime256v1");
  EXPECT_TRUE(Signs(ByUri("siglane:web")));
  EXPECT_FALSE(
      Signs(ByPem(provider::StubPem("forbidden", key_.Spki()).value())));
  EXPECT_THAT(Errors(), HasSubstr("permission denied"));

  // Loading a key again, as a reload does, reads renewed files.
  Certify("caller", OpenSslKey());
  EXPECT_FALSE(Signs(ByStub()));
  EXPECT_THAT(Errors(), HasSubstr("signing service unavailable"));
  // The key that reaches the service cannot be one of the service's.
  WriteFile(File("caller.key"), ReadFile(File("web.stub")));
  EXPECT_EQ(ByStub(), nullptr);
  EXPECT_THAT(Errors(), AllOf(HasSubstr("bad configuration"),
                              HasSubstr(File("caller.key"))));
}

TEST_F(ProviderTest, HandshakesFailWhileTheServiceIsDownAndThenWork) {
  Certify("web", key_);
  const auto server = TlsServer(ByStub());
  const auto client = TlsClient();
  const auto down = AllOf(HasSubstr("signing service unavailable"),
                          HasSubstr(File("socket")));
  EXPECT_EQ(ByUri("siglane:web"), nullptr);
  EXPECT_THAT(Errors(), down);
  for (int outage = 0; outage < 2; ++outage) {
    EXPECT_THAT(ShakeHands(server.get(), client.get()), down);
    StartService(key_);
    EXPECT_EQ(ShakeHands(server.get(), client.get()), "prime256v1");
    StopService();
  }
}

TEST_F(ProviderTest, AServiceThatHangsFailsAHandshakeAtTheDeadline) {
  Configure("timeout-ms = 200");
  StartService(key_);
  Certify("web", key_);
  const auto server = TlsServer(ByStub());
  const auto client = TlsClient();
  const auto works = [&] {
    return ShakeHands(server.get(), client.get()) == "prime256v1";
  };
  ASSERT_TRUE(Eventually(works));

  SignalService(SIGSTOP);
  std::string outcome;
  const auto start = std::chrono::steady_clock::now();
  // The signal takes a moment to stop every thread.
  EXPECT_TRUE(Eventually([&] {
    outcome = ShakeHands(server.get(), client.get());
    return outcome != "prime256v1";
  }));
  EXPECT_THAT(outcome, HasSubstr("signing service timed out"));
  // The client library's own default is 30 seconds.
  EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds(20));
  SignalService(SIGCONT);
  EXPECT_TRUE(Eventually(works));
}

TEST_F(ProviderTest, ConcurrentHandshakesShareABatch) {
  StartService(key_);
  Certify("web", key_);
  const auto client = TlsClient();
  // Each has loaded the key by itself, so only the provider can join them.
  std::vector<std::shared_ptr<SSL_CTX>> servers(8);
  for (auto& server : servers) server = TlsServer(ByStub());

  EXPECT_TRUE(Eventually([&] {
    SignalService(SIGSTOP);
    {
      std::vector<std::jthread> threads;
      threads.reserve(servers.size());
      for (const auto& server : servers) {
        threads.emplace_back([&] {
          EXPECT_EQ(ShakeHands(server.get(), client.get()), "prime256v1");
        });
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      SignalService(SIGCONT);
    }
    return Metric(R"(siglane_batch_items_sum{method="SignBatch"})") >=
           2 * Metric(R"(siglane_batch_items_count{method="SignBatch"})");
  }));
}

// Runs `work` in four children and in the parent, all at once.
void ExpectInParentAndChildren(const std::function<bool(char)>& work) {
  std::vector<pid_t> children;
  for (const char name : {'a', 'b', 'c', 'd'}) {
    children.push_back(fork());
    ASSERT_GE(children.back(), 0);
    if (children.back() == 0) {
      alarm(100);
      _exit(work(name) ? 0 : 1);
    }
  }
  EXPECT_TRUE(work('p')) << Errors();
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

TEST_F(ProviderTest, WorkersThatAreForkedAfterLoadingServeTls) {
  StartService(key_);
  Certify("web", key_);
  const auto client = TlsClient();
  // The second round forks a process that has connected and signed.
  for (const bool by_uri : {false, true}) {
    const auto server = TlsServer(by_uri ? ByUri("siglane:web") : ByStub());
    ExpectInParentAndChildren([&](char) {
      int served = 0;
      while (served < 10 &&
             ShakeHands(server.get(), client.get()) == "prime256v1") {
        ++served;
      }
      return served == 10;
    });
  }
}

TEST_F(ProviderTest, AChildSignsThoughAThreadWasSigningAtTheFork) {
  StartService(key_);
  const Pkey key = ByUri("siglane:web");
  const auto signer = Signer(key);
  // The thread does nothing but sign, since OpenSSL's own locks, which other
  // calls take, do not survive fork.
  std::atomic<int> signatures = 0;
  const std::jthread busy([&, own = Signer(key)](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_NE(SignDigest(own.get(), std::string(32, 't')), "");
      ++signatures;
    }
  });
  ASSERT_TRUE(Eventually([&] { return signatures > 0; }));
  for (int round = 0; round < 5; ++round) {
    ExpectInParentAndChildren([&](char name) {
      return Signs(signer.get(), name) && Signs(signer.get(), name + 4);
    });
  }
}

}  // namespace
}  // namespace siglane::test
