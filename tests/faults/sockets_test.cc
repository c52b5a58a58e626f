// Unix sockets whose files vanish.

#include <gmock/gmock.h>

#include "tests/access/operating.h"
#include "tests/faults/obstacles.h"

namespace siglane::test {
namespace {

namespace fs = std::filesystem;

bool LosesSockets(const RunningServer& server, int count) {
  return Soon([&] { return server.Metric("siglane_sockets_lost") == count; });
}

bool TakesNewCalls(const RunningServer& server) {
  return Soon([&] { return Visitor(server.Connect()).Verifies(); });
}

TEST(VanishedSocketTest, IsMadeAnewWithItsModeAndItsLock) {
  const TempFolder files;
  RunningServer server({.flags = {"--listen", "unix:" + (files / "s").string(),
                                  "--socket-mode", "0606", "--metrics-listen",
                                  "unix:" + (files / "http").string()}});
  const Visitor connected(server.Connect());
  ASSERT_TRUE(connected.Verifies());
  for (const char* name : {"s.lock", "s", "http"}) fs::remove(files / name);

  ASSERT_TRUE(Logs(server, "/s had gone") && Logs(server, "/http had gone"));
  EXPECT_TRUE(TakesNewCalls(server));
  EXPECT_TRUE(connected.Verifies());
  EXPECT_EQ(server.Get("/readyz").status, 200);
  EXPECT_EQ(fs::status(files / "s").permissions(), fs::perms(0606));
  EXPECT_TRUE(fs::exists(files / "s.lock"));
  EXPECT_EQ(Terminate(server), 0);
  EXPECT_TRUE(fs::is_empty(files.path()));
}

TEST(VanishedSocketTest, TheDefaultFolderIsMadeAnewAndNoOther) {
  const TempFolder files;
  fs::create_directory(files / "own");
  const RunningServer usual(
      {.launcher = {"env", "XDG_RUNTIME_DIR=" + (files / "usual").string()}});
  const RunningServer own(
      {.flags = {"--listen", "unix:" + (files / "own/s").string()}});
  fs::rename(files / "usual", files / "gone");
  fs::rename(files / "own", files / "lost");
  EXPECT_TRUE(TakesNewCalls(usual));
  EXPECT_EQ(fs::status(files / "usual").permissions(), fs::perms(0700));

  ASSERT_TRUE(LosesSockets(own, 1));
  EXPECT_EQ(own.Get("/readyz").status, 503);
  EXPECT_TRUE(Logs(own, "own/s no longer leads to this server"));
  fs::create_directory(files / "own");
  ASSERT_TRUE(LosesSockets(own, 0));
  EXPECT_EQ(own.Get("/readyz").status, 200);
  EXPECT_TRUE(TakesNewCalls(own));
}

TEST(VanishedSocketTest, ASuccessorsFilesAreLeftAlone) {
  const TempFolder files;
  const std::string socket = "unix:" + (files / "s").string();
  RunningServer first(
      {.flags = {"--listen", socket, "--listen", "127.0.0.1:0"}});
  first.process().Signal(SIGSTOP);
  const std::string state =
      absl::StrCat("/proc/", first.process().pid(), "/stat");
  ASSERT_TRUE(
      Soon([&] { return ReadFile(state).find(") T ") != std::string::npos; }));
  for (const char* name : {"s", "s.lock"}) fs::remove(files / name);
  const RunningServer second(WithKeysAAndB({"--listen", socket}));
  first.process().Signal(SIGCONT);

  EXPECT_TRUE(Logs(first, "another server is using it"));
  ASSERT_TRUE(LosesSockets(first, 1));
  EXPECT_EQ(first.Get("/readyz").status, 200);  // It has its port still.
  EXPECT_THAT(RunProgram({SiglaneBinary(), "status", "--interval", "0.1",
                          "--metrics", first.metrics_on()})
                  .out,
              testing::HasSubstr("no longer leads to the server"));
  EXPECT_EQ(Terminate(first), 0);
  EXPECT_TRUE(fs::exists(files / "s.lock"));
  EXPECT_EQ(Visitor(second.Connect()).Keys(), "ab");
}

}  // namespace
}  // namespace siglane::test
