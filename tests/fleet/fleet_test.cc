// Three real replicas that share a signing key, behind mutual TLS.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <siglane/client.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/support/certificates.h"
#include "tests/support/server_process.h"

namespace siglane::test {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr uint32_t kOriginAs = 64496;
constexpr uint32_t kTargetAs = 64497;

// A loopback port that stays ours while its server is down. A socket that is
// bound, and does not listen, refuses callers and lets the server bind too.
class ReservedPort {
 public:
  ReservedPort() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const int on = 1;
    sockaddr_in ip{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* address = reinterpret_cast<sockaddr*>(&ip);
    socklen_t size = sizeof(ip);
    if (setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
        bind(socket_, address, size) != 0 ||
        getsockname(socket_, address, &size) != 0) {
      throw std::runtime_error("no free port");
    }
    number_ = ntohs(ip.sin_port);
  }
  ReservedPort(const ReservedPort&) = delete;
  ReservedPort& operator=(const ReservedPort&) = delete;
  ~ReservedPort() { close(socket_); }

  int number() const { return number_; }
  std::string address() const { return absl::StrCat("127.0.0.1:", number_); }

 private:
  int socket_;
  int number_;
};

struct Replica {
  double Items(const char* method, const char* result) const {
    return server->Metric(absl::StrCat(R"(siglane_items_total{method=")",
                                       method, R"(",result=")", result, "\"}"));
  }
  using Counts = std::array<double, 4>;
  Counts Served() const {
    return {Items("SignBatch", "ok"), Items("VerifyBatch", "valid"),
            Items("VerifyBatch", "invalid"), Items("ValidatePaths", "valid")};
  }

  ReservedPort calls;
  ReservedPort metrics;
  TempFolder folder;
  std::optional<StartedServer> server;
};

// Has kOriginAs originate a route, and gives its validation at `local_as`.
Client::Result RouteThere(Client& client, uint32_t local_as) {
  siglane_route route{1, 1, {"\x18\xc0\x00\x02", 4}};
  Client::Result sent = client.Call(siglane_sign_route_item{
      "router", route, kOriginAs, kTargetAs, 1, SIGLANE_ORIGINATE});
  if (sent->status != SIGLANE_OK) return sent;
  route.bgpsec_path = sent->output;
  return client.Call(siglane_validate_route_item{route, local_as, kOriginAs});
}

// Threads that sign, verify and validate through one client, and check every
// answer, until they are stopped or reach their bound.
class Load {
 public:
  Load(const Client::Options& options, const OpenSslKey& key)
      : client_(options), key_(key), spki_(key.Spki()) {
    for (size_t i = 0; i < kThreads; ++i) {
      threads_.emplace_back(
          [this, i](const std::stop_token& stop) { Run(i, stop); });
    }
  }

  bool IsHeldUp() const {
    return std::ranges::any_of(began_, [](const auto& began) {
      return Clock::now() - began.load() > 300ms;
    });
  }
  bool AllWentOnAfter(Clock::time_point time) const {
    return std::ranges::all_of(
        began_, [&](const auto& began) { return began.load() > time; });
  }
  bool HasFaults() {
    const std::lock_guard lock(mutex_);
    return !faults_.empty();
  }

  void StopAndCheck() {
    threads_.clear();
    EXPECT_THAT(faults_, testing::IsEmpty());
    EXPECT_GT(nonces_.size(), 0);
    EXPECT_EQ(key_sets_.size(), 1);
  }

 private:
  static constexpr size_t kThreads = 4;
  static constexpr size_t kMaxRounds = 100'000;
  static constexpr auto kMaxTime = 150s;

  void Run(size_t thread, const std::stop_token& stop) {
    std::mt19937 random(thread);
    const Clock::time_point end = Clock::now() + kMaxTime;
    for (size_t round = 0; round < kMaxRounds; ++round) {
      began_[thread] = Clock::now();
      if (stop.stop_requested() || Clock::now() > end) return;
      // At random, or each kind of call might keep to one replica.
      if (random() % 3 == 0) {
        ValidateRoute(random() % 2 == 0);
      } else {
        SignAndVerify(absl::StrCat(thread, " ", round, " "), random);
      }
    }
  }

  void SignAndVerify(const std::string& unique, std::mt19937& random) {
    std::vector<std::string> digests(1 + random() % 16);
    std::vector<siglane_sign_item> to_sign;
    for (std::string& digest : digests) {
      digest = OpenSslHash("SHA256", absl::StrCat(unique, to_sign.size()));
      to_sign.push_back({"router", BytesOf(digest)});
    }
    const std::vector<Client::Result> made = client_.Call(to_sign);

    std::vector<siglane_verify_item> to_verify;
    std::vector<siglane_verdict> expected;
    for (size_t i = 0; i < digests.size(); ++i) {
      if (!Check(*made[i], SIGLANE_NO_VERDICT)) return;
      CheckSignature(digests[i], ViewOf(made[i]->output));
      expected.push_back(random() % 2 == 0 ? SIGLANE_VALID : SIGLANE_INVALID);
      if (expected.back() == SIGLANE_INVALID) digests[i][random() % 32] ^= 1;
      to_verify.push_back(
          {BytesOf(spki_), BytesOf(digests[i]), made[i]->output});
    }
    const std::vector<Client::Result> judged = client_.Call(to_verify);
    for (size_t i = 0; i < judged.size(); ++i) Check(*judged[i], expected[i]);
  }

  void ValidateRoute(bool at_its_target) {
    const Client::Result result =
        RouteThere(client_, at_its_target ? kTargetAs : kTargetAs + 1);
    if (Check(*result, at_its_target ? SIGLANE_VALID : SIGLANE_INVALID)) {
      const std::lock_guard lock(mutex_);
      key_sets_.insert(result->key_set_id);
    }
  }

  bool Check(const siglane_result& result, siglane_verdict expected) {
    if (result.status == SIGLANE_OK && result.verdict == expected) return true;
    const std::lock_guard lock(mutex_);
    faults_.insert(result.status == SIGLANE_OK
                       ? "a verdict is wrong"
                       : absl::StrCat("a call failed: ", result.error));
    return false;
  }

  void CheckSignature(const std::string& digest, std::string_view der) {
    const bool valid = key_.VerifyDigest(digest, der);
    const std::lock_guard lock(mutex_);
    if (!valid) {
      faults_.insert("OpenSSL rejects a signature");
    } else if (!nonces_.emplace(der.substr(4, der[3])).second) {
      faults_.insert("an r repeats");
    }
  }

  Client client_;
  const OpenSslKey key_;
  const std::string spki_;
  std::array<std::atomic<Clock::time_point>, kThreads> began_;
  std::mutex mutex_;
  std::set<std::string> faults_;
  std::set<std::string> nonces_;  // Each signature's r.
  std::set<uint64_t> key_sets_;
  std::vector<std::jthread> threads_;
};

class Fleet : public testing::Test {
 protected:
  Fleet() {
    tls_.Add("client", "DNS:router.test");
    WriteFile(tls_ / "policy.toml", R"(
      version = 1
      [[allow]]
      identities = ["dns:router.test"]
      keys = ["router"]
      methods = ["SignBatch", "SignPaths"]
    )");
  }

  void GiveRouterKeys(const Replica& replica,
                      const std::vector<uint32_t>& asns) const {
    const std::string spki = key_.Spki();
    const std::string ski = OpenSslHash("SHA1", spki.substr(spki.size() - 65));
    const auto record = [&](std::string* out, uint32_t asn) {
      absl::StrAppend(out, R"({"asn":)", asn, R"(,"ski":")",
                      absl::BytesToHexString(ski), R"(","pubkey":")",
                      absl::Base64Escape(spki), R"("})");
    };
    WriteFile(replica.folder / "new",
              R"({"bgpsec_keys":[)" + absl::StrJoin(asns, ",", record) + "]}");
    rename(replica.folder / "new", replica.folder / "router-keys.json");
  }

  void Start(Replica& replica) const {
    ServerSetup setup{.keys = {{"router", key_}}, .flags = tls_.ServerFlags()};
    setup.flags.insert(
        setup.flags.end(),
        {"--listen", replica.calls.address(), "--metrics-listen",
         replica.metrics.address(), "--router-keys",
         replica.folder / "router-keys.json", "--policy", tls_ / "policy.toml",
         "--workers", "1", "--cpus", "none", "--nonce-pool-size", "1024",
         "--allow-unlocked-memory"});
    replica.server.emplace(setup);
  }

  void StartAll() {
    for (Replica& replica : replicas_) {
      GiveRouterKeys(replica, {kOriginAs});
      Start(replica);
    }
  }

  Client::Options OverTls(const std::string& servers) const {
    return {{"server", servers},
            {"server-ca", tls_ / "ca.crt"},
            {"client-cert", tls_ / "client.crt"},
            {"client-key", tls_ / "client.key"}};
  }

  const OpenSslKey key_;
  const TlsFolder tls_;
  std::array<Replica, 3> replicas_;
};

enum class Balancer { kClient, kHaproxy };

// The running fleet, with every replica taking its share of a load.
class LoadedFleet : public Fleet, public testing::WithParamInterface<Balancer> {
 protected:
  void SetUp() override {
    const char* haproxy = std::getenv("SIGLANE_HAPROXY");
    if (GetParam() == Balancer::kHaproxy && haproxy == nullptr) {
      GTEST_SKIP() << "needs HAProxy: scripts/checks/fleet";
    }
    StartAll();
    Client::Options options = OverTls(absl::StrCat(
        replicas_[0].calls.address(), ",", replicas_[1].calls.address(), ",",
        replicas_[2].calls.address()));
    if (GetParam() == Balancer::kHaproxy) {
      options = {{"server", "unix:" + StartProxy(haproxy)}};
      ASSERT_TRUE(Eventually([&] {
        return !proxy_->running() ||
               Client(options).CheckHealth() == SIGLANE_OK;
      }));
      ASSERT_TRUE(proxy_->running());
    }
    load_.emplace(options, key_);
    for (const Replica& replica : replicas_) AwaitService(replica);
  }

  void TearDown() override {
    if (load_) load_->StopAndCheck();
    if (proxy_ && HasFailure()) std::cout << proxy_->err();
  }

  // Gives its socket.
  std::string StartProxy(const char* haproxy) {
    const std::string socket = tls_ / "proxy.sock";
    const std::string both = tls_ / "both.pem";
    WriteFile(both,
              ReadFile(tls_ / "client.crt") + ReadFile(tls_ / "client.key"));
    std::vector<std::string> settings = {
        "SIGLANE_PROXY_SOCKET=" + socket,
        "SIGLANE_PROXY_CA=" + (tls_ / "ca.crt").string(),
        "SIGLANE_PROXY_CERT=" + both, "SIGLANE_PROXY_SERVER_NAME=localhost"};
    for (size_t i = 0; i < replicas_.size(); ++i) {
      settings.push_back(absl::StrCat("SIGLANE_REPLICA_", i + 1, "=",
                                      replicas_[i].calls.address()));
      settings.push_back(absl::StrCat("SIGLANE_PROBE_PORT_", i + 1, "=",
                                      replicas_[i].metrics.number()));
    }
    proxy_.emplace(
        std::vector<std::string>{haproxy, "-db", "-f", SIGLANE_HAPROXY_CONFIG},
        ProcessOptions{.environment = settings});
    return socket;
  }

  // Until it has answered every kind of call, counting from now.
  void AwaitService(const Replica& replica) {
    const Replica::Counts before = replica.Served();
    EXPECT_TRUE(Eventually(
        [&] {
          return load_->HasFaults() ||
                 std::ranges::equal(before, replica.Served(), std::less());
        },
        30s))
        << "a replica gets no calls:\n"
        << replica.server->log();
  }

  // Returns once it has left a call unanswered.
  void Freeze(Replica& replica) {
    replica.server->process().Signal(SIGSTOP);
    EXPECT_TRUE(Eventually([&] { return load_->IsHeldUp(); }, 20s));
  }

  std::optional<Process> proxy_;
  std::optional<Load> load_;
};

INSTANTIATE_TEST_SUITE_P(Through, LoadedFleet,
                         testing::Values(Balancer::kClient, Balancer::kHaproxy),
                         [](const auto& test) {
                           return test.param == Balancer::kClient ? "Client"
                                                                  : "Haproxy";
                         });

TEST_P(LoadedFleet, LosesNothingWhenOneIsKilledAndTheOthersRestart) {
  Freeze(replicas_[0]);
  Process& victim = replicas_[0].server->process();
  victim.Signal(SIGKILL);
  EXPECT_EQ(victim.Wait(), 128 + SIGKILL);

  // Each of these leaves one replica to carry the load.
  for (Replica* replica : {&replicas_[1], &replicas_[2]}) {
    replica->server->process().Signal(SIGTERM);
    EXPECT_EQ(replica->server->process().Wait(), 0);
    Start(*replica);
    AwaitService(*replica);
  }
  Start(replicas_[0]);
  AwaitService(replicas_[0]);
}

// Its connections stay open, as those of a machine that has lost power do.
TEST_P(LoadedFleet, LosesNothingWhileOneIsFrozen) {
  Freeze(replicas_[0]);
  const Clock::time_point held_up = Clock::now();
  EXPECT_TRUE(Eventually([&] { return load_->AllWentOnAfter(held_up); }));
  AwaitService(replicas_[1]);

  replicas_[0].server->process().Signal(SIGCONT);
  AwaitService(replicas_[0]);
}

TEST_F(Fleet, KeySetIdShowsALaggingReplica) {
  StartAll();
  const auto id = [&](size_t replica) {
    Client client(OverTls(replicas_[replica].calls.address()));
    const Client::Result result = RouteThere(client, kTargetAs);
    EXPECT_EQ(result->verdict, SIGLANE_VALID) << result->error;
    return result->key_set_id;
  };
  const uint64_t old = id(0);
  EXPECT_EQ(id(1), old);
  EXPECT_EQ(id(2), old);

  GiveRouterKeys(replicas_[0], {kOriginAs, 64500});
  GiveRouterKeys(replicas_[1], {64500, kOriginAs});
  ASSERT_TRUE(Eventually([&] { return id(0) != old && id(1) != old; }));
  EXPECT_EQ(id(0), id(1));
  EXPECT_EQ(id(2), old);
  for (size_t i = 0; i < replicas_.size(); ++i) {
    EXPECT_EQ(replicas_[i].server->Metric("siglane_router_key_set_id"),
              id(i) >> 16);
  }

  GiveRouterKeys(replicas_[2], {kOriginAs, 64500});
  EXPECT_TRUE(Eventually([&] { return id(2) == id(0); }));
}

}  // namespace
}  // namespace siglane::test
