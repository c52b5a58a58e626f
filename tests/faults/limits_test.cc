// Limits and inputs that must not end the server by a signal.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include "tests/access/operating.h"
#include "tests/faults/obstacles.h"
#include "tests/support/certificates.h"

namespace siglane::test {
namespace {

using testing::HasSubstr;

// Under each value of the limit, a server with every kind of thread and file
// either signs and stops well, or exits with `advice`. Both must happen.
void ExpectServiceOrAdvice(const std::string& limit,
                           const std::vector<size_t>& values,
                           const std::string& advice) {
  const TlsFolder files;
  WriteFile(files / "routers.json", R"({"bgpsec_keys":[]})");
  const std::string socket = "unix:" + (files / "s").string();
  ServerSetup setup = WithKeysAAndB(files.ServerFlags());
  setup.flags.insert(setup.flags.end(),
                     {"--listen", socket, "--listen", "127.0.0.1:0",
                      "--audit-log", files / "audit", "--router-keys",
                      files / "routers.json", "--key-cache-mib", "16"});
  size_t served = 0;
  for (const size_t value : values) {
    SCOPED_TRACE(absl::StrCat(limit, "=", value));
    setup.launcher = {"prlimit", absl::StrCat("--", limit, "=", value)};
    ServerProcess server(setup);
    ASSERT_TRUE(Soon([&] {
      return !server.process().running() ||
             server.log().find("serving on") != std::string::npos;
    })) << server.log();
    const bool signs = server.process().running() &&
                       RunProgram({SiglaneBinary(), "sign", "--server", socket,
                                   "--key", "a", files / "routers.json"})
                               .exit_code == 0;
    std::filesystem::remove(files / "routers.json.sig");
    const int exit_code = Terminate(server);
    if (exit_code == 0) {
      EXPECT_TRUE(signs) << server.log();
      ++served;
    } else {
      EXPECT_EQ(exit_code, 4) << server.log();
      EXPECT_THAT(server.log(),
                  testing::ContainsRegex("error: .*(" + advice + ")"));
    }
  }
  EXPECT_GT(served, 0);
  EXPECT_LT(served, values.size());
}

std::vector<size_t> Steps(size_t first, size_t step, size_t last) {
  std::vector<size_t> values;
  for (size_t value = first; value <= last; value += step) {
    values.push_back(value);
  }
  return values;
}

TEST(TightLimitTest, OfOpenFiles) {
  ExpectServiceOrAdvice("nofile", Steps(8, 1, 40), "ulimit -n");
}

TEST(TightLimitTest, OfTheStack) {
  ExpectServiceOrAdvice("stack", {128 << 10, 256 << 10, 512 << 10, 1 << 20},
                        "ulimit -s");
}

// These also stop threads from starting, as a limit on tasks does.
TEST(TightLimitTest, OfAddressSpace) {
  ExpectServiceOrAdvice("as", Steps(128 << 20, 96 << 20, size_t{2} << 30),
                        "ulimit -v|Cannot allocate memory");
}

TEST(TightLimitTest, OfData) {
  ExpectServiceOrAdvice("data", Steps(8 << 20, 24 << 20, 400 << 20),
                        "ulimit -v|Cannot allocate memory");
}

TEST(TightLimitTest, MemoryThatRunsOutLaterIsAnError) {
  RunningServer server(WithKeysAAndB());
  const SignatureClient client(server);
  client.Sign(SignRequest(1));
  const rlimit none{1 << 20, 1 << 20};
  ASSERT_EQ(prlimit(server.process().pid(), RLIMIT_DATA, &none, nullptr), 0);
  v1::SignBatchRequest request = SignRequest(0);
  request.add_items()->mutable_message()->resize(15 << 20);
  EXPECT_FALSE(client.Try(request).ok());
  EXPECT_EQ(server.process().Wait(), 4);
  EXPECT_THAT(server.log(), HasSubstr("error: out of memory"));
}

TEST(TightLimitTest, TheSoftLimitOnCpuTimeIsAnOrderlyStop) {
  RunningServer server(WithKeysAAndB());
  server.process().Signal(SIGXCPU);
  EXPECT_EQ(server.process().Wait(), 4);
  EXPECT_THAT(server.log(), HasSubstr("ulimit -t"));
  EXPECT_FALSE(std::filesystem::exists(server.address().path));
}

TEST(TightLimitTest, AnAbortForAnotherCauseStaysOne) {
  RunningServer server;
  server.process().Signal(SIGABRT);
  EXPECT_EQ(server.process().Wait(), 128 + SIGABRT);
}

TEST(DeepTomlTest, IsRefusedAtAStartAndAtAReload) {
  const TempFolder files;
  RunningServer server(WithKeysAAndB({"--policy", WritePolicy(files, "")}));
  const auto times = [](const std::string& part) {
    std::string text;
    for (int i = 0; i < 200'000; ++i) text += part;
    return text;
  };
  for (const std::string& text :
       {times("a.") + "a=1", "[" + times("a.") + "a]",
        "[[" + times("'a' . ") + "a]]", "x={" + times("\",\".") + "a=1}",
        "x=" + times("["), "x=" + times("{a="),
        R"(x={y='''a'''',z="\\",w="""\""""",)" + times("a.") + "a=1}"}) {
    const std::filesystem::path file = WritePolicy(files, text);
    EXPECT_FALSE(Reload(server));
    const Outcome start =
        RunProgram({SiglaneBinary(), "serve", "--check", "--config", file});
    EXPECT_EQ(start.exit_code, 2);
    EXPECT_THAT(start.err, HasSubstr("line 2: over 32 dots"));
  }

  const std::string dots = times("a.[{");
  WritePolicy(files,
              absl::StrCat("# it's ", dots, "\n[[allow]]\nkeys = [\"\\\"", dots,
                           "\", '", dots, "\\', '''\n''", dots,
                           "''''']\nidentities = []\nmethods = []"));
  EXPECT_TRUE(Reload(server));
}

}  // namespace
}  // namespace siglane::test
