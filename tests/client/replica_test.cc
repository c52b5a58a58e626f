// How the client library finds replicas and shares its calls among them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <optional>
#include <random>
#include <thread>

#include "client/lib/shared_queue.h"
#include "tests/client/mock_verifier.h"
#include "tests/support/process.h"

namespace siglane::test {
namespace {

using namespace std::chrono_literals;
using std::string;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class ReplicaTest : public testing::Test {
 protected:
  void Add(const MockServer::Script& script) {
    addresses_ += addresses_.empty() ? "" : ",";
    addresses_ += servers_.emplace_back(script).address();
  }
  std::vector<int> Calls() const { return {calls_[0], calls_[1], calls_[2]}; }

  std::atomic<int> calls_[3] = {};
  std::list<MockServer> servers_;
  string addresses_;
};

TEST_F(ReplicaTest, TakeTurnsAndCoverForOneThatGoes) {
  for (auto& calls : calls_) Add(Counting(calls));
  Client client(At(addresses_));
  ASSERT_TRUE(Eventually([&] {
    ExpectRight(client, 1);
    return std::ranges::min(Calls()) > 0;
  }));
  for (auto& calls : calls_) calls = 0;
  ExpectRight(client, 30);
  EXPECT_THAT(Calls(), Each(10));
  servers_.pop_back();
  ExpectRight(client, 30);
  EXPECT_THAT(Calls(), ElementsAre(25, 25, 10));
}

TEST_F(ReplicaTest, OneThatIsNotServingIsPassedOver) {
  Add(Counting(calls_[0]));
  Add([this](MockPeer& peer) {
    peer.serving = false;
    Counting(calls_[1])(peer);
  });
  Client client(At(addresses_));
  ASSERT_TRUE(Eventually([&] { return Ask(client), calls_[1] > 0; }));
  EXPECT_TRUE(Eventually([&] {
    calls_[1] = 0;
    ExpectRight(client, 10);
    return calls_[1] == 0;
  }));
  EXPECT_EQ(Client(At(servers_.back().address())).CheckHealth(),
            SIGLANE_UNAVAILABLE);
}

TEST_F(ReplicaTest, TheCallOfOneThatFreezesMovesToAnother) {
  Add(Counting(calls_[0]));
  Add(Counting(calls_[1], [](MockPeer& peer, auto&) { peer.Freeze(); }));
  Client client(At(addresses_, 5000));
  while (calls_[1] == 0 && !HasFailure()) ExpectRight(client, 1);
}

// Event loop and waiting threads at once, on one client.
TEST_F(ReplicaTest, RandomFaultsGiveNoWrongOrMissingResult) {
  std::atomic<unsigned> seed = 0;
  const auto flaky = [&](MockPeer& peer, const MockCall& call) {
    std::mt19937 random(seed++);
    const string reply = h2::Reply(call.stream, Verdicts(call));
    switch (random() % 16) {
      case 0:
        peer.Send(reply.substr(0, random() % reply.size()));
        return peer.HangUp();
      case 1:
        return void(peer.Send(h2::Refusal(call.stream, kUnavailable)));
      case 2:
        return void(peer.Send(h2::Refusal(call.stream, kResourceExhausted)));
      case 3:
        return void(peer.Send(h2::Reset(call.stream, NGHTTP2_INTERNAL_ERROR)));
      case 4:
        return void(peer.Send(h2::GoAway(call.stream) + reply));
      case 5:
        return void(peer.Send(h2::Refusal(call.stream, kInternal, "planned")));
      default:
        peer.Send(reply);
    }
  };
  for (auto& calls : calls_) Add(Counting(calls, flaky));
  EventLoop loop(At(addresses_));
  std::atomic<size_t> verdicts = 0;
  const auto check = [&](const string& summary, size_t n) {
    if (summary.ends_with("planned")) return;
    ++verdicts;
    EXPECT_EQ(summary, Claim(n).verdict()) << n;
  };
  std::vector<std::jthread> threads(4);
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      for (size_t n = 0; n < 100; ++n) check(Ask(loop.client(), n), n);
    });
  }
  constexpr size_t kItems = 20'000;
  for (size_t n = 0; n < kItems; ++n) {
    loop.Submit(Claim(n).item());
    if (n % 50 == 0) loop.Turn(1);
  }
  const std::vector<string> summaries = loop.Finish();
  ASSERT_EQ(summaries.size(), kItems);
  for (size_t n = 0; n < kItems; ++n) check(summaries[n], n);
  threads.clear();
  EXPECT_GT(verdicts, kItems / 2);
  EXPECT_GT(seed, 100);
}

// Below the C interface, where the name server can be chosen.
class LookupTest : public testing::Test {
 protected:
  void Open(std::chrono::milliseconds timeout) {
    queue_.emplace(
        client::Settings{.servers = {{.host = "fleet.test", .port = a_.port()}},
                         .timeout = timeout,
                         .name_servers = names_.address(),
                         .lookup_interval = 20ms},
        std::nullopt);
  }
  string AskFleet() {
    const Claim claim(0);
    const siglane_result* result = nullptr;
    queue_->Wait(
        [&](size_t, client::Item& item) {
          return client::Encode(claim.item(), item);
        },
        1, &result);
    return Summary(*Client::Result(result));
  }
  // Until ten calls in a row are shared so.
  bool Settles(int to_a, int to_b) {
    return Eventually([&] {
      calls_[0] = calls_[1] = 0;
      for (int i = 0; i < 10; ++i) EXPECT_EQ(AskFleet(), Claim(0).verdict());
      return calls_[0] == to_a && calls_[1] == to_b;
    });
  }

  std::atomic<int> calls_[2] = {};
  MockServer a_{Counting(calls_[0]), "127.0.0.2"};
  MockServer b_{Counting(calls_[1]), "127.0.0.3", a_.port()};
  MockNameServer names_;
  std::optional<client::SharedQueue> queue_;
};

TEST_F(LookupTest, FollowsTheNamesAddressesAndOutlastsItsNameServer) {
  Open(30s);
  EXPECT_THAT(AskFleet(), HasSubstr("cannot look up the server fleet.test"));
  names_.hosts = 1 << 2;
  ASSERT_TRUE(Eventually([&] { return AskFleet() == Claim(0).verdict(); }));
  EXPECT_TRUE(Settles(10, 0));
  names_.hosts = 1 << 2 | 1 << 3;
  EXPECT_TRUE(Settles(5, 5));
  names_.hosts = 1 << 3;
  EXPECT_TRUE(Settles(0, 10));
  names_.hosts = 0;
  std::this_thread::sleep_for(30ms);
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(Settles(0, 10));
}

TEST_F(LookupTest, ASilentNameServerDoesNotOutlastTheDeadline) {
  names_.silent = true;
  Open(100ms);
  EXPECT_THAT(AskFleet(), StartsWith("TIMED_OUT"));
}

}  // namespace
}  // namespace siglane::test
