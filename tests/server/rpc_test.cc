// The call machinery, with a service whose slices the test holds and releases.

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "server/rpc/admission.h"
#include "server/rpc/rpc_server.h"
#include "server/rpc/slice_board.h"
#include "tests/server/raw_call.h"
#include "tests/support/process.h"

namespace siglane::server {
namespace {

using test::Eventually;
using test::RawCall;

TEST(CutIntoSlicesTest, EndsASliceByItemsOrBytes) {
  const std::string half(kSliceBytes / 2, 'x');
  const std::string_view items[] = {"a", "b", "c", half, half, "d"};
  std::vector<size_t> sizes;
  for (const EncodedItems slice : CutIntoSlices(items, 3)) {
    sizes.push_back(slice.size());
  }
  EXPECT_EQ(sizes, (std::vector<size_t>{3, 2, 1}));
  EXPECT_TRUE(CutIntoSlices({}, 3).empty());
}

TEST(AllowanceTest, BoundsCallsAndBytesAndTakesThemBack) {
  Allowance allowance(2, 100);
  Allowance::Ticket first = allowance.Take(60);
  EXPECT_TRUE(first);
  EXPECT_FALSE(allowance.Take(41));
  const Allowance::Ticket second = allowance.Take(40);
  EXPECT_TRUE(second);
  EXPECT_FALSE(allowance.Take(0));
  first = {};
  EXPECT_EQ(allowance.calls(), 1);
  EXPECT_EQ(allowance.bytes(), 40);
}

// Writes its letter for a slice, in capitals on success, and ! on failure.
struct TracedJob final : Job {
  TracedJob(char name, std::string& out) : letter(name), trace(out) {}

  absl::Status RunSlice(size_t, size_t) override {
    trace += letter;
    return during_slice();
  }
  void Complete(const absl::Status& status) override {
    trace += status.ok() ? static_cast<char>(letter - 'a' + 'A') : '!';
  }

  char letter;
  std::string& trace;
  std::function<absl::Status()> during_slice = absl::OkStatus;
};

TEST(SliceBoardTest, AShortJobOvertakesAndEqualJobsKeepTheirOrder) {
  std::string trace;
  TracedJob a('a', trace), b('b', trace), c('c', trace);
  SliceBoard board;
  board.Post(a, 6);
  board.Post(b, 6);
  board.Post(c, 2);
  while (board.has_work()) board.RunOne(0);
  EXPECT_EQ(trace, "acacCaaaaAbbbbbbB");
}

TEST(SliceBoardTest, AJobCompletesOnceAndOnlyAfterItsRunningSlice) {
  std::string trace;
  TracedJob waiting('w', trace), running('r', trace), failing('f', trace);
  SliceBoard board;
  board.Post(waiting, 3);
  board.Abandon(waiting, absl::CancelledError());
  board.Abandon(waiting, absl::CancelledError());
  running.during_slice = [&] {
    board.Abandon(running, absl::CancelledError());
    trace += '.';
    return absl::OkStatus();
  };
  failing.during_slice = [] { return absl::InternalError(""); };
  board.Post(running, 3);
  board.Post(failing, 3);
  while (board.has_work()) board.RunOne(0);
  EXPECT_EQ(trace, "!r.!f!");
}

// Each byte of a request is a slice, which answers with that byte. A digit ends
// only once that many slices have begun; 'h' is slow until it is released; 'e'
// fails. 'M' makes the call claim half of the memory for large calls.
class RpcTest : public testing::Test {
 protected:
  struct Work final : SlicedWork {
    Work(RpcTest& owner, std::string_view bytes) : test(owner), script(bytes) {}

    absl::Status Run(size_t slice, size_t, SliceOutput& output) const override {
      const char step = script[slice];
      ++test.begun_;
      if (step == 'e') return absl::InternalError("slice failed");
      if (std::isdigit(step) != 0) {
        EXPECT_TRUE(Eventually([&] { return test.begun_ >= step - '0'; },
                               std::chrono::seconds(20)));
      }
      if (step == 'h' && !test.released_) {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
      }
      output.bytes = step;
      return absl::OkStatus();
    }

    RpcTest& test;
    std::string_view script;
  };

  void Start(size_t workers) {
    const auto plan = [this](const Caller&, std::string_view request) {
      return Plan{.head = "<",
                  .tail = ">",
                  .slices = request.size(),
                  .work = std::make_unique<Work>(*this, request),
                  .memory = request.starts_with('M')
                                ? Admission::kMaxLargeBytes / 2
                                : 0};
    };
    const auto open = [this](const Caller&, std::string_view) {
      return Feed([this, sent = -1]() mutable -> std::optional<std::string> {
        const int now = published_;
        if (std::exchange(sent, now) == now) return std::nullopt;
        return std::to_string(now);
      });
    };
    server_ = RpcServer::Start(
                  {.address = {.path = folder_ / "s"}, .workers = workers},
                  {{.name = "test.Script",
                    .unary = {{.name = "Run", .plan = plan},
                              {.name = "Probe",
                               .plan = plan,
                               .answers_while_draining = true}},
                    .streams = {{.name = "Watch", .open = open}}}},
                  metrics_)
                  .value();
    channel_ = grpc::CreateChannel(server_->address().GrpcTarget(),
                                   grpc::InsecureChannelCredentials());
  }

  RawCall Call(const std::string& request, const std::string& method = "Run") {
    return {channel_, "/test.Script/" + method, request};
  }

  bool InFlight(size_t calls) const {
    return Eventually([&] { return server_->calls_in_flight() == calls; });
  }

  // Unless released, it outlasts the test's patience.
  const std::string held_ = std::string(30'000, 'h');
  std::atomic<int> begun_ = 0;
  std::atomic<bool> released_ = false;
  std::atomic<int> published_ = 0;
  test::TempFolder folder_;
  Metrics metrics_;
  std::unique_ptr<RpcServer> server_;
  std::shared_ptr<grpc::Channel> channel_;
};

TEST_F(RpcTest, IdleWorkersShareOneCallAndItsOrderIsKept) {
  Start(3);
  EXPECT_EQ(Call("333uvwxyz").Read(), "<333uvwxyz>");
  EXPECT_EQ(Call("").Read(), "<>");
}

TEST_F(RpcTest, AFailedSliceFailsTheCallAndStopsTheRest) {
  Start(1);
  EXPECT_EQ(Call("abecd").Finish().error_message(), "slice failed");
  EXPECT_EQ(begun_, 3);
}

TEST_F(RpcTest, ShortCallsAreServedBetweenALongOnesSlices) {
  Start(1);
  RawCall slow = Call(held_);
  ASSERT_TRUE(InFlight(1));
  EXPECT_EQ(Call("a").Read(), "<a>");
  EXPECT_EQ(Call("abc").Read(), "<abc>");
  released_ = true;
  EXPECT_EQ(slow.Read(), "<" + held_ + ">");
}

TEST_F(RpcTest, WorkIsDroppedWhenItsCallerHasGone) {
  Start(2);
  {
    const RawCall slow = Call(held_);
    ASSERT_TRUE(InFlight(1));
  }
  ASSERT_TRUE(InFlight(0));
  EXPECT_LT(begun_, held_.size());
  EXPECT_NE(metrics_.Scrape().find(R"({method="Run",result="cancelled"} 1)"),
            std::string::npos);
}

TEST_F(RpcTest, OverloadRefusesLargeCallsAndPassesByItself) {
  Start(1);
  {
    const RawCall slow = Call("M" + held_);
    ASSERT_TRUE(InFlight(1));
    EXPECT_EQ(Call("M").Finish().error_code(), grpc::UNAVAILABLE);
    EXPECT_EQ(Call("a").Read(), "<a>");
  }
  ASSERT_TRUE(InFlight(0));
  EXPECT_EQ(Call("M").Read(), "<M>");
}

TEST(AdmissionTest, LargeCallsCannotShutOutSmallOnes) {
  Admission admission;
  const Allowance::Ticket all = admission.AdmitCall(Admission::kMaxLargeBytes);
  EXPECT_TRUE(all);
  EXPECT_FALSE(admission.AdmitCall(Admission::kSmallCallBytes + 1));
  EXPECT_TRUE(admission.AdmitCall(Admission::kSmallCallBytes));
}

TEST_F(RpcTest, DrainingFinishesOldCallsAndRefusesNewOnes) {
  Start(2);
  RawCall slow = Call(held_);
  ASSERT_TRUE(InFlight(1));
  server_->Drain();
  EXPECT_EQ(Call("a").Finish().error_code(), grpc::UNAVAILABLE);
  EXPECT_EQ(Call("a", "Probe").Read(), "<a>");
  released_ = true;
  EXPECT_EQ(slow.Read(), "<" + held_ + ">");
}

TEST_F(RpcTest, StreamsFollowTheirFeedsUntilDraining) {
  Start(2);
  RawCall watch = Call("", "Watch");
  EXPECT_EQ(watch.Read(), "0");
  EXPECT_EQ(Call("", "Watch").Read(), "0");  // This one is cancelled.
  published_ = 1;
  server_->NotifyStreams();
  EXPECT_EQ(watch.Read(), "1");
  published_ = 2;
  server_->Drain();
  EXPECT_EQ(watch.Read(), "2");
  EXPECT_EQ(watch.Finish().error_code(), grpc::UNAVAILABLE);
}

TEST_F(RpcTest, StoppingCancelsWhatIsLeft) {
  Start(2);
  RawCall slow = Call(held_);
  RawCall watch = Call("", "Watch");
  EXPECT_EQ(watch.Read(), "0");
  ASSERT_TRUE(InFlight(1));
  server_.reset();
  EXPECT_LT(begun_, held_.size());
  EXPECT_FALSE(slow.Finish().ok());
  EXPECT_FALSE(watch.Finish().ok());
}

}  // namespace
}  // namespace siglane::server
