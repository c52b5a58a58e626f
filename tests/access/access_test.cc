// The real server's policy, audit log, reloads, log and notifications.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "absl/strings/str_cat.h"
#include "tests/access/operating.h"
#include "tests/end_to_end/checks.h"
#include "tests/end_to_end/signature_client.h"
#include "tests/support/certificates.h"

namespace siglane::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string SkiOf(const OpenSslKey& key) {
  return std::string(AsChars(key.public_key().ComputeSki()));
}

void ExpectOnlyVerifies(const Visitor& visitor) {
  EXPECT_TRUE(visitor.Verifies());
  EXPECT_EQ(visitor.Keys(), "denied");
  EXPECT_EQ(visitor.Sign("a").error_code(), grpc::PERMISSION_DENIED);
  EXPECT_EQ(visitor.Sign("z").error_code(), grpc::PERMISSION_DENIED);
  EXPECT_EQ(visitor.SignPath("a").error_code(), grpc::PERMISSION_DENIED);
}

// With the keys a and b.
ServerSetup Keyed(std::vector<std::string> flags,
                  const std::vector<std::string>& more = {}) {
  flags.insert(flags.end(), more.begin(), more.end());
  flags.insert(flags.end(), {"--nonce-pool-size", "512"});
  return {.keys = {{"a", OpenSslKey()}, {"b", OpenSslKey()}}, .flags = flags};
}

TEST(PolicyTest, EachIdentityGetsItsKeysAndMethodsAndNoMore) {
  const TlsFolder tls;
  const std::string named = "unix:" + (tls / "named").string();
  const std::string other = "unix:" + (tls / "other").string();
  RunningServer server(
      Keyed({"--listen", "127.0.0.1:0", "--listen", named, "--listen", other,
             "--audit-log", tls / "audit", "--policy",
             WritePolicy(tls, Rule("dns:one.test", "a") + Rule(named, "*") +
                                  Rule("spiffe://test/two", "b", "SignPaths"))},
            tls.ServerFlags()));
  const auto holder = [&](const std::string& names) {
    return Visitor(server.ConnectTls(tls.ca(), tls.ca().Issue(names)));
  };
  const Visitor local(server.Connect(1));

  const Visitor one = holder("DNS:first.test,DNS:One.Test");
  EXPECT_TRUE(one.Sign("a").ok());
  EXPECT_EQ(one.Keys(), "a");
  EXPECT_EQ(one.SignPath("a").error_code(), grpc::PERMISSION_DENIED);
  const Visitor two = holder("URI:spiffe://test/two");
  EXPECT_TRUE(two.SignPath("b").ok());
  EXPECT_EQ(two.Keys(), "b");
  EXPECT_EQ(two.Sign("b").error_code(), grpc::PERMISSION_DENIED);
  EXPECT_EQ(local.Keys(), "ab");
  EXPECT_EQ(local.Sign("z").error_code(), grpc::NOT_FOUND);
  ExpectOnlyVerifies(Visitor(server.Connect(2)));
  ExpectOnlyVerifies(holder("DNS:three.test"));
  // A certificate cannot pass for a socket, nor a URI for a DNS name.
  ExpectOnlyVerifies(holder("URI:" + named + ",URI:dns:one.test"));

  const grpc::Status present = one.Sign("b");
  fs::remove(server.folder() / "keys/b.pem");
  ASSERT_TRUE(Reload(server));
  ExpectRefusal(one.Sign("b"), grpc::PERMISSION_DENIED,
                present.error_message());

  Stop(server);
  const json first = CallLines(ReadFile(tls / "audit")).at(0);
  EXPECT_EQ(first.at("caller"), "dns:one.test");
  EXPECT_THAT(first.at("peer").get<std::string>(), HasSubstr("127.0.0.1"));
}

TEST(PolicyTest, WithoutOneTlsClientsOnlyVerify) {
  const TlsFolder tls;
  const RunningServer server(
      Keyed({"--listen", "127.0.0.1:0", "--insecure"}, tls.ServerFlags()));
  ExpectOnlyVerifies(
      Visitor(server.ConnectTls(tls.ca(), tls.ca().Issue("DNS:one.test"))));
  EXPECT_THAT(server.log(), HasSubstr("warning: no --policy"));
}

TEST(PolicyTest, AnonymousCallersNeedAGrantToo) {
  const TempFolder files;
  RunningServer server(Keyed({"--listen", "127.0.0.1:0", "--insecure",
                              "--policy", WritePolicy(files, "")}));
  const Visitor visitor(server.Connect());
  ExpectOnlyVerifies(visitor);
  WritePolicy(files, Rule("anonymous", "a"));
  ASSERT_TRUE(Reload(server));
  EXPECT_TRUE(visitor.Sign("a").ok());
}

TEST(AuditTest, EachSigningCallAndDenialHasALine) {
  const TempFolder files;
  const std::string socket = "unix:" + (files / "s").string();
  const ServerSetup setup = Keyed(
      {"--listen", socket, "--audit-log", files / "audit", "--policy",
       WritePolicy(files, Rule(socket, "a") + Rule(socket, "a", "SignPaths"))});
  RunningServer server(setup);
  const Visitor visitor(server.Connect());
  const std::string odd = "\"}\n{\"outcome\":\"ok\\ \x1b[0m é\u2028";
  EXPECT_TRUE(visitor.Sign("a", 700).ok());
  EXPECT_TRUE(visitor.Verifies());
  EXPECT_TRUE(visitor.SignPath("a").ok());
  EXPECT_FALSE(visitor.Sign(odd, 2).ok());
  EXPECT_FALSE(visitor
                   .Sign("a" + std::string(300, '\0') + odd + odd + odd +
                         std::string(1 << 20, 'x'))
                   .ok());
  EXPECT_FALSE(visitor.SignPath("a", 0).ok());
  Stop(server);

  EXPECT_EQ(fs::status(files / "audit").permissions(), fs::perms(0600));
  std::vector<json> lines = CallLines(ReadFile(files / "audit"));
  ASSERT_EQ(lines.size(), 5);
  EXPECT_THAT(lines[0].at("time").get<std::string>(),
              testing::MatchesRegex("20[-0-9]{8}T[:0-9]{8}\\.[0-9]{6}Z"));
  lines[0].erase("time");
  EXPECT_EQ(lines[0], json({{"caller", socket},
                            {"method", "SignBatch"},
                            {"key", "a"},
                            {"ski", UpperHex(SkiOf(setup.keys.at("a")))},
                            {"count", 700},
                            {"succeeded", 700},
                            {"outcome", "ok"}}));
  EXPECT_EQ(lines[1]["method"], "SignPaths");
  EXPECT_EQ(lines[1]["succeeded"], 0);
  EXPECT_EQ(lines[2]["key"], odd);
  EXPECT_EQ(lines[2]["count"], 2);
  EXPECT_EQ(lines[2]["outcome"], "permission_denied");
  EXPECT_LT(lines[3].dump().size(), 4096);
  EXPECT_EQ(lines[4]["outcome"], "invalid_argument");
}

TEST(AuditTest, RotationLosesNoLineEvenIfTheReloadFails) {
  const TempFolder files;
  fs::create_directory(files / "log");
  WriteFile(files / "log/audit", "{\"cut");
  RunningServer server(Keyed({"--audit-log", files / "log/audit"}));
  const Visitor visitor(server.Connect());
  EXPECT_TRUE(visitor.Sign("a").ok());
  fs::rename(files / "log", files / "old");
  server.process().Signal(SIGHUP);
  ASSERT_TRUE(Eventually([&] {
    return server.log().find("earlier file stays") != std::string::npos &&
           server.Metric("siglane_reloads_total{result=\"ok\"}") == 1;
  }));
  EXPECT_TRUE(visitor.Sign("a").ok());
  ASSERT_TRUE(Eventually([&] {
    const std::string text = ReadFile(files / "old/audit");
    return text.find("SignBatch") != text.rfind("SignBatch");
  }));

  fs::create_directory(files / "log");
  PutKey(server, "b", "broken");
  EXPECT_FALSE(Reload(server));
  EXPECT_TRUE(visitor.Sign("b").ok());
  Stop(server);
  const std::string old = ReadFile(files / "old/audit");
  ASSERT_THAT(old, testing::StartsWith("{\"cut\n"));
  EXPECT_EQ(CallLines(old.substr(6)).size(), 2);
  EXPECT_EQ(CallLines(ReadFile(files / "log/audit")).at(0)["key"], "b");
}

size_t CountOk(const std::vector<json>& lines) {
  return std::ranges::count_if(lines, [](const json& line) {
    return line.value("outcome", "") == "ok";
  });
}

// A limit on the size of files stands in for the disk, and cuts a line in two.
TEST(AuditTest, AFullDiskStopsSigningUntilEveryLineIsWritten) {
  const TempFolder files;
  const std::string filler =
      json({{"filler", std::string(1 << 16, ' ')}}).dump();
  WriteFile(files / "audit", filler + "\n");
  RunningServer server(Keyed({"--audit-log", files / "audit"}));
  const auto limit = [&](rlim_t bytes) {
    const rlimit size{bytes, RLIM_INFINITY};
    ASSERT_EQ(prlimit(server.process().pid(), RLIMIT_FSIZE, &size, nullptr), 0);
  };
  limit(filler.size() + 500);
  const Visitor visitor(server.Connect());
  size_t answered = 0;
  const auto signs = [&] {
    const bool ok = visitor.Sign("a").ok();
    answered += ok;
    return ok;
  };
  ASSERT_TRUE(Eventually([&] { return !signs(); }));
  ExpectRefusal(visitor.Sign("a"), grpc::UNAVAILABLE, "audit log");
  EXPECT_TRUE(visitor.Verifies());
  EXPECT_EQ(server.Metric("siglane_audit_writable"), 0);

  limit(RLIM_INFINITY);
  ASSERT_TRUE(Eventually(signs));
  Stop(server);
  EXPECT_THAT(server.log(), ContainsRegex("error: --audit-log: .*too large"));
  EXPECT_EQ(CountOk(CallLines(ReadFile(files / "audit"))), answered);
}

// Long ids make long lines, so that the backlog fills with few calls.
TEST(AuditTest, ASlowReaderBoundsTheBacklogAndDenialsCannotFillIt) {
  const TempFolder files;
  ASSERT_EQ(mkfifo((files / "pipe").c_str(), 0600), 0);
  const int pipe =
      open((files / "pipe").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  const std::string id(250, '\1');
  ServerSetup setup = Keyed({"--audit-log", files / "pipe"});
  setup.keys.emplace(id, OpenSslKey());
  RunningServer server(setup);
  const Visitor visitor(server.Connect());

  constexpr size_t kRefusals = 1200;
  for (size_t i = 0; i < kRefusals; ++i) {
    ASSERT_EQ(visitor.Sign(id + id).error_code(), grpc::NOT_FOUND);
  }
  EXPECT_GT(server.Metric("siglane_audit_omitted_total"), 0);
  size_t answered = 0;
  while (answered < 3000 && visitor.Sign(id).ok()) ++answered;
  EXPECT_GT(answered, 1000);
  ExpectRefusal(visitor.Sign("a"), grpc::UNAVAILABLE, "audit log");
  EXPECT_TRUE(visitor.Verifies());

  fcntl(pipe, F_SETFL, 0);
  std::string text;
  std::jthread reader([&] {
    char block[4096];
    for (ssize_t size = 0; (size = read(pipe, block, sizeof(block))) > 0;) {
      text.append(block, size);
    }
  });
  EXPECT_TRUE(Eventually([&] {
    return server.Metric("siglane_audit_lines_total") > answered &&
           server.Metric("siglane_audit_writable") == 1;
  }));
  EXPECT_TRUE(visitor.Sign("a").ok());
  Stop(server);
  reader.join();
  close(pipe);
  const std::vector<json> lines = CallLines(text);
  EXPECT_EQ(CountOk(lines), answered + 1);
  size_t calls = 0;
  for (const json& line : lines) calls += line.value("omitted", 1);
  EXPECT_EQ(calls, kRefusals + answered + 3);
}

// Each generation has a new key "a", and moves the grant of another key to that
// key's new id, so that half a reload would show in ListKeys.
TEST(ReloadTest, RotationUnderLoadFailsNoCallAndEachBatchHasOneKey) {
  const TempFolder files;
  const std::string socket = "unix:" + (files / "s").string();
  const std::vector<OpenSslKey> keys(8);
  ServerSetup setup =
      Keyed({"--listen", socket, "--policy",
             WritePolicy(files, Rule(socket, "a") + Rule(socket, "b"))});
  setup.keys.at("a") = keys[0];
  RunningServer server(setup);

  std::atomic<size_t> newest_seen = 0;
  const auto sign = [&](const std::stop_token& stop, int items) {
    const SignatureClient client(server);
    const v1::SignBatchRequest request = SignRequest(items);
    while (!stop.stop_requested()) {
      const v1::SignBatchResponse response = client.Sign(request);
      const auto key = std::ranges::find(keys, response.ski(), SkiOf);
      ASSERT_NE(key, keys.end());
      for (int i = 0; i < items; i += 127) {
        ASSERT_TRUE(key->VerifyDigest(NumberedDigest(i),
                                      response.results(i).signature()));
      }
      if (items > 1) newest_seen = key - keys.begin();
      ASSERT_EQ(client.ListKeys().keys_size(), 2);
    }
  };
  {
    const std::jthread small(sign, 1);
    const std::jthread large(sign, 2048);
    std::string id = "b";
    for (size_t i = 1; i < keys.size(); ++i) {
      PutKey(server, "a", keys[i].PrivatePem());
      const fs::path from = server.folder() / "keys" / (id + ".pem");
      id += "b";
      fs::rename(from, from.parent_path() / (id + ".pem"));
      WritePolicy(files, Rule(socket, "a") + Rule(socket, id));
      ASSERT_TRUE(Reload(server));
      ASSERT_TRUE(Eventually([&] { return newest_seen == i || HasFailure(); }));
    }
  }
  EXPECT_TRUE(
      Eventually([&] { return server.Metric("siglane_retired_keys") == 0; }));
}

TEST(ReloadTest, ABatchInFlightKeepsItsKey) {
  const ServerSetup setup = Keyed({"--backend", "portable"});
  RunningServer server(setup);
  const SignatureClient client(server);
  RotateInMidBatch(
      server, "a", setup.keys.at("a"), [] { return OpenSslKey(); },
      [&](int items, const std::vector<OpenSslKey>& keys) {
        const v1::SignBatchResponse response = client.Sign(SignRequest(items));
        const auto key = std::ranges::find(keys, response.ski(), SkiOf);
        ASSERT_NE(key, keys.end());
        for (int i = items - 1; i >= 0; i -= 127) {
          ASSERT_TRUE(key->VerifyDigest(NumberedDigest(i),
                                        response.results(i).signature()));
        }
      });
}

TEST(ReloadTest, ABadOneChangesNothingAndSaysWhy) {
  const TempFolder files;
  const std::string socket = "unix:" + (files / "s").string();
  const ServerSetup setup = Keyed(
      {"--listen", socket, "--policy", WritePolicy(files, Rule(socket, "a"))});
  RunningServer server(setup);
  const Visitor visitor(server.Connect());
  const auto signer = [&] {
    return SignatureClient(server).Sign(SignRequest(1)).ski();
  };
  const OpenSslKey next;
  PutKey(server, "a", next.PrivatePem());
  WritePolicy(files, Rule(socket, "*", "Sign"));
  EXPECT_FALSE(Reload(server));
  EXPECT_THAT(server.log(),
              ContainsRegex("error: reload refused.*policy.toml, line 5"));
  EXPECT_EQ(signer(), SkiOf(setup.keys.at("a")));

  WritePolicy(files, Rule(socket, "*"));
  PutKey(server, "c", next.PrivatePem().substr(0, 100));
  EXPECT_FALSE(Reload(server));
  EXPECT_THAT(server.log(), ContainsRegex("error: reload refused.*c.pem"));
  EXPECT_EQ(signer(), SkiOf(setup.keys.at("a")));
  EXPECT_EQ(visitor.Keys(), "a");

  fs::remove(server.folder() / "keys/c.pem");
  EXPECT_TRUE(Reload(server));
  EXPECT_EQ(signer(), SkiOf(next));
  EXPECT_EQ(visitor.Keys(), "ab");
  EXPECT_EQ(server.Metric("siglane_reloads_total{result=\"failed\"}"), 2);
}

TEST(ReloadTest, ABindingHoldsForTheNewKeyAndAnOpenFileDrawsAWarning) {
  RunningServer server(Keyed({"--bind-key", "a=1"}));
  PutKey(server, "a", OpenSslKey().PrivatePem());
  fs::permissions(server.folder() / "keys/a.pem", fs::perms(0604));
  fs::permissions(server.folder() / "keys/b.pem", fs::perms(0640));
  ASSERT_TRUE(Reload(server));
  const Visitor visitor(server.Connect());
  EXPECT_TRUE(visitor.SignPath("a", 1).ok());
  ExpectRefusal(visitor.SignPath("a", 2), grpc::PERMISSION_DENIED, "bound");
  ExpectRefusal(visitor.Sign("a"), grpc::PERMISSION_DENIED, "bound");
  EXPECT_THAT(server.log(), HasSubstr("a.pem can be read by every user"));
  EXPECT_THAT(server.log(), Not(HasSubstr("b.pem can be read")));
}

TEST(CheckTest, JudgesEveryFileAndLeavesARunningServerAlone) {
  const TlsFolder tls;
  const std::string socket = "unix:" + (tls / "s").string();
  const RunningServer server(Keyed({"--listen", socket}));
  WritePolicy(tls, Rule(socket, "a"));
  WriteFile(tls / "bad", "{");
  WriteFile(tls / "c.toml",
            absl::StrCat("listen = ['", socket, "', '127.0.0.1:0']\n",
                         "metrics-listen = '", server.metrics_on(),
                         "'\nkeys = '", (server.folder() / "keys").string(),
                         "'\n", "policy = 'policy.toml'\naudit-log = 'audit'\n",
                         "tls-cert = 'server.crt'\ntls-key = 'server.key'\n"));
  const auto check = [&](const std::string& variable) {
    return RunProgram(
        {SiglaneBinary(), "serve", "--check"},
        {.environment = {"SIGLANE_SERVE_CONFIG=" + (tls / "c.toml").string(),
                         "SIGLANE_SERVE_" + variable}});
  };
  const Outcome good = check("WORKERS=1");
  EXPECT_EQ(good.exit_code, 0) << good.err;
  EXPECT_THAT(good.err, HasSubstr("the configuration is valid"));
  EXPECT_FALSE(fs::exists(tls / "audit"));
  EXPECT_TRUE(Visitor(server.Connect()).Sign("a").ok());

  for (const std::string name :
       {"POLICY", "KEYS", "TLS_CERT", "TLS_KEY", "TLS_CLIENT_CA", "ROUTER_KEYS",
        "SLURM", "RTR", "BACKEND", "CPUS", "LISTEN", "METRICS_LISTEN",
        "SOCKET_MODE", "SOCKET_GROUP", "AGREEMENT_KEY", "BIND_KEY"}) {
    const Outcome bad = check(name + "=" + (tls / "bad").string());
    EXPECT_EQ(bad.exit_code, 2) << name;
    EXPECT_THAT(bad.err, HasSubstr("comes from SIGLANE_SERVE_" + name));
  }
  EXPECT_EQ(check("AUDIT_LOG=" + (tls / "none/audit").string()).exit_code, 2);
}

TEST(LogTest, JsonCoversErrorsInTheOptionsAndGrpcsOwnLines) {
  const Outcome refused = RunProgram({SiglaneBinary(), "serve", "--log-format",
                                      "json", "--keys", "/no\n\"such\xff"});
  const json error = JsonLines(refused.err).back();
  EXPECT_EQ(error.at("level"), "error");
  EXPECT_THAT(error.at("message").get<std::string>(),
              HasSubstr("/no\n\"such\uFFFD"));
  EXPECT_EQ(JsonLines(RunProgram({SiglaneBinary(), "serve", "--backend", "",
                                  "--log-format", "json"})
                          .err)
                .size(),
            1);

  ServerProcess server(
      {.flags = {"--log-format", "json"},
       .environment = {"GRPC_VERBOSITY=debug", "GRPC_TRACE=api"}});
  ASSERT_TRUE(Eventually(
      [&] { return server.log().find("serving on") != std::string::npos; }));
  Stop(server);
  EXPECT_THAT(server.log(), HasSubstr("\"message\":\"gRPC: "));
  EXPECT_EQ(JsonLines(server.log()).back().at("message"), "stopped");
}

TEST(ServiceManagerTest, HearsOfReadinessReloadsAndStopping) {
  const TempFolder files;
  const std::string path = files / "notify";
  for (const std::string& name : {path, "@" + path}) {
    sockaddr_un address{.sun_family = AF_UNIX};
    name.copy(address.sun_path, sizeof(address.sun_path) - 1);
    if (name != path) address.sun_path[0] = '\0';
    const int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    ASSERT_EQ(bind(manager, reinterpret_cast<sockaddr*>(&address),
                   offsetof(sockaddr_un, sun_path) + name.size()),
              0);
    const auto next = [&] {
      char message[2048] = {};
      Eventually([&] {
        return recv(manager, message, sizeof(message) - 1, MSG_DONTWAIT) > 0;
      });
      return std::string(message);
    };
    ServerSetup setup = Keyed({});
    setup.environment = {"NOTIFY_SOCKET=" + name};
    ServerProcess server(setup);
    EXPECT_EQ(next(), "READY=1\nSTATUS=serving");
    EXPECT_THAT(server.log(), HasSubstr("serving on"));
    PutKey(server, "x\nMAINPID=1", "broken");
    server.process().Signal(SIGHUP);
    EXPECT_THAT(next(),
                testing::MatchesRegex("RELOADING=1\nMONOTONIC_USEC=[0-9]+"));
    EXPECT_THAT(next(),
                testing::MatchesRegex("READY=1\nSTATUS=reload refused[^\n]*"));
    Stop(server);
    EXPECT_EQ(next(), "STOPPING=1");
    close(manager);
  }
}

}  // namespace
}  // namespace siglane::test
