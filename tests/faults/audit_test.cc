// The audit log when its reader pauses or its file vanishes.

#include <gmock/gmock.h>

#include <optional>
#include <thread>

#include "tests/access/operating.h"
#include "tests/end_to_end/checks.h"
#include "tests/faults/obstacles.h"

namespace siglane::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

constexpr int kLinesOfStart = 3;  // One for itself, and one for each key.

void AwaitLines(const RunningServer& server, int lines) {
  EXPECT_TRUE(Soon(
      [&] { return server.Metric("siglane_audit_lines_total") == lines; }));
}

class AuditPipeTest : public testing::Test {
 protected:
  static constexpr size_t kCalls = 1500;

  AuditPipeTest() {
    AwaitLines(server_, kLinesOfStart);
    pipe_->Discard();
  }

  void SignAndAskToStop() {
    pipe_->Fill();
    for (size_t i = 0; i < kCalls; ++i) ASSERT_TRUE(visitor_.Sign("a").ok());
    server_.process().Signal(SIGTERM);
    ASSERT_TRUE(Soon([&] { return !fs::exists(server_.address().path); }));
  }

  const TempFolder files_;
  std::optional<NamedPipe> pipe_{std::in_place, files_ / "audit"};
  RunningServer server_{WithKeysAAndB({"--audit-log", files_ / "audit"})};
  const Visitor visitor_{server_.Connect()};
};

TEST_F(AuditPipeTest, AReaderThatPausesGetsEveryLineWhateverSignalsCome) {
  SignAndAskToStop();
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGTERM}) {
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    server_.process().Signal(signal);
  }
  ASSERT_TRUE(Soon([&] {
    pipe_->Read();
    return !server_.process().running();
  }));
  EXPECT_EQ(JsonLines(pipe_->Read()).size(), kCalls);
  EXPECT_EQ(server_.process().Wait(), 0);
}

TEST_F(AuditPipeTest, LostLinesAreCountedAndFailTheExit) {
  SignAndAskToStop();
  EXPECT_EQ(server_.process().Wait(), 4);
  EXPECT_THAT(server_.log(), HasSubstr("could not be written: 1500\n"));
}

TEST_F(AuditPipeTest, ANewReaderMayMakeThePipeAnew) {
  fs::remove(files_ / "audit");
  pipe_.reset();
  size_t calls = 0;
  ASSERT_TRUE(Soon([&] {
    ++calls;
    return !visitor_.Sign("a").ok();
  }));
  ASSERT_TRUE(Logs(server_, "--audit-log: "));
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  ASSERT_FALSE(fs::exists(files_ / "audit"));

  pipe_.emplace(files_ / "audit");
  EXPECT_TRUE(Soon([&] { return JsonLines(pipe_->Read()).size() == calls; }));
  EXPECT_EQ(Terminate(server_), 0);
}

TEST(AuditFileTest, ADeletedOneIsMadeAnewOrNoKeyIsUsed) {
  const TempFolder files;
  const fs::path file = files / "log/audit";
  fs::create_directory(files / "log");
  RunningServer server(WithKeysAAndB({"--audit-log", file}));
  const Visitor visitor(server.Connect());

  AwaitLines(server, kLinesOfStart);
  fs::remove(file);
  EXPECT_TRUE(visitor.Sign("b").ok());
  AwaitLines(server, kLinesOfStart + 1);
  EXPECT_EQ(JsonLines(ReadFile(file)).at(0)["key"], "b");
  EXPECT_TRUE(Logs(server, "the file was deleted"));

  fs::rename(files / "log", files / "old");
  fs::remove_all(files / "old");
  ASSERT_TRUE(
      Soon([&] { return server.Metric("siglane_audit_writable") == 0; }));
  ExpectRefusal(visitor.Sign("a"), grpc::UNAVAILABLE, "audit log");
  fs::create_directory(files / "log");
  ASSERT_TRUE(
      Soon([&] { return server.Metric("siglane_audit_writable") == 1; }));
  EXPECT_EQ(Terminate(server), 0);
  EXPECT_EQ(JsonLines(ReadFile(file)).at(0)["outcome"], "unavailable");
}

}  // namespace
}  // namespace siglane::test
