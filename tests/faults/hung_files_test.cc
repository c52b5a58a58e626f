// Start-ups and reloads that do not end.

#include <gmock/gmock.h>
#include <poll.h>

#include <optional>
#include <thread>

#include "crypto/secret/secret_memory.h"
#include "tests/access/operating.h"
#include "tests/faults/obstacles.h"
#include "tests/support/certificates.h"

namespace siglane::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

// Reading an encrypted key hangs until Answer, since its passphrase comes from
// a pipe.
class HungReloadTest : public testing::Test {
 protected:
  static std::string EncryptedKey() {
    return RunProgram({"openssl", "pkcs8", "-topk8", "-passout", "pass:word"},
                      {.input = OpenSslKey().PrivatePem()})
        .out;
  }

  ServerSetup Flags() const {
    return WithKeysAAndB({"--listen", socket_, "--passphrase-file",
                          files_ / "passphrase", "--policy",
                          WritePolicy(files_, Rule(socket_, "*"))});
  }

  // Returns once the server has begun to read the passphrase.
  void Hang(ServerProcess& server) {
    PutKey(server, "z", EncryptedKey());
    passphrase_->Write("w");
    server.process().Signal(SIGHUP);
    AwaitReader();
  }
  void AwaitReader() const {
    const int pipe = open((files_ / "passphrase").c_str(), O_RDWR | O_CLOEXEC);
    pollfd unread{.fd = pipe, .events = POLLIN};
    EXPECT_TRUE(Soon([&] { return poll(&unread, 1, 0) == 0; }));
    close(pipe);
  }
  // Whoever reads the passphrase next hangs again.
  void Answer(const std::string& rest) {
    passphrase_->Write(rest);
    fs::remove(files_ / "passphrase");
    passphrase_.emplace(files_ / "passphrase");
  }

  const TlsFolder files_;
  const std::string socket_ = "unix:" + (files_ / "s").string();
  std::optional<NamedPipe> passphrase_{std::in_place, files_ / "passphrase"};
};

TEST_F(HungReloadTest, LaterWithdrawalsHoldAndItsEndDoesNotUndoThem) {
  RunningServer server(Flags());
  const Visitor visitor(server.Connect());
  PutKey(server, "c", OpenSslKey().PrivatePem());
  Hang(server);

  fs::remove(server.folder() / "keys/a.pem");
  fs::remove(server.folder() / "keys/c.pem");
  server.process().Signal(SIGHUP);
  ASSERT_TRUE(Soon([&] { return visitor.Keys() == "b"; }));
  EXPECT_EQ(visitor.Sign("a").error_code(), grpc::NOT_FOUND);

  WritePolicy(files_, Rule(socket_, "a") + Rule(socket_, "c") +
                          Rule(socket_, "z") + Rule(socket_, "b", "SignPaths"));
  server.process().Signal(SIGHUP);
  ASSERT_TRUE(Soon([&] { return !visitor.Sign("b").ok(); }));
  EXPECT_EQ(visitor.SignPath("b").error_code(), grpc::PERMISSION_DENIED);

  // The first reload has read a, c and the old policy. The next one hangs.
  Answer("ord\n");
  ASSERT_TRUE(Soon([&] { return visitor.Sign("z").ok(); }));
  EXPECT_EQ(visitor.Keys(), "z");
  EXPECT_EQ(server.Metric("siglane_signing_keys"), 2);

  passphrase_->Write("w");
  AwaitReader();
  Answer("ord\n");
  EXPECT_TRUE(Soon([&] { return visitor.SignPath("b").ok(); }));
  EXPECT_EQ(visitor.Keys(), "bz");
}

TEST_F(HungReloadTest, OneThatIsRefusedInTheEndSaysThatItsWithdrawalsHold) {
  RunningServer server(Flags());
  const Visitor visitor(server.Connect());
  fs::remove(server.folder() / "keys/a.pem");
  Hang(server);
  ASSERT_TRUE(Soon([&] { return visitor.Keys() == "b"; }));
  Answer("rong\n");
  EXPECT_TRUE(Logs(server, "refused, and only withdrawals are in force"));
  EXPECT_EQ(visitor.Keys(), "b");
}

TEST_F(HungReloadTest, DoesNotHoldUpAStop) {
  RunningServer server(Flags());
  Hang(server);
  EXPECT_EQ(Terminate(server), 0);
  EXPECT_THAT(server.log(), HasSubstr("not waiting for a thread"));
  EXPECT_FALSE(fs::exists(files_ / "s"));
}

TEST(AbandonedWorkDeathTest, ItsSecretsCanBeWipedWithoutItsDestructors) {
  const auto wipe = [] {
    const auto pages =
        SecretPages::Allocate(3 * PageSize(), SecretPages::Lock::kNever);
    std::ranges::fill(pages->bytes(), 7);
    SecretPages::WipeAllForExit();
    _exit(std::ranges::max(pages->bytes()));
  };
  EXPECT_EXIT(wipe(), testing::ExitedWithCode(0), "");
}

TEST_F(HungReloadTest, AHungStartAnswersProbesAndStops) {
  ServerSetup setup = Flags();
  setup.keys.clear();
  fs::create_directory(files_ / "keys");
  WriteFile(files_ / "keys/z.pem", EncryptedKey());
  const std::string metrics = "unix:" + (files_ / "metrics").string();
  setup.flags.insert(setup.flags.end(),
                     {"--keys", files_ / "keys", "--metrics-listen", metrics});
  passphrase_->Write("w");
  ServerProcess server(setup);
  AwaitReader();
  ASSERT_TRUE(Logs(server, "metrics on"));
  server.process().Signal(SIGHUP);
  EXPECT_EQ(HttpGet(metrics, "/healthz").status, 200);
  EXPECT_EQ(HttpGet(metrics, "/readyz").status, 503);
  EXPECT_EQ(HttpGet(metrics, "/metrics").status, 503);
  EXPECT_EQ(Terminate(server), 0);
  EXPECT_FALSE(fs::exists(files_ / "s"));
}

TEST_F(HungReloadTest, AHungPolicyOrCertificateKeepsNoKeyInForce) {
  for (const char* name : {"policy.toml", "server.crt"}) {
    ServerSetup setup = Flags();
    for (const std::string& flag : files_.ServerFlags()) {
      setup.flags.push_back(flag);
    }
    setup.flags.insert(setup.flags.end(), {"--listen", "127.0.0.1:0"});
    RunningServer server(setup);
    const Lease lease(files_ / name);
    if (!lease.held()) GTEST_SKIP() << "this file system has no leases";
    server.process().Signal(SIGHUP);
    ASSERT_TRUE(Soon([&] { return lease.has_a_waiter(); }));

    fs::remove(server.folder() / "keys/a.pem");
    server.process().Signal(SIGHUP);
    const Visitor visitor(server.Connect());
    EXPECT_TRUE(Soon([&] { return visitor.Keys() == "b"; })) << name;
    EXPECT_EQ(Terminate(server), 0) << name;
  }
}

TEST_F(HungReloadTest, OnlyChangedKeysAreReadAgain) {
  fs::remove(files_ / "passphrase");
  WriteFile(files_ / "passphrase", "word\n");
  RunningServer server(Flags());
  PutKey(server, "z", EncryptedKey());
  // A file's times are trusted once they are two seconds old.
  std::this_thread::sleep_for(std::chrono::milliseconds(2100));
  ASSERT_TRUE(Reload(server));

  // In place, with the same size and modification time.
  const fs::path file = server.folder() / "keys/a.pem";
  const auto written = fs::last_write_time(file);
  const OpenSslKey next;
  WriteFile(file, next.PrivatePem());
  fs::last_write_time(file, written);
  {
    const Lease unreadable(files_ / "passphrase");
    if (!unreadable.held()) GTEST_SKIP() << "this file system has no leases";
    ASSERT_TRUE(Reload(server)) << server.log();
  }
  EXPECT_TRUE(next.VerifyDigest(
      NumberedDigest(0),
      SignatureClient(server).Sign(SignRequest(1)).results(0).signature()));

  WriteFile(files_ / "passphrase", "other\n");
  EXPECT_FALSE(Reload(server));
}

}  // namespace
}  // namespace siglane::test
