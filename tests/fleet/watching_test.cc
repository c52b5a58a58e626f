// What an operator sees of a real server: its metrics, and `siglane status`.

#include <gmock/gmock.h>
#include <grpcpp/generic/generic_stub.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "siglane/v1/signature.pb.h"
#include "tests/end_to_end/running_server.h"

namespace siglane::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

constexpr char kSign[] = "/siglane.v1.SignatureService/SignBatch";

// Every word of the call is the caller's own choice.
grpc::StatusCode Call(const std::shared_ptr<grpc::Channel>& channel,
                      const std::string& path, const std::string& request,
                      const std::string& word = "test") {
  grpc::ClientContext context;
  context.set_authority(word);
  context.AddMetadata(word, word);
  const grpc::Slice slice(request);
  grpc::GenericStub stub(channel);
  grpc::CompletionQueue queue;
  const auto call = stub.PrepareUnaryCall(&context, path, {&slice, 1}, &queue);
  grpc::ByteBuffer response;
  grpc::Status status;
  call->StartCall();
  call->Finish(&response, &status, &status);
  void* tag = nullptr;
  bool ok = false;
  EXPECT_TRUE(queue.Next(&tag, &ok));
  return status.error_code();
}

std::string SignRequest(const std::string& key_id, size_t items) {
  v1::SignBatchRequest request;
  request.set_key_id(key_id);
  for (size_t i = 0; i < items; ++i) request.add_items()->set_message(key_id);
  return request.SerializeAsString();
}

std::set<std::string> SeriesOf(const RunningServer& server) {
  std::set<std::string> series;
  const std::string page = server.Get("/metrics").body;
  for (const absl::string_view line : absl::StrSplit(page, '\n')) {
    series.emplace(line.substr(0, line.rfind(' ')));
  }
  return series;
}

TEST(Metrics, NothingThatACallerSendsMakesASeries) {
  const RunningServer server({.keys = {{"stored-key", OpenSslKey()}}});
  const std::set<std::string> before = SeriesOf(server);

  for (size_t i = 0; i < 20; ++i) {
    const std::string word = absl::StrCat("word", i);
    const auto channel = server.Connect();
    const auto call = [&](const std::string& path, const std::string& request) {
      return Call(channel, path, request, word);
    };
    EXPECT_EQ(call(kSign, SignRequest("stored-key", i)), grpc::OK);
    EXPECT_EQ(call(kSign, SignRequest(word, 1)), grpc::NOT_FOUND);
    EXPECT_EQ(call(kSign + word, ""), grpc::UNIMPLEMENTED);
    EXPECT_EQ(call("/" + word + "/SignBatch", ""), grpc::UNIMPLEMENTED);
    // A request whose field 1 is the word: a service, a key id or a public key.
    for (const char* path : {"/grpc.health.v1.Health/Check",
                             "/siglane.v1.SignatureService/VerifyBatch",
                             "/siglane.v1.BgpsecService/SignPaths",
                             "/siglane.v1.BgpsecService/ValidatePaths"}) {
      EXPECT_NE(call(path, SignRequest(word, 0)), grpc::UNIMPLEMENTED) << path;
    }
    EXPECT_NE(call("/siglane.v1.KeyAgreementService/DeriveBatch",
                   SignRequest(word, 0)),
              grpc::OK);
    EXPECT_EQ(server.Get("/" + word).status, 404);
    EXPECT_EQ(server.Get("/metrics?" + word).status, 200);
  }

  EXPECT_EQ(SeriesOf(server), before);
  EXPECT_EQ(
      server.Metric(
          R"(siglane_calls_total{method="SignBatch",result="not_found"})"),
      20);
  EXPECT_THAT(before, testing::Not(testing::Contains(HasSubstr("stored-key"))));
}

TEST(Metrics, LatencyBucketsAreNarrowFromTenMicrosecondsToASecond) {
  const std::string lead =
      R"(siglane_call_duration_seconds_bucket{method="VerifyBatch",le=")";
  std::set<double> bounds;
  for (const std::string& series : SeriesOf(RunningServer())) {
    if (!series.starts_with(lead)) continue;
    // A bound such as 0.00032000000000000003 could not be typed in a query.
    EXPECT_LE(series.size() - lead.size(), 10) << series;
    bounds.insert(std::stod(series.substr(lead.size())));
  }
  ASSERT_TRUE(bounds.contains(1e-5) && bounds.contains(1));
  for (auto bound = bounds.find(1e-5); *bound < 1; ++bound) {
    EXPECT_LT(*std::next(bound) / *bound, 1.3) << *bound;
  }
}

Outcome Status(std::vector<std::string> flags,
               const std::vector<std::string>& environment = {}) {
  flags.insert(flags.begin(), {SiglaneBinary(), "status"});
  return RunProgram(flags, {.environment = environment});
}

// Gives each caller the next of `answers`, as it is.
class ScriptedHttp {
 public:
  explicit ScriptedHttp(std::vector<std::string> answers)
      : listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_un local{.sun_family = AF_UNIX};
    path_.copy(local.sun_path, sizeof(local.sun_path) - 1);
    EXPECT_EQ(
        bind(listener_, reinterpret_cast<sockaddr*>(&local), sizeof(local)), 0);
    EXPECT_EQ(listen(listener_, 8), 0);
    thread_ = std::thread([this, script = std::move(answers)] {
      for (const std::string& answer : script) {
        const int caller = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
        if (caller < 0) return;
        char request[1024];
        EXPECT_GT(read(caller, request, sizeof(request)), 0);
        send(caller, answer.data(), answer.size(), MSG_NOSIGNAL);
        close(caller);
      }
    });
  }
  ~ScriptedHttp() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }

  std::string flag() const { return "--metrics=unix:" + path_; }

 private:
  const TempFolder folder_;
  const std::string path_ = folder_ / "http";
  const int listener_;
  std::thread thread_;
};

Outcome StatusOf(std::vector<std::string> answers,
                 const std::string& flag = "--interval=0.01") {
  const ScriptedHttp http(std::move(answers));
  return Status({http.flag(), flag});
}

constexpr char kOk[] = "HTTP/1.1 200 OK\r\n\r\n";
constexpr char kDraining[] = "HTTP/1.1 503 Service Unavailable\r\n\r\n";

// `members` each begin with a comma.
std::string Page(const std::string& members) {
  return absl::StrCat(kOk, R"({"siglane_build_info":[{"version":"1"}])",
                      members, "}");
}

std::string Member(const char* name, double value, const char* labels = "") {
  return absl::StrCat(",\"", name, "\":[{", labels, "\"value\":", value, "}]");
}

TEST(Status, DescribesARealServer) {
  const RunningServer server(
      {.keys = {{"a", OpenSslKey()}},
       .flags = {"--backend", "portable", "--nonce-pool-size", "1024",
                 "--key-cache-mib", "8", "--allow-unlocked-memory"}});
  const std::string flag = "--metrics=" + server.metrics_address().ToString();
  EXPECT_THAT(Status({flag, "--interval=0.01"}).out, HasSubstr("No calls yet"));

  Process status({SiglaneBinary(), "status", flag, "--interval=0.5"});
  const auto channel = server.Connect();
  EXPECT_TRUE(Eventually([&] {
    EXPECT_EQ(Call(channel, kSign, SignRequest("a", 8)), grpc::OK);
    return !status.running();
  }));
  EXPECT_EQ(status.Wait(), 0) << status.err();
  for (const char* pattern :
       {"Health +ready\n", "Back end +portable\n", "Workers +2, [0-9.]+% busy",
        "Signing keys +1\n", "Nonce pool +[0-9,]+ of 1,024 ready",
        "Guards +fork on, checkpoint (on|off), vm (on|off)\n",
        "Key cache +0.0 MiB of 8.0 MiB", "Router keys +no source\n",
        "SignBatch( +[1-9][0-9,]*){3} +0( +[0-9.]+ [um]?s){2}\n"}) {
    EXPECT_THAT(status.out(), ContainsRegex(pattern));
  }
}

TEST(Status, FiguresAreOfTheIntervalAlone) {
  const auto page = [](int uptime, int fast, int slow, int hits, int misses) {
    return Page(absl::StrCat(
        Member("siglane_uptime_seconds", uptime),
        Member("siglane_calls_total", fast + slow,
               R"("method":"M","result":"ok",)"),
        Member("siglane_key_cache_hits_total", hits),
        Member("siglane_key_cache_misses_total", misses),
        R"(,"siglane_call_duration_seconds":[{"method":"M","buckets":)",
        "[[0.001,", fast, "],[0.003,", fast + slow, "],[null,", fast + slow,
        "]]}]"));
  };
  // The second pair has a restart between its readings.
  for (const std::string& later :
       {page(11, 9000, 100, 30, 510), page(1, 0, 100, 30, 10)}) {
    const Outcome status = StatusOf({page(10, 9000, 0, 0, 500), later, kOk});
    EXPECT_THAT(status.out, HasSubstr("hits: 75.0%"));
    EXPECT_THAT(status.out, ContainsRegex(" 0 +2.0 ms +3.0 ms\n"));
  }
}

TEST(Status, ExitCodeTellsReadyFromDegradedFromDraining) {
  for (const std::string& trouble :
       {Member("siglane_router_keys_available", 0),
        Member("siglane_nonce_faults_total", 1),
        Member("siglane_audit_writable", 0),
        Member("siglane_last_reload_successful", 0),
        Member("siglane_tls_certificate_expiry_timestamp_seconds", 1.5e9),
        Member("siglane_rtr_synchronised", 0, R"("cache":"\u001b[2J\"",)")}) {
    const Outcome status = StatusOf({Page(trouble), Page(trouble), kOk});
    EXPECT_EQ(status.exit_code, 1) << trouble << status.err;
    EXPECT_THAT(status.out, HasSubstr("ready, but degraded\nProblem "));
    EXPECT_EQ(status.out.find('\x1b'), std::string::npos);
  }
  const Outcome draining = StatusOf({Page(""), Page(""), kDraining});
  EXPECT_EQ(draining.exit_code, 3);
  EXPECT_THAT(draining.out, HasSubstr("not taking calls"));
  EXPECT_EQ(StatusOf({kDraining}, "--quiet").exit_code, 3);
}

TEST(Status, QuietFormFollowsTheServersOwnVariable) {
  RunningServer server;
  const std::vector<std::string> container = {
      "SIGLANE_METRICS=", absl::StrCat("SIGLANE_SERVE_METRICS_LISTEN=0.0.0.0:",
                                       server.metrics_address().port)};
  const Outcome ready = Status({"--quiet"}, container);
  EXPECT_EQ(ready.exit_code, 0);
  EXPECT_EQ(ready.out + ready.err, "");

  server.process().Signal(SIGSTOP);
  const Outcome frozen = Status({"--quiet", "--timeout=0.2"}, container);
  EXPECT_EQ(frozen.exit_code, 3);
  EXPECT_THAT(frozen.err, ContainsRegex("127.0.0.1:.*timed out"));
}

TEST(Status, NamesWhatIsWrongWithAnAddressOrAnAnswer) {
  const std::pair<std::string, const char*> answers[] = {
      {"", "hung up"},
      {"SSH-2.0-x\r\n\r\n", "not a page of HTTP/1"},
      {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut", "partial message"},
      {kOk + std::string(5 << 20, 'x'), "body limit"},
      {"HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\nx", "body limit"},
      {"HTTP/1.1 404 Not Found\r\n\r\n", "status 404"},
      {absl::StrCat(kOk, R"({"goroutines":7})"), "not a Siglane server's"},
      {Page(R"(,"siglane_workers":[{"a":"b)"), "unreadable"},
      {absl::StrCat(kOk, std::string(1 << 20, '[')), "unreadable"},
  };
  for (const auto& [answer, cause] : answers) {
    const Outcome status = StatusOf({answer});
    EXPECT_EQ(status.exit_code, 3) << cause;
    EXPECT_THAT(status.err, HasSubstr(cause));
  }

  const std::string misshapen = Page(R"(,"siglane_workers":7)");
  EXPECT_THAT(StatusOf({misshapen, misshapen, kOk}).err,
              HasSubstr("unreadable"));

  const TempFolder empty;
  const std::string nobody = "--metrics=unix:" + (empty / "http").string();
  EXPECT_EQ(Status({nobody}).exit_code, 3);
  EXPECT_EQ(Status({nobody, "--interval=nan"}).exit_code, 2);
  EXPECT_EQ(Status({"--metrics=no-port"}).exit_code, 2);
  EXPECT_THAT(Status({}, {"SIGLANE_METRICS=none"}).err,
              HasSubstr("SIGLANE_METRICS: a server without a metrics address"));
}

}  // namespace
}  // namespace siglane::test
