// The call machinery, with a service whose slices the test holds and releases.

#include <gmock/gmock.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "server/rpc/overload/admission.h"
#include "server/rpc/overload/intake_guard.h"
#include "server/rpc/rpc_server.h"
#include "server/rpc/slice_board.h"
#include "tests/server/raw_call.h"
#include "tests/support/certificates.h"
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
  Allowance allowance({{2, 100}, {2, 100}, 100});
  Allowance::Ticket first = allowance.Take({1, 1}, 60);
  EXPECT_TRUE(first);
  EXPECT_FALSE(allowance.Take({2, 2}, 41));
  Allowance::Ticket second = allowance.Take({2, 2}, 40);
  EXPECT_TRUE(second);
  EXPECT_FALSE(allowance.Take({3, 3}, 0));
  EXPECT_FALSE(second.Resize(41));
  EXPECT_TRUE(first.Resize(10));
  EXPECT_TRUE(second.Resize(90));
  first = {};
  EXPECT_EQ(allowance.calls(), 1);
  EXPECT_EQ(allowance.bytes(), 90);
}

TEST(AllowanceTest, NoCallerOrConnectionGetsAllOfIt) {
  Allowance allowance({{4, 90}, {2, 60}, 30});
  const Allowance::Ticket first = allowance.Take({1, 1}, 30);
  EXPECT_FALSE(allowance.Take({1, 1}, 1));
  EXPECT_FALSE(allowance.Take({1, 2}, 31));
  const Allowance::Ticket second = allowance.Take({1, 2}, 30);
  EXPECT_TRUE(first && second);
  EXPECT_FALSE(allowance.Take({1, 3}, 0));
  EXPECT_TRUE(allowance.Take({2, 4}, 30));
}

TEST(AllowanceTest, ARefusalPressesForASecond) {
  Allowance allowance({{1, 0}, {1, 0}, 0});
  const Allowance::Ticket held = allowance.Take({}, 0);
  std::string pressed;
  for (int tick = 0; tick < 7; ++tick) {
    if (tick == 1) allowance.Take({}, 0);
    allowance.Tick();
    pressed += held.pressed() ? 'P' : '.';
  }
  EXPECT_EQ(pressed, ".PPPP..");
}

TEST(IntakeGuardTest, OnlyGrowthWhileRequestsArriveCounts) {
  constexpr size_t kBudget = IntakeGuard::kBudget;
  IntakeGuard guard;
  EXPECT_FALSE(guard.Judge(0, false));
  EXPECT_FALSE(guard.Judge(2 * kBudget, false));
  EXPECT_FALSE(guard.Judge(3 * kBudget, true));
  EXPECT_TRUE(guard.Judge(3 * kBudget + 1, true));
  // Refused, but not yet freed.
  EXPECT_TRUE(guard.Judge(3 * kBudget + 1, false));
  EXPECT_FALSE(guard.Judge(kBudget, true));
  EXPECT_TRUE(guard.Judge(2 * kBudget + 1, true));
}

TEST(IntakeGuardTest, GrowthThatRefusalsDoNotUndoIsAcceptedAfterASecond) {
  IntakeGuard guard;
  guard.Judge(0, false);
  int refusals = 0;
  for (int check = 0; check < 1000; ++check) {
    refusals += guard.Judge(2 * IntakeGuard::kBudget, true) ? 1 : 0;
  }
  EXPECT_EQ(refusals * kMemoryCheck, std::chrono::seconds(1));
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

TEST(SliceBoardTest, AJobThatWouldWaitTooLongIsNotTaken) {
  std::string trace;
  TracedJob slow('s', trace), other('o', trace);
  slow.during_slice = [] {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return absl::OkStatus();
  };
  SliceBoard board;
  EXPECT_TRUE(board.Post(slow, 1'000'000, std::chrono::seconds(0)));
  for (int turn = 0; turn < 16; ++turn) board.RunOne(0);
  EXPECT_FALSE(board.Post(other, 1'000'000, std::chrono::minutes(10)));
  EXPECT_TRUE(board.Post(other, 2, std::chrono::minutes(10)));
}

// Each byte of a request is a slice, which answers with that byte. A digit ends
// only once that many slices have begun; 'h' is slow until it is released; 'e'
// fails. 'M' makes the call claim all the memory that a connection may.
class RpcTest : public testing::Test {
 protected:
  struct Work {
    absl::Status operator()(size_t slice, size_t, SliceOutput& output) const {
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
      output.counts[0] = 1;
      return absl::OkStatus();
    }

    RpcTest& test;
    std::string_view script;
  };

  void Start(size_t workers) {
    const auto plan = [this](const Caller&, std::string_view request) {
      return Plan{
          .head = "<",
          .tail = ">",
          .slices = request.size(),
          .work = Work{*this, request},
          .memory = request.starts_with('M')
                        ? Admission::kConnectionBytes - request.size() - 2
                        : 0,
          .on_end =
              [this, request](const absl::Status& outcome,
                              const ResultCounts& counts) {
                const std::lock_guard lock(mutex_);
                ends_ += absl::StatusCodeToString(outcome.code()) + " " +
                         std::to_string(counts[0]) + ";";
                return request == "no" ? absl::DataLossError("vetoed")
                                       : absl::OkStatus();
              },
          .secret_response = request == "hush"};
    };
    const auto open = [this](const Caller&, std::string_view) {
      return Feed([this, sent = -1]() mutable -> SharedMessage {
        const int now = published_;
        if (std::exchange(sent, now) == now) return nullptr;
        return std::make_shared<const std::string>(std::to_string(now));
      });
    };
    transport_ = Transport::Claim(
                     {.listen = {"unix:" + (folder_ / "s").string()}}, false)
                     .value();
    server_ =
        RpcServer::Start({.transport = transport_.get(), .workers = workers},
                         {{.name = "test.Script",
                           .methods = {{"Run", plan},
                                       {.name = "Probe",
                                        .handler = plan,
                                        .answers_while_draining = true},
                                       {"Watch", open}}}},
                         metrics_)
            .value();
    channel_ = grpc::CreateChannel(transport_->addresses()[0].GrpcTarget(),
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
  std::mutex mutex_;
  std::string ends_;
  std::unique_ptr<Transport> transport_;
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

TEST_F(RpcTest, APlanHearsOnceHowItsCallEndedAndMayVetoTheAnswer) {
  Start(1);
  EXPECT_EQ(Call("abc").Read(), "<abc>");
  EXPECT_EQ(Call("hush").Read(), "<hush>");
  EXPECT_EQ(Call("abecd").Finish().error_code(), grpc::INTERNAL);
  RawCall vetoed = Call("no");
  EXPECT_EQ(vetoed.Read(), std::nullopt);
  EXPECT_EQ(vetoed.Finish().error_message(), "vetoed");
  {
    const RawCall slow = Call("M" + held_);
    ASSERT_TRUE(Eventually([&] { return begun_ > 12; }));
    EXPECT_EQ(Call("M").Finish().error_code(), grpc::UNAVAILABLE);
  }
  ASSERT_TRUE(InFlight(0));
  const std::lock_guard lock(mutex_);
  EXPECT_THAT(ends_,
              testing::MatchesRegex(
                  "OK 3;OK 4;INTERNAL 2;OK 2;UNAVAILABLE 0;CANCELLED [0-9]+;"));
}

TEST(AdmissionTest, LargeCallsCannotShutOutSmallOnes) {
  Admission admission;
  std::vector<Allowance::Ticket> all;
  for (size_t i = 0; admission.bytes() < Admission::kLargeBytes; ++i) {
    all.push_back(admission.AdmitCall({i, i}, Admission::kConnectionBytes));
    ASSERT_TRUE(all.back());
  }
  EXPECT_FALSE(admission.AdmitCall({9, 9}, Admission::kSmallCallBytes + 1));
  EXPECT_TRUE(admission.AdmitCall({0, 0}, Admission::kSmallCallBytes));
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

TEST_F(RpcTest, StoppingLeavesWhatIsLeftToBeRetried) {
  Start(2);
  RawCall slow = Call(held_);
  RawCall watch = Call("", "Watch");
  EXPECT_EQ(watch.Read(), "0");
  ASSERT_TRUE(InFlight(1));
  server_.reset();
  EXPECT_LT(begun_, held_.size());
  EXPECT_EQ(slow.Finish().error_code(), grpc::UNAVAILABLE);
  EXPECT_EQ(watch.Finish().error_code(), grpc::UNAVAILABLE);
}

// A server whose one method tells callers who they are.
class CallerTest : public testing::Test {
 protected:
  void Start(const TransportOptions& options) {
    const auto plan = [](const Caller& caller, std::string_view) {
      constexpr const char* kWays[] = {"socket", "tcp", "tls"};
      return Plan{
          .head = absl::StrCat(kWays[static_cast<int>(caller.via)], " [",
                               absl::StrJoin(caller.names, " "), "] ",
                               caller.peer.substr(0, caller.peer.rfind(':')))};
    };
    transport_ = Transport::Claim(options, false).value();
    server_ =
        RpcServer::Start({.transport = transport_.get(), .workers = 2},
                         {{.name = "test.Mirror", .methods = {{"Who", plan}}}},
                         metrics_)
            .value();
  }

  std::optional<std::string> Who(
      size_t listener, const std::shared_ptr<grpc::ChannelCredentials>& shown =
                           grpc::InsecureChannelCredentials()) const {
    const std::string target = transport_->addresses()[listener].GrpcTarget();
    return RawCall(grpc::CreateChannel(target, shown), "/test.Mirror/Who", "")
        .Read();
  }

  const test::TlsFolder files_;
  const std::string a_ = "unix:" + (files_ / "a").string();
  const std::string b_ = "unix:" + (files_ / "b").string();
  Metrics metrics_;
  std::unique_ptr<Transport> transport_;
  std::unique_ptr<RpcServer> server_;
};

TEST_F(CallerTest, EachUnixListenerIsAName) {
  Start({.listen = {a_, "127.0.0.1:0", b_}});
  for (int round = 0; round < 20; ++round) {
    EXPECT_EQ(Who(0), "socket [" + a_ + "] ");
    EXPECT_EQ(Who(1), "tcp [] 127.0.0.1");
    EXPECT_EQ(Who(2), "socket [" + b_ + "] ");
  }
}

TEST_F(CallerTest, ACertificateGivesItsDnsAndSpiffeNamesOnly) {
  Start({.listen = {a_, "127.0.0.1:0"},
         .tls_cert = files_ / "server.crt",
         .tls_key = files_ / "server.key",
         .tls_client_ca = files_ / "ca.crt"});
  const auto holder_of = [&](const std::string& names) {
    const test::Certificate own = files_.ca().Issue(names);
    return Who(1,
               grpc::SslCredentials({files_.ca().pem(), own.key_pem, own.pem}));
  };
  EXPECT_EQ(holder_of("URI:spiffe://test/A,DNS:One.Test,DNS:two.test"),
            "tls [dns:one.test dns:two.test spiffe://test/A] 127.0.0.1");
  EXPECT_EQ(holder_of("IP:127.0.0.1,email:a@b.test,URI:" + a_),
            "tls [] 127.0.0.1");
  EXPECT_EQ(holder_of(""), "tls [] 127.0.0.1");
  EXPECT_EQ(Who(0), "socket [" + a_ + "] ");
}

}  // namespace
}  // namespace siglane::server
