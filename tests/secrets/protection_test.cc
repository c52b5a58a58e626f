// Who may read the server's memory, and what a crash leaves of it.

#include <gmock/gmock.h>
#include <linux/capability.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include "crypto/secret/secret_memory.h"
#include "tests/end_to_end/running_server.h"
#include "tests/secrets/frozen_server.h"

namespace siglane::test {
namespace {

// Whether a process of this user, with no capabilities, can attach to `pid`.
bool UnprivilegedCanTrace(pid_t pid) {
  const pid_t child = fork();
  if (child == 0) {
    __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct none[2] = {};
    _exit(syscall(SYS_capset, &header, none) == 0 &&
          ptrace(PTRACE_SEIZE, pid, nullptr, nullptr) == 0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WEXITSTATUS(status) == 1;
}

TEST(Protection, NoTracingAndNoRoomForACoreWithOrWithoutKeys) {
  // Capabilities that the tracer lacks would protect any process.
  std::vector<std::string> launcher;
  if (geteuid() == 0) {
    launcher = {"setpriv", "--bounding-set=-all", "--inh-caps=-all"};
  }
  std::vector<std::string> sleep = launcher;
  sleep.insert(sleep.end(), {"sh", "-c", "echo up; exec sleep 600"});
  Process unprotected(sleep);
  Eventually(
      [&] { return !unprotected.out().empty() || !unprotected.running(); });
  if (!UnprivilegedCanTrace(unprotected.pid())) {
    GTEST_SKIP() << "this system lets no unprivileged process trace another";
  }
  for (const bool keyed : {true, false}) {
    ServerSetup setup = {.flags = {"--allow-unlocked-memory"},
                         .launcher = launcher};
    if (keyed) setup.keys = {{"a", OpenSslKey()}};
    RunningServer server(setup);
    const pid_t pid = server.process().pid();
    EXPECT_FALSE(UnprivilegedCanTrace(pid)) << keyed;
    EXPECT_THAT(ReadFile(ProcPath(pid, "limits")),
                testing::ContainsRegex("Max core file size +0 +0 "));
  }
}

// Has the kernel write real core files, into a folder of the test's.
class CoreDump : public testing::Test {
 protected:
  void SetUp() override {
    rlimit limit{};
    getrlimit(RLIMIT_CORE, &limit);
    const std::string pattern = ReadFile("/proc/sys/kernel/core_pattern");
    if (limit.rlim_max != RLIM_INFINITY || !pattern.starts_with("core") ||
        pattern.find('/') != std::string::npos) {
      GTEST_SKIP() << "this system writes no core to the working directory";
    }
    if (std::stoull(ReadFile("/proc/self/statm")) >
        (size_t{1} << 40) / PageSize()) {
      GTEST_SKIP() << "a sanitizer's shadow memory is too large to dump";
    }
  }

  std::vector<std::string> WithCores() const {
    return {"env", "-C", folder_.path(), "prlimit", "--core=unlimited"};
  }

  // Empty if there is none.
  std::string TakeCore() const {
    std::string core;
    for (const auto& file :
         std::filesystem::directory_iterator(folder_.path())) {
      core += ReadFile(file);
      std::filesystem::remove(file);
    }
    return core;
  }

  const TempFolder folder_;
};

TEST_F(CoreDump, ACrashOfTheServerLeavesNone) {
  std::vector<std::string> shell = WithCores();
  shell.insert(shell.end(), {"sh", "-c", "kill -ABRT $$"});
  RunProgram(shell);
  ASSERT_GT(TakeCore().size(), 0U);

  for (const int signal : {SIGABRT, SIGSEGV, SIGQUIT}) {
    RunningServer server(
        {.keys = {{"a", OpenSslKey()}}, .launcher = WithCores()});
    server.process().Signal(signal);
    EXPECT_EQ(server.process().Wait(), 128 + signal);
    EXPECT_EQ(TakeCore().size(), 0U) << signal;
  }
}

// As where the library serves in a program that allows core dumps.
TEST_F(CoreDump, LeavesOutSecretPages) {
  constexpr size_t kSize = 1024;  // More than the registers hold.
  const auto fill = [](void* bytes, size_t step) {
    for (size_t i = 0; i < kSize; ++i) {
      static_cast<uint8_t*>(bytes)[i] = (i * i + i * step) % 251;
    }
  };
  std::string ordinary(kSize, 0);
  std::string secret(kSize, 0);
  const pid_t child = fork();
  if (child == 0) {
    const SecretPages pages = SecretPages::Allocate(kSize).value();
    fill(pages.bytes().data(), 1);
    fill(ordinary.data(), 2);
    const rlimit unlimited = {RLIM_INFINITY, RLIM_INFINITY};
    setrlimit(RLIMIT_CORE, &unlimited);
    if (chdir(folder_.path().c_str()) == 0) abort();
    _exit(1);
  }
  waitpid(child, nullptr, 0);
  fill(secret.data(), 1);
  fill(ordinary.data(), 2);
  const std::string core = TakeCore();
  EXPECT_NE(core.find(ordinary), std::string::npos);
  EXPECT_EQ(core.find(secret), std::string::npos);
}

}  // namespace
}  // namespace siglane::test
