// The module among threads, across fork, and while the service is away.

#include <atomic>
#include <csignal>
#include <thread>

#include "tests/client/both_hold.h"
#include "tests/pkcs11/pkcs11_test.h"
#include "tests/support/certificates.h"

namespace siglane::test {
namespace {

TEST_F(Pkcs11Test, ThreadsShareBatchesAndGetTheirOwnSignatures) {
  constexpr size_t kThreads = 32;
  constexpr size_t kEach = 20;
  Load();
  const CK_OBJECT_HANDLE key = Only(CKO_PRIVATE_KEY);
  std::atomic<size_t> started = 0;
  std::vector<std::jthread> threads(kThreads);
  server_->process().Signal(SIGSTOP);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      const CK_SESSION_HANDLE session = token().OpenSession();
      ++started;
      for (size_t i = 0; i < kEach; ++i)
        EXPECT_EQ(SignWith(key, session, i), CKR_OK);
      EXPECT_EQ(token().Find(session, {}).size(), 2);
      EXPECT_EQ(token()->C_CloseSession(session), CKR_OK);
    });
  }
  // No call that waits for the service keeps others from the token.
  EXPECT_TRUE(Eventually([&] { return started == kThreads; }));
  server_->process().Signal(SIGCONT);
  threads.clear();
  EXPECT_EQ(server_->Metric(R"(siglane_batch_items_sum{method="SignBatch"})"),
            kThreads * kEach);
  EXPECT_LT(server_->Metric(R"(siglane_batch_items_count{method="SignBatch"})"),
            kThreads * kEach);
}

TEST_F(Pkcs11Test, AChildCarriesOnOrStartsAfreshWhileThreadsSign) {
  Load();
  const CK_OBJECT_HANDLE key = Only(CKO_PRIVATE_KEY);
  std::vector<std::jthread> threads(3);
  // These call no OpenSSL, whose locks a child could inherit.
  for (std::jthread& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) {
      const CK_SESSION_HANDLE session = token().OpenSession();
      for (std::string signature; !stop.stop_requested();) {
        ASSERT_EQ(token().Sign(session, key, "digest", signature), CKR_OK);
      }
    });
  }
  const auto carries_on = [&] { return SignWith(key) == CKR_OK; };
  const auto starts_afresh = [&] {
    return token()->C_Initialize(nullptr) == CKR_OK &&
           token()->C_Initialize(nullptr) == CKR_CRYPTOKI_ALREADY_INITIALIZED &&
           SignWith(key) == CKR_SESSION_HANDLE_INVALID &&
           SignWith(key, token().OpenSession()) == CKR_OK &&
           token()->C_Finalize(nullptr) == CKR_OK;
  };
  for (int i = 0; i < 10; ++i) {
    EXPECT_TRUE(BothHold(carries_on, [&] { EXPECT_TRUE(carries_on()); }));
    EXPECT_TRUE(BothHold(starts_afresh, [&] { EXPECT_TRUE(carries_on()); }));
  }
}

TEST_F(Pkcs11Test, FinalizingUnderThreadsEndsTheirCallsCleanly) {
  Load();
  const CK_OBJECT_HANDLE key = Only(CKO_PRIVATE_KEY);
  std::atomic<int> made = 0;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&, session = token().OpenSession()] {
      CK_RV code = CKR_OK;
      for (; code == CKR_OK; ++made) code = SignWith(key, session);
      EXPECT_EQ(code, CKR_CRYPTOKI_NOT_INITIALIZED);
    });
  }
  Eventually([&] { return made > 20; });
  EXPECT_EQ(token()->C_Finalize(nullptr), CKR_OK);
}

TEST_F(Pkcs11Test, FailsWhileTheServiceIsAwayAndWorksWhenItIsBack) {
  Serve({{"main", key_}});
  server_->Stop();
  setenv("SIGLANE_TIMEOUT_MS", "86400000",
         1);  // A wait would outlast the test.
  Load();
  EXPECT_EQ(token()->C_FindObjectsInit(session_, nullptr, 0), CKR_DEVICE_ERROR);
  server_->Restart();
  const CK_OBJECT_HANDLE key = Only(CKO_PRIVATE_KEY);
  for (int outage = 0; outage < 2; ++outage) {
    server_->Stop();
    EXPECT_EQ(SignWith(key), CKR_DEVICE_ERROR);
    server_->Restart();
    EXPECT_EQ(SignWith(key), CKR_OK);
  }

  setenv("SIGLANE_TIMEOUT_MS", "200", 1);
  Load();
  server_->process().Signal(SIGSTOP);
  EXPECT_TRUE(Eventually([&] { return SignWith(key) == CKR_DEVICE_ERROR; }));
  server_->process().Signal(SIGCONT);
  EXPECT_TRUE(Eventually([&] { return SignWith(key) == CKR_OK; }));
}

TEST_F(Pkcs11Test, AClientCertificateIsTheCredential) {
  const TlsFolder tls;
  tls.Add("client", "DNS:client.test");
  WriteFile(tls / "policy",
            "version = 1\n[[allow]]\nidentities = ['dns:client.test']\nkeys = "
            "['main']\nmethods = ['SignBatch']\n");
  std::vector<std::string> flags = tls.ServerFlags();
  flags.insert(flags.end(),
               {"--listen", "127.0.0.1:0", "--policy", tls / "policy"});
  Serve({{"main", key_}, {"other", OpenSslKey()}}, flags);
  const std::pair<const char*, const char*> files[] = {
      {"SIGLANE_SERVER_CA", "ca.crt"},
      {"SIGLANE_CLIENT_CERT", "client.crt"},
      {"SIGLANE_CLIENT_KEY", "client.key"}};
  for (const auto& [variable, name] : files)
    setenv(variable, (tls / name).c_str(), 1);
  Load();
  for (const auto& [variable, name] : files) unsetenv(variable);
  EXPECT_THAT(Labels(CKO_PRIVATE_KEY), testing::ElementsAre("main"));
  EXPECT_EQ(SignWith(Only(CKO_PRIVATE_KEY)), CKR_OK);
}

}  // namespace
}  // namespace siglane::test
