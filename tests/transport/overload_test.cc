// How the real binary behaves when it is asked for too much. The benchmark
// beside this runs the same floods at full size, and measures memory.

#include <gmock/gmock.h>
#include <poll.h>
#include <unistd.h>

#include "proto/limits.h"
#include "tests/end_to_end/signature_client.h"
#include "tests/transport/floods.h"

namespace siglane::test {
namespace {

using namespace std::chrono_literals;

class FloodTest : public testing::TestWithParam<size_t> {};

TEST_P(FloodTest, IsRefusedOrServedWhileOthersAreServed) {
  const FloodReport report = RunFlood(
      AllFloods()[GetParam()],
      {.workers = 2, .callers = 16, .duration = 500ms, .patience = 20s});
  EXPECT_THAT(report.faults, testing::IsEmpty());
  EXPECT_THAT(report.endings, testing::Not(testing::IsEmpty()));
  EXPECT_GT(report.served, 0);
}

INSTANTIATE_TEST_SUITE_P(, FloodTest,
                         testing::Range<size_t>(0, AllFloods().size()),
                         [](const auto& flood) {
                           return AllFloods()[flood.param].name;
                         });

// One worker takes seconds over a batch of the largest size.
class SlowServerTest : public testing::Test {
 protected:
  double Verified() const {
    return server_.Metric("siglane_key_cache_misses_total");
  }
  bool InFlight(double calls) const {
    return Eventually(
        [&] { return server_.Metric("siglane_calls_in_flight") == calls; });
  }

  RunningServer server_{{.flags = {"--backend", "portable", "--key-cache-mib",
                                   "0", "--workers", "1", "--cpus", "none"}}};
  CrowdPlan plan_{
      .path = "/siglane.v1.SignatureService/VerifyBatch",
      .request =
          VerifyRequest(OpenSslKey(), kMaxBatchItems).SerializeAsString(),
      .connections = 4,
      .calls = 4};
};

TEST_F(SlowServerTest, ExpiredCallsStopCostingCpu) {
  plan_.deadline = 200ms;
  ASSERT_TRUE(Eventually([&] {
    EXPECT_FALSE(RunCrowd(server_.listening_on(), plan_).contains("OK"));
    return Verified() > 0;
  }));
  ASSERT_TRUE(InFlight(0));
  EXPECT_LT(Verified(), kMaxBatchItems);
}

TEST_F(SlowServerTest, CallsWhoseClientsHaveLeftStopCostingCpu) {
  plan_.stay = 200ms;
  ASSERT_TRUE(Eventually([&] {
    EXPECT_FALSE(RunCrowd(server_.listening_on(), plan_).contains("OK"));
    return Verified() > 0;
  }));
  ASSERT_TRUE(InFlight(0));
  EXPECT_LT(Verified(), kMaxBatchItems);
}

TEST(StallTest, ClientsThatHoldRoomAndDoNotReadAreCutOffOnceItIsShort) {
  // Nothing is signed, and yet each answer is 64 KiB.
  v1::SignBatchRequest request = SignRequest(0);
  for (size_t i = 0; i < kMaxBatchItems; ++i) request.add_items();
  const RunningServer server({.keys = {{"a", OpenSslKey()}}});
  const CrowdPlan plan{.path = "/siglane.v1.SignatureService/SignBatch",
                       .request = request.SerializeAsString(),
                       .habit = Habit::kGrantsNoWindow,
                       .connections = 64,
                       .calls = 1600,
                       .calls_per_second = 400,
                       .stay = 4s};
  EXPECT_TRUE(Eventually([&] {
    RunCrowd(server.listening_on(), plan);
    return server.Metric("siglane_calls_stalled_total") > 0;
  }));
}

TEST(ConnectionLimitTest, TheSourceWithTheMostMakesRoom) {
  const RunningServer server({.flags = {"--listen", "127.0.0.1:0"},
                              .launcher = {"prlimit", "--nofile=160"}});
  const double limit = server.Metric("siglane_connections_limit");
  ASSERT_LT(limit, 100);
  const int oldest = ConnectSocket(server.listening_on(), "127.0.0.2:0");
  std::vector<int> idle(200);
  for (int& socket : idle) socket = ConnectSocket(server.listening_on());

  EXPECT_THAT(SignatureClient(server).Verify(VerifyRequest(OpenSslKey(), 1)),
              testing::ElementsAre(v1::VERDICT_VALID));
  EXPECT_LE(server.Metric("siglane_connections"), limit);
  EXPECT_GT(
      server.Metric(R"(siglane_connections_dropped_total{reason="limit"})"), 0);
  const auto closed = [](int socket) {
    pollfd state{socket, POLLRDHUP, 0};
    return poll(&state, 1, 0) > 0;
  };
  EXPECT_TRUE(closed(idle.front()));
  EXPECT_FALSE(closed(oldest));
  close(oldest);
  for (const int socket : idle) close(socket);
}

}  // namespace
}  // namespace siglane::test
