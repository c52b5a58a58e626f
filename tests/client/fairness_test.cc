// One kind of work on a client is not held up by another's trouble.

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "siglane/v1/bgpsec.pb.h"
#include "tests/client/mock_verifier.h"
#include "tests/support/process.h"

namespace siglane::test {
namespace {

bool IsOfRoutes(const MockCall& call) {
  return call.headers.at(":path").ends_with("/ValidatePaths");
}

// Routes from different peers never share a batch.
siglane_validate_route_item RouteFrom(uint32_t peer_as) {
  return {.route = {1, 1}, .local_as = 1, .peer_as = peer_as};
}

void SubmitRoutes(EventLoop& loop, uint32_t peers) {
  for (uint32_t peer = 1; peer <= peers; ++peer) {
    ASSERT_EQ(loop.Submit(RouteFrom(peer)), SIGLANE_OK);
  }
}

TEST(FairnessTest, AMethodGoesAheadWhileAnotherFillsTheConnection) {
  MockServer server(
      MockServer::ForEachCall([](MockPeer& peer, const MockCall& call) {
        if (!IsOfRoutes(call)) Judge(peer, call);
      }));
  EventLoop loop(At(server.address()));
  SubmitRoutes(loop, 100);
  ExpectRight(loop.client(), 20);
  EXPECT_EQ(loop.client().Next(), nullptr) << "it waited for the routes to end";
}

TEST(FairnessTest, NewWorkDoesNotWaitForABacklogOfRetries) {
  constexpr uint32_t kPeers = 500;
  std::atomic<uint32_t> refusals = 0;
  std::atomic<uint32_t> refusals_at_newcomer = 0;
  MockServer server(
      MockServer::ForEachCall([&](MockPeer& peer, const MockCall& call) {
        if (!IsOfRoutes(call)) return Judge(peer, call);
        if (Parsed<v1::ValidatePathsRequest>(call).peer_as() > kPeers) {
          refusals_at_newcomer = refusals.load();
          return void(peer.Send(h2::Refusal(call.stream, kInternal)));
        }
        ++refusals;
        peer.Send(h2::Refusal(call.stream, kUnavailable));
      }));
  EventLoop loop(At(server.address(), 120'000));
  SubmitRoutes(loop, kPeers);
  while (refusals < 3 * kPeers) ASSERT_TRUE(loop.Turn(20'000));
  // Nothing is sent meanwhile, and every pause runs out.
  std::this_thread::sleep_for(std::chrono::seconds(1));

  const uint32_t before = refusals;
  ExpectRight(loop.client(), 1);
  EXPECT_EQ(loop.client().Call(RouteFrom(kPeers + 1))->status, SIGLANE_REFUSED);
  EXPECT_LT(refusals_at_newcomer - before, kPeers / 2);
}

TEST(FairnessTest, AReplicaWithoutRouterKeysKeepsItsShareOfOtherWork) {
  std::atomic<int> refusals = 0;
  std::atomic<int> verified = 0;
  MockServer keyless(
      MockServer::ForEachCall([&](MockPeer& peer, const MockCall& call) {
        ++(IsOfRoutes(call) ? refusals : verified);
        if (!IsOfRoutes(call)) return Judge(peer, call);
        peer.Send(h2::Refusal(call.stream, kUnavailable));
      }));
  MockServer other(
      MockServer::ForEachCall([](MockPeer& peer, const MockCall& call) {
        if (!IsOfRoutes(call)) return Judge(peer, call);
        peer.Send(h2::Refusal(call.stream, kInternal));
      }));
  Client client(At(keyless.address() + "," + other.address()));
  ASSERT_TRUE(Eventually([&] {
    return client.Call(RouteFrom(2))->status == SIGLANE_REFUSED && refusals > 0;
  }));
  ExpectRight(client, 10);
  EXPECT_EQ(verified, 5);
}

}  // namespace
}  // namespace siglane::test
