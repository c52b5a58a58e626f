// Router keys from files, a scripted cache and StayRTR, on the real binary.

#include <csignal>
#include <cstdlib>
#include <deque>
#include <thread>

#include "absl/strings/str_split.h"
#include "tests/end_to_end/bgpsec_client.h"
#include "tests/end_to_end/checks.h"
#include "tests/end_to_end/scripted_cache.h"
#include "tests/server/raw_call.h"

namespace siglane::test {
namespace {

namespace fs = std::filesystem;
using Cache = ScriptedCache;
using testing::HasSubstr;

// It filters one AS's keys, and asserts another's. StayRTR 0.5 reads only
// `padded` base64 of the standard alphabet, unlike RFC 8416's.
std::string SlurmFile(uint32_t filtered, uint32_t asserted,
                      bool padded = false) {
  const auto encode = [padded](const std::string& bytes) {
    return padded ? absl::Base64Escape(bytes)
                  : absl::WebSafeBase64Escape(bytes);
  };
  return absl::StrCat(
      R"({"slurmVersion":1,"validationOutputFilters":{"bgpsecFilters":[)",
      R"({"asn":)", filtered, R"(}]},"locallyAddedAssertions":{)",
      R"("bgpsecAssertions":[{"asn":)", asserted, R"(,"SKI":")",
      encode(bgpsec::SkiOf(asserted)), R"(","routerPublicKey":")",
      encode(bgpsec::KeyOf(asserted).Spki()), R"("}]}})");
}

std::string BrokenRecord() {
  return KeyRecord(4, bgpsec::SkiOf(4), "no key at all");
}

class RouterKeysTest : public testing::Test {
 protected:
  void Start(const std::vector<std::string>& flags) {
    server_.emplace(ServerSetup{.flags = flags});
    client_.emplace(*server_);
  }
  void StartOnFile(const std::string& content) {
    Start({"--router-keys", ReplaceFile(file_, content)});
  }

  std::string Origins() const { return client_->ValidOrigins(); }
  testing::AssertionResult Become(const std::string& origins) const {
    if (Eventually([&] { return Origins() == origins; })) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << Origins() << "\n" << server_->log();
  }
  double Metric(const std::string& series) const {
    return server_->Metric("siglane_" + series);
  }
  bool Reaches(const std::string& series, double value) const {
    return Eventually([&] { return Metric(series) == value; });
  }
  bool Logs(const std::string& text) const {
    return Eventually(
        [&] { return server_->log().find(text) != std::string::npos; });
  }
  bool HealthBecomes(int status) const {
    return Eventually([&] { return CheckHealth(*server_, kBgpsec) == status; });
  }
  static std::string Of(const Cache& cache, const std::string& name) {
    return absl::StrCat("rtr_", name, "{cache=\"", cache.address(), "\"}");
  }

  const TempFolder files_;
  const fs::path file_ = files_ / "keys.json";
  Cache cache_;
  Cache backup_;
  std::optional<RunningServer> server_;
  std::optional<BgpsecClient> client_;
};

TEST_F(RouterKeysTest, AFileReloadsHoweverItIsChanged) {
  // As Kubernetes mounts it: the link that changes is a folder's.
  for (const char* name : {"old", "new"}) fs::create_directory(files_ / name);
  WriteFile(files_ / "old/keys.json", KeyFile({1}));
  fs::create_directory_symlink("old", files_ / "data");
  fs::create_symlink("data/keys.json", file_);
  Start({"--router-keys", file_});
  EXPECT_EQ(Origins(), "1");
  EXPECT_EQ(CheckHealth(*server_, kBgpsec), HealthCheckResponse::SERVING);

  WriteFile(files_ / "new/keys.json", KeyFile({2}));
  fs::create_directory_symlink("new", files_ / "next");
  fs::rename(files_ / "next", files_ / "data");
  ASSERT_TRUE(Become("2"));

  // In place, with the same size and modification time.
  const auto written = fs::last_write_time(file_);
  WriteFile(file_, KeyFile({3}));
  fs::last_write_time(file_, written);
  ASSERT_TRUE(Become("3"));

  ReplaceFile(file_, KeyFile({}));
  ASSERT_TRUE(Become(""));
}

TEST_F(RouterKeysTest, ABrokenFileLeavesTheLastGoodSet) {
  const std::string failures =
      R"(router_key_reload_failures_total{source="file"})";
  StartOnFile(KeyFile({1, 2}, {BrokenRecord()}));
  EXPECT_THAT(server_->log(), HasSubstr("skipped AS4 SKI"));
  EXPECT_EQ(Metric("router_keys"), 2);
  EXPECT_EQ(Metric(R"(router_keys_skipped{source="file"})"), 1);

  const std::string next = KeyFile({3});
  ReplaceFile(file_, next.substr(0, next.size() - 1));
  ASSERT_TRUE(Reaches(failures, 1));
  EXPECT_THAT(server_->log(), HasSubstr(file_.string() + ": line 1"));
  fs::remove(file_);
  ASSERT_TRUE(Reaches(failures, 2));
  EXPECT_THAT(server_->log(), HasSubstr("No such file"));
  EXPECT_EQ(Origins(), "12");

  WriteFile(files_ / "aged", next);
  fs::last_write_time(files_ / "aged", fs::file_time_type::clock::now() -
                                           std::chrono::hours(10));
  fs::rename(files_ / "aged", file_);
  ASSERT_TRUE(Become("3"));
  EXPECT_EQ(Metric(failures), 2);
  EXPECT_NEAR(Metric(R"(router_keys_age_seconds{source="file"})"), 36000, 600);
}

TEST_F(RouterKeysTest, SlurmFiltersEverySourceAndReloads) {
  const std::string slurm = ReplaceFile(files_ / "slurm", SlurmFile(1, 4));
  Start({"--rtr", cache_.address(), "--slurm", slurm, "--router-keys",
         ReplaceFile(file_, KeyFile({1, 2}))});
  EXPECT_EQ(Origins(), "unavailable");
  cache_.Accept();
  cache_.Send(Cache::Answer(1, {1, 3}));
  ASSERT_TRUE(Become("234"));
  ReplaceFile(slurm, "{}");
  ASSERT_TRUE(
      Reaches(R"(router_key_reload_failures_total{source="slurm"})", 1));
  EXPECT_EQ(Origins(), "234");
  ReplaceFile(slurm, SlurmFile(3, 2));
  ASSERT_TRUE(Become("12"));
}

TEST_F(RouterKeysTest, AWithdrawnKeyStopsValidatingDespiteItsTable) {
  StartOnFile(KeyFile({1, 2}));
  const auto request = ValidateRequest(std::vector<bgpsec::TestRoute>(
      500, bgpsec::TestPath::Chain(1, kLocalAs)));
  ASSERT_TRUE(Eventually([&] {
    client_->Validate(request);
    return Metric("key_cache_hits_total") > 0;
  }));
  KeyWatch watch(*client_);
  EXPECT_EQ(watch.Next(), "reset");
  ReplaceFile(file_, KeyFile({2}));
  EXPECT_EQ(watch.Next(), "1");
  const v1::ValidatePathsResponse response = client_->Validate(request);
  EXPECT_EQ(response.key_set_id(), watch.key_set_id());
  ASSERT_EQ(response.results_size(), request.routes_size());
  for (const v1::PathResult& result : response.results()) {
    ASSERT_EQ(result.reason(), v1::PATH_REASON_KEY_NOT_FOUND);
  }
  EXPECT_EQ(Metric("key_cache_keys"), 1);

  server_->process().Signal(SIGTERM);
  ExpectRefusal(watch.Finish(), grpc::UNAVAILABLE, "shutting down");
  EXPECT_EQ(server_->process().Wait(), 0);
}

TEST_F(RouterKeysTest, ALargeUpdateReachesACrowdBesideWatchersThatNeverRead) {
  constexpr uint32_t kKeys = 16'000;
  StartOnFile(KeyFile({1}));
  std::deque<RawCall> watches;
  while (watches.size() < 600) {
    const auto channel = server_->Connect();
    for (int i = 0; i < 15; ++i) {
      watches.emplace_back(channel,
                           absl::StrCat("/", kBgpsec, "/WatchRouterKeys"), "");
      ASSERT_TRUE(watches.back().Read());
    }
  }
  const std::string ski = bgpsec::SkiOf(1);
  const std::string spki = bgpsec::KeyOf(1).Spki();
  std::vector<std::string> records;
  records.reserve(kKeys);
  for (uint32_t i = 0; i < kKeys; ++i) {
    records.push_back(KeyRecord(100 + i, ski, spki));
  }
  ReplaceFile(file_, KeyFile({1}, records));

  const std::optional<std::string> first = watches[0].Read();
  v1::WatchRouterKeysResponse update;
  ASSERT_TRUE(first && update.ParseFromString(*first));
  EXPECT_EQ(update.changed_size(), kKeys);
  for (size_t i = 1; i < 400; ++i) ASSERT_TRUE(watches[i].Read() == first) << i;
  // The other 200 hold none of the room that large calls need.
  EXPECT_EQ(Metric("in_flight_bytes"), 0);
}

TEST_F(RouterKeysTest, ABatchSeesOneSetWhileKeysComeAndGo) {
  Start({"--rtr", cache_.address()});
  cache_.Accept();
  cache_.Send(Cache::Answer(0, {1}));
  ASSERT_TRUE(Become("1"));
  const auto request = ValidateRequest(std::vector<bgpsec::TestRoute>(
      3000, bgpsec::TestPath::Chain(1, kLocalAs)));
  const uint64_t with_key = bgpsec::KeysUpTo(1)->id();
  const std::jthread churn([this](const std::stop_token& stop) {
    for (uint32_t serial = 1; !stop.stop_requested(); ++serial) {
      cache_.Send(Cache::Notify(serial));
      cache_.Receive();
      cache_.Send(Cache::Answer(serial, {serial % 2 == 1 ? -1 : 1}));
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
  int batches[2] = {};
  EXPECT_TRUE(Eventually([&] {
    const v1::ValidatePathsResponse response = client_->Validate(request);
    const bool held = response.key_set_id() == with_key;
    EXPECT_EQ(std::ranges::count(response.results(), v1::PATH_STATE_VALID,
                                 &v1::PathResult::state),
              held ? request.routes_size() : 0);
    ++batches[held];
    return std::min(batches[0], batches[1]) >= 4;
  }));
}

TEST_F(RouterKeysTest, ACacheIsFollowedFromOutageToOutage) {
  Start({"--rtr", cache_.address()});
  ASSERT_TRUE(Logs("cannot connect: Connection refused"));
  ExpectRefusal(client_->Try(ValidateRequest({})), grpc::UNAVAILABLE,
                "synchronised yet");
  ExpectRefusal(KeyWatch(*client_).Finish(), grpc::UNAVAILABLE, "synchronised");
  EXPECT_EQ(CheckHealth(*server_, kBgpsec), HealthCheckResponse::NOT_SERVING);
  EXPECT_EQ(CheckHealth(*server_, ""), HealthCheckResponse::SERVING);
  EXPECT_EQ(Metric(Of(cache_, "connected")), 0);

  ASSERT_EQ(cache_.Accept(), Cache::ResetQuery());
  cache_.Send(Cache::Answer(1, {1, 2}, /*refresh=*/1));
  ASSERT_TRUE(HealthBecomes(HealthCheckResponse::SERVING));
  EXPECT_EQ(Origins(), "12");
  KeyWatch watch(*client_);
  EXPECT_EQ(watch.Next(), "reset");

  // The timer asks. An update that is cut short has no effect.
  ASSERT_EQ(cache_.Receive(), Cache::SerialQuery(1));
  const std::string update = Cache::Answer(2, {-1, 3});
  cache_.Send(update.substr(0, update.size() - 1));
  ASSERT_EQ(cache_.Accept(), Cache::SerialQuery(1));
  EXPECT_EQ(Origins(), "12");
  EXPECT_EQ(Metric(Of(cache_, "connected")), 1);
  EXPECT_EQ(Metric(Of(cache_, "synchronised")), 0);
  EXPECT_GT(Metric(R"(router_keys_age_seconds{source="rtr"})"), 1);
  cache_.Send(update);
  EXPECT_EQ(watch.Next(), "13");
  EXPECT_EQ(Origins(), "23");

  cache_.Send(Cache::Notify(3, Cache::kSession + 1));
  ExpectRefusal(watch.Finish(), grpc::UNAVAILABLE, "dropped");
  EXPECT_EQ(Origins(), "unavailable");
  EXPECT_TRUE(HealthBecomes(HealthCheckResponse::NOT_SERVING));
  EXPECT_EQ(Metric("router_keys_available"), 0);
  ASSERT_EQ(cache_.Accept(), Cache::ResetQuery());
  cache_.Send(Cache::Answer(1, {}));
  EXPECT_TRUE(Become(""));
}

TEST_F(RouterKeysTest, AProtocolFaultIsReportedAndChangesNothing) {
  Start({"--rtr", cache_.address()});
  const std::pair<std::string, char> faults[] = {
      {Cache::Answer(2, {2, 1}), 7},
      {Cache::Answer(2, {2, -3}), 6},
      // Much is still unread when the server hangs up.
      {Cache::Pdu(99, 0) + std::string(200'000, 'x'), 5},
  };
  for (const auto& [answer, code] : faults) {
    ASSERT_EQ(cache_.Accept(), Cache::ResetQuery());
    cache_.Send(Cache::Answer(1, {1}) + Cache::Notify(2));
    ASSERT_EQ(cache_.Receive(), Cache::SerialQuery(1));
    ASSERT_TRUE(Become("1"));
    cache_.Send(answer);
    EXPECT_EQ(cache_.Receive().substr(0, 4), Cache::Pdu(10, code).substr(0, 4));
    EXPECT_EQ(Origins(), "1");
  }
  EXPECT_EQ(Metric("rtr_events_total{cache=\"" + cache_.address() +
                   R"(",event="error_sent"})"),
            3);
  EXPECT_THAT(server_->log(), HasSubstr("announced twice"));
}

TEST_F(RouterKeysTest, FailsOverAndBack) {
  Start({"--rtr", cache_.address(), "--rtr", backup_.address()});
  backup_.Accept();
  backup_.Send(Cache::Answer(1, {2}));
  ASSERT_TRUE(Become("2"));
  KeyWatch watch(*client_);
  EXPECT_EQ(watch.Next(), "reset");

  cache_.Accept();
  cache_.Send(Cache::Answer(1, {1}));
  EXPECT_EQ(watch.Next(), "12");
  EXPECT_EQ(Origins(), "1");
  EXPECT_EQ(Metric(Of(cache_, "selected")), 1);
  EXPECT_EQ(Metric(Of(backup_, "selected")), 0);
  EXPECT_EQ(Metric(Of(backup_, "synchronised")), 1);

  cache_.HangUp();
  EXPECT_EQ(watch.Next(), "12");
  EXPECT_EQ(Origins(), "2");
  ASSERT_EQ(cache_.Accept(), Cache::SerialQuery(1));
  cache_.Send(Cache::Answer(1, {}));
  EXPECT_TRUE(Become("1"));
}

std::optional<std::string> FindStayRtr() {
  if (const char* given = std::getenv("SIGLANE_STAYRTR")) return given;
  const char* path = std::getenv("PATH");
  for (const absl::string_view folder : absl::StrSplit(path ? path : "", ':')) {
    std::string program = absl::StrCat(folder, "/stayrtr");
    if (access(program.c_str(), X_OK) == 0) return program;
  }
  return std::nullopt;
}

class StayRtrTest : public RouterKeysTest {
 protected:
  void SetUp() override {
    const std::optional<std::string> program = FindStayRtr();
    if (!program)
      GTEST_SKIP() << "no stayrtr on the PATH or in SIGLANE_STAYRTR";
    // Its defaults are a remote file and every interface.
    command_ = {*program,      "-cache",           file_,
                "-bind",       cache_.address(),   "-metrics.addr",
                "127.0.0.1:0", "-checktime=false", "-refresh",
                "1",           "-protocol",        "1"};
  }

  std::vector<std::string> command_;
};

TEST_F(StayRtrTest, IsFollowedThroughUpdatesAndARestart) {
  ReplaceFile(file_, KeyFile({1, 2}));
  std::optional<Process> stayrtr(std::in_place, command_);
  Start({"--rtr", cache_.address()});
  ASSERT_TRUE(Become("12")) << stayrtr->err();
  KeyWatch watch(*client_);
  EXPECT_EQ(watch.Next(), "reset");

  ReplaceFile(file_, KeyFile({2, 3}, {BrokenRecord()}));
  EXPECT_EQ(watch.Next(), "13");
  EXPECT_EQ(Origins(), "23");
  EXPECT_EQ(Metric(R"(router_keys_skipped{source="rtr"})"), 1);

  stayrtr.reset();
  ASSERT_TRUE(Reaches(Of(cache_, "connected"), 0));
  EXPECT_EQ(Origins(), "23");
  ReplaceFile(file_, KeyFile({4}));
  stayrtr.emplace(command_);
  EXPECT_TRUE(Become("4")) << stayrtr->err();
}

TEST_F(StayRtrTest, MayAssertAKeyThatIsAlsoPublished) {
  const std::string slurm =
      ReplaceFile(files_ / "slurm", SlurmFile(9, 1, /*padded=*/true));
  command_.insert(command_.end(), {"-slurm", slurm});
  ReplaceFile(file_, KeyFile({1, 2}));
  const Process stayrtr(command_);
  Start({"--rtr", cache_.address()});
  ASSERT_TRUE(Become("12")) << stayrtr.err();
  EXPECT_EQ(Metric("rtr_events_total{cache=\"" + cache_.address() +
                   R"(",event="duplicate"})"),
            1);

  // The key stays while either gives it, and goes when neither does.
  ReplaceFile(file_, KeyFile({3}));
  ASSERT_TRUE(Become("13"));
  ReplaceFile(file_, KeyFile({1, 4}));
  ASSERT_TRUE(Become("14"));
  ReplaceFile(slurm, SlurmFile(9, 2, /*padded=*/true));
  ReplaceFile(file_, KeyFile({2}));
  EXPECT_TRUE(Become("2"));
}

}  // namespace
}  // namespace siglane::test
