// What the real binary accepts and refuses as it starts.

#include <gmock/gmock.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "crypto/backend.h"
#include "tests/end_to_end/signature_client.h"

namespace siglane::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

constexpr int kBadUsage = 2;
constexpr int kFailure = 4;

void ExpectNoStart(const ServerSetup& setup, int exit_code,
                   const std::string& cause) {
  ServerProcess server(setup);
  ASSERT_TRUE(Eventually([&] {
    return !server.process().running() ||
           server.log().find("serving on") != std::string::npos;
  }));
  ASSERT_FALSE(server.process().running()) << server.log();
  EXPECT_EQ(server.process().Wait(), exit_code) << server.log();
  EXPECT_THAT(server.log(), HasSubstr(cause));
}

ServerSetup WithKey(const Words& flags = {}) {
  return {.keys = {{"a", OpenSslKey()}}, .flags = flags};
}

void ExpectSigns(const RunningServer& server, const OpenSslKey& key) {
  const auto response = SignatureClient(server).Sign(SignRequest(1));
  EXPECT_TRUE(key.VerifyDigest(NumberedDigest(0),
                               response.results().at(0).signature()));
}

std::string ProcFile(RunningServer& server, const std::string& name) {
  return ReadFile("/proc/" + std::to_string(server.process().pid()) + "/" +
                  name);
}

// Root is exempt from the limit for as long as it has CAP_IPC_LOCK.
Words WithLockLimit(const std::string& bytes) {
  Words launcher = {"prlimit", "--memlock=" + bytes};
  if (geteuid() == 0) {
    launcher.insert(launcher.end(), {"setpriv", "--bounding-set=-ipc_lock",
                                     "--inh-caps=-ipc_lock"});
  }
  return launcher;
}

TEST(StartUpTest, TheDefaultSocketIsPrivateWhateverTheUmask) {
  RunningServer server(
      {.launcher = {"sh", "-c", "umask 0; exec \"$@\"", "sh"}});
  EXPECT_EQ(server.address().path, server.folder() / "siglane.sock");
  EXPECT_EQ(fs::status(server.address().path).permissions(), fs::perms(0600));
}

TEST(StartUpTest, TheDefaultFolderMustBeClosedToOthers) {
  const TempFolder folder;
  fs::permissions(folder.path(), fs::perms::all);
  ExpectNoStart(
      {.launcher = {"env", "XDG_RUNTIME_DIR=" + folder.path().string()}},
      kBadUsage, "others cannot write");
}

TEST(StartUpTest, ASecondServerLeavesTheFirstAlone) {
  const TempFolder folder;
  for (const std::string& listen :
       {"unix:" + (folder / "a b%41?.sock").string(),
        std::string("localhost:0")}) {
    const RunningServer first({.flags = {"--listen", listen}});
    ExpectNoStart({.flags = {"--listen", first.address().ToString()}}, kFailure,
                  "another server");
    ExpectNoStart(
        {.flags = {"--metrics-listen", first.metrics_address().ToString()}},
        kFailure, "--metrics-listen");
    EXPECT_TRUE(SignatureClient(first).Try(v1::VerifyBatchRequest()).ok());
    EXPECT_TRUE(!first.address().is_unix() ||
                fs::is_socket(first.address().path));
  }
}

TEST(StartUpTest, AKilledServersSocketsAreReplaced) {
  const TempFolder folder;
  const ServerSetup setup = {
      .flags = {"--listen", "unix:" + (folder / "rpc").string(),
                "--metrics-listen", "unix:" + (folder / "http").string()}};
  RunningServer killed(setup);
  killed.process().Signal(SIGKILL);
  killed.process().Wait();
  ASSERT_TRUE(fs::is_socket(folder / "rpc"));

  const RunningServer server(setup);
  EXPECT_TRUE(SignatureClient(server).Try(v1::VerifyBatchRequest()).ok());
  EXPECT_EQ(server.Get("/readyz").status, 200);
  EXPECT_EQ(fs::status(folder / "http").permissions(), fs::perms(0600));
}

TEST(StartUpTest, KeysOverPlainTcpNeedInsecure) {
  ServerSetup setup =
      WithKey({"--listen", "127.0.0.1:0", "--metrics-listen", "none"});
  ExpectNoStart(setup, kBadUsage, "--insecure");
  setup.flags.push_back("--insecure");
  const RunningServer server(setup);
  EXPECT_NE(server.address().port, 0);
  EXPECT_THAT(server.log(), Not(HasSubstr("metrics on")));
  ExpectSigns(server, setup.keys.at("a"));
}

TEST(StartUpTest, BadFlagsAreNamed) {
  for (const auto& [flags, cause] : std::map<Words, std::string>{
           {{"--backend", "gpu"}, "gpu"},
           {{"--nonces", "reused"}, "--nonces"},
           {{"--workers", "0"}, "--workers"},
           {{"--cpus", "8000"}, "CPU 8000"},
           {{"--key-cache-mib", "-1"}, "--key-cache-mib"},
           {{"--keys", ""}, "--keys"},
           {{"--listen", "7443"}, "host:port"},
           {{"--metrics-listen", "unix:"}, "--metrics-listen"},
       }) {
    ExpectNoStart({.flags = flags}, kBadUsage, cause);
  }
}

TEST(StartUpTest, ABackEndThatTheCpuLacksIsAnError) {
  // No CPU has both.
  const char* lacking =
      std::ranges::count(Backend::Supported(), "arm64") > 0 ? "ifma" : "arm64";
  ExpectNoStart({.flags = {"--backend", lacking}}, kBadUsage, lacking);
}

TEST(StartUpTest, AnEncryptedKeyNeedsItsPassphrase) {
  const TempFolder folder;
  const OpenSslKey key;
  WriteFile(folder / "passphrase", "open sesame\n");
  ASSERT_EQ(RunProgram({"openssl", "pkcs8", "-topk8", "-passout",
                        "pass:open sesame", "-out", folder / "a.pem"},
                       {.input = key.PrivatePem()})
                .exit_code,
            0);
  const RunningServer server(
      {.flags = {"--keys", folder.path(), "--passphrase-file",
                 folder / "passphrase"}});
  ExpectSigns(server, key);
  ExpectNoStart({.flags = {"--keys", folder.path()}}, kBadUsage, "encrypted");
}

TEST(StartUpTest, KeysNeedLockedMemoryOrAWaiver) {
  ServerSetup setup = WithKey();
  setup.launcher = WithLockLimit("0");
  ExpectNoStart(setup, kFailure, "--allow-unlocked-memory");
  setup.flags = {"--allow-unlocked-memory"};
  const RunningServer server(setup);
  EXPECT_THAT(server.log(), HasSubstr("warning: --allow-unlocked-memory"));
  ExpectSigns(server, setup.keys.at("a"));
}

TEST(StartUpTest, TheDefaultPoolFitsASmallLockLimit) {
  ServerSetup setup = WithKey();
  setup.launcher = WithLockLimit("65536");
  const RunningServer server(setup);
  EXPECT_LT(server.Metric("siglane_nonce_pool_capacity"), 65536 / 96);
  ExpectSigns(server, setup.keys.at("a"));
}

TEST(StartUpTest, WithoutKeysItVerifiesAndLocksNothing) {
  RunningServer server({.launcher = WithLockLimit("0")});
  const SignatureClient client(server);
  EXPECT_THAT(client.Verify(VerifyRequest(OpenSslKey(), 1)),
              testing::ElementsAre(v1::VERDICT_VALID));
  EXPECT_EQ(client.ListKeys().keys_size(), 0);
  EXPECT_EQ(client.Try(SignRequest(1)).error_code(), grpc::NOT_FOUND);
  EXPECT_THAT(ProcFile(server, "status"), ContainsRegex("VmLck:\\s+0 kB"));
  EXPECT_THAT(server.log(), Not(HasSubstr("warning")));
}

TEST(StartUpTest, CoreDumpsAreOffAndOnlyAnUnguardedPoolWarnsOfSnapshots) {
  RunningServer pooled(WithKey());
  EXPECT_THAT(ProcFile(pooled, "limits"),
              ContainsRegex("Max core file size +0 +0 "));
  const auto active = [&](const std::string& guard) {
    const bool on = pooled.Metric("siglane_nonce_guard_active{guard=\"" +
                                  guard + "\"}") == 1;
    EXPECT_THAT(pooled.log(),
                HasSubstr("guard " + guard + (on ? ": active" : ": not")));
    return on;
  };
  EXPECT_TRUE(active("fork"));
  const bool checkpoint = active("checkpoint");
  EXPECT_NE(active("vm") && checkpoint,
            testing::Value(pooled.log(), ContainsRegex("warning: .*snapshot.*"
                                                       "--nonces hedged")));
  const RunningServer hedged(WithKey({"--nonces", "hedged"}));
  EXPECT_THAT(hedged.log(), Not(HasSubstr("snapshot")));
}

TEST(StartUpTest, AWorkerAndItsFillerShareTheirCpu) {
  const std::string cpu = std::to_string(sched_getcpu());
  RunningServer server(WithKey({"--cpus", cpu}));
  const fs::path tasks =
      "/proc/" + std::to_string(server.process().pid()) + "/task";
  for (const std::string name : {"worker-0\n", "filler-0\n"}) {
    EXPECT_TRUE(Eventually([&] {
      return std::ranges::any_of(
          fs::directory_iterator(tasks), [&](const fs::path& task) {
            return ReadFile(task / "comm") == name &&
                   ReadFile(task / "status")
                           .find("Cpus_allowed_list:\t" + cpu + "\n") !=
                       std::string::npos;
          });
    })) << name;
  }
}

TEST(StartUpTest, RefusesABadBinding) {
  ExpectNoStart(WithKey({"--bind-key", "b=1"}), kBadUsage, "has the id \"b\"");
  ExpectNoStart(WithKey({"--allow-raw-signing", "b"}), kBadUsage,
                "--allow-raw-signing: no key");
  ExpectNoStart(WithKey({"--bind-key", "a"}), kBadUsage, "expected KEY_ID=AS");
  for (const char* bad :
       {"a=", "a=0", "a=1,", "a=-1", "a=1.5", "a=4294967297"}) {
    ExpectNoStart(WithKey({"--bind-key", bad}), kBadUsage, "not an AS number");
  }
  ExpectNoStart({.flags = {"--bind-key", "a=1"}}, kBadUsage, "--keys");
}

TEST(StartUpTest, RefusesABadSourceOfRouterKeys) {
  const TempFolder files;
  WriteFile(files / "cut", "{\n");
  ASSERT_EQ(mkfifo((files / "pipe").c_str(), 0600), 0);
  for (const char* flag : {"--router-keys", "--slurm"}) {
    ExpectNoStart({.flags = {flag, files / "cut"}}, kBadUsage, "cut: line ");
    ExpectNoStart({.flags = {flag, files / "none"}}, kBadUsage, "No such file");
    ExpectNoStart({.flags = {flag, files / "pipe"}}, kBadUsage,
                  "not a regular file");
  }
  ExpectNoStart({.flags = {"--rtr", "127.0.0.1"}}, kBadUsage, "--rtr: ");
  ExpectNoStart({.flags = {"--rtr", "127.0.0.1:0"}}, kBadUsage, "above 0");
}

}  // namespace
}  // namespace siglane::test
