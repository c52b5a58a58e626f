// Readers of the log and of notifications that stall or go away.

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <atomic>
#include <latch>

#include "server/background/send_queue.h"
#include "tests/access/operating.h"
#include "tests/end_to_end/bgpsec_client.h"
#include "tests/end_to_end/scripted_cache.h"
#include "tests/faults/obstacles.h"

namespace siglane::test {
namespace {

using testing::HasSubstr;

// Its standard error goes to the pipe, which is read until the server serves.
ServerSetup LoggingTo(const std::filesystem::path& pipe, ServerSetup setup) {
  setup.launcher = {"sh", "-c",
                    R"(sed -u '/serving on/q' "$0" >&2 & exec "$@" 2>"$0")",
                    pipe};
  return setup;
}

TEST(StalledLogTest, HoldsUpNoWithdrawalProbeOrStop) {
  const TempFolder files;
  const NamedPipe log(files / "log");
  ScriptedCache cache;
  RunningServer server(
      LoggingTo(files / "log", WithKeysAAndB({"--rtr", cache.address()})));
  const Visitor visitor(server.Connect());
  const BgpsecClient router(server);
  log.Fill();

  cache.Accept();
  cache.Send(ScriptedCache::Answer(1, {1, 2}));
  ASSERT_TRUE(Soon([&] { return router.ValidOrigins() == "12"; }));
  cache.Send(ScriptedCache::Notify(2));
  cache.Receive();
  cache.Send(ScriptedCache::Answer(2, {-1}));
  ASSERT_TRUE(Soon([&] { return router.ValidOrigins() == "2"; }));

  server.process().Signal(SIGHUP);
  ASSERT_TRUE(Reload(server));
  std::filesystem::remove(server.folder() / "keys/a.pem");
  server.process().Signal(SIGHUP);
  EXPECT_TRUE(Soon([&] { return visitor.Keys() == "b"; }));
  EXPECT_EQ(server.Get("/healthz").status, 200);
  EXPECT_EQ(Terminate(server), 0);
}

TEST(StalledLogTest, GetsItsLinesOnceItIsReadAgain) {
  const TempFolder files;
  NamedPipe log(files / "log");
  RunningServer server(LoggingTo(files / "log", WithKeysAAndB()));
  log.Fill();
  PutKey(server, "c", OpenSslKey().PrivatePem());
  ASSERT_TRUE(Reload(server));
  EXPECT_TRUE(Soon([&] { return log.Read().ends_with("reloaded\n"); }));
  EXPECT_THAT(log.Read(), HasSubstr("key \"c\""));
  EXPECT_EQ(server.Metric("siglane_log_lines_lost_total"), 0);
}

TEST(FailingLogTest, CountsItsLostLinesAndReportsThemLater) {
  RunningServer server(WithKeysAAndB());
  const auto limit = [&](rlim_t bytes) {
    const rlimit size{bytes, RLIM_INFINITY};
    ASSERT_EQ(prlimit(server.process().pid(), RLIMIT_FSIZE, &size, nullptr), 0);
  };
  limit(server.log().size() + 4);
  ASSERT_TRUE(Reload(server));
  ASSERT_TRUE(Reload(server));
  EXPECT_TRUE(
      Soon([&] { return server.Metric("siglane_log_lines_lost_total") == 2; }));
  limit(RLIM_INFINITY);
  EXPECT_EQ(Terminate(server), 0);
  EXPECT_THAT(server.log(),
              testing::ContainsRegex("\n20..\n[^\n ]* warning: lines of this "
                                     "log that were lost: 2\n"));
}

TEST(FailingLogTest, NoDescriptorOfOursTakesThePlaceOfAClosedStream) {
  if (geteuid() != 0) GTEST_SKIP() << "only root sees a server's descriptors";
  ServerProcess server(
      {.launcher = {"sh", "-c", R"(exec "$@" >&- 2>&-)", "sh"}});
  ASSERT_TRUE(Soon([&] { return exists(server.folder() / "siglane.sock"); }));
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    EXPECT_EQ(std::filesystem::read_symlink(absl::StrCat(
                  "/proc/", server.process().pid(), "/fd/", stream)),
              "/dev/null");
  }
  EXPECT_EQ(Terminate(server), 0);
}

TEST(ServerLogTest, ControlAndDirectionCharactersStayText) {
  RunningServer server(WithKeysAAndB());
  PutKey(server, "é\u009b2J\u202e", OpenSslKey().PrivatePem());
  std::filesystem::permissions(server.folder() / "keys/é\u009b2J\u202e.pem",
                               std::filesystem::perms(0644));
  ASSERT_TRUE(Reload(server));
  EXPECT_TRUE(Logs(server, R"(é\xc2\x9b2J\xe2\x80\xae.pem can be read)"));
}

TEST(SendQueueTest, IsBoundedAndKeepsItsOrder) {
  using server::SendQueue;
  static std::latch reading(1);
  static std::string firsts;
  SendQueue* const queue =
      SendQueue::Start("test", [](const std::string& message) {
        reading.wait();
        firsts += message[0];
        return true;
      });
  for (char letter = 'a'; letter <= 'g'; ++letter) {
    queue->Add(std::string(SendQueue::kMaxBytes / 4, letter));
  }
  EXPECT_EQ(queue->lost(), 3);
  reading.count_down();
  queue->AwaitEmpty(SendQueue::Clock::now() + std::chrono::minutes(1));
  EXPECT_EQ(firsts, "abcd");
}

TEST(StalledManagerTest, HoldsUpNoReloadOrStop) {
  const TempFolder files;
  sockaddr_un name{.sun_family = AF_UNIX};
  (files / "notify").string().copy(name.sun_path, sizeof(name.sun_path) - 1);
  const auto* const address = reinterpret_cast<sockaddr*>(&name);
  const int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  ASSERT_EQ(bind(manager, address, sizeof(name)), 0);
  // Each sender's own buffer may fill before the manager's queue does.
  for (bool full = false; !full;) {
    const int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    full = sendto(sender, "x", 1, 0, address, sizeof(name)) < 0;
    close(sender);
  }
  ServerSetup setup = WithKeysAAndB();
  setup.environment = {std::string("NOTIFY_SOCKET=") + name.sun_path};
  RunningServer server(setup);
  EXPECT_TRUE(Soon([&] {
    server.process().Signal(SIGHUP);
    return server.Metric("siglane_reloads_total{result=\"ok\"}") >= 10;
  }));
  EXPECT_EQ(Terminate(server), 0);
  close(manager);
}

}  // namespace
}  // namespace siglane::test
