// What the client library sends: how it forms batches, and their fields.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/limits.h"
#include "siglane/v1/agreement.pb.h"
#include "siglane/v1/bgpsec.pb.h"
#include "tests/client/mock_verifier.h"
#include "tests/support/process.h"

namespace siglane::test {
namespace {

using namespace std::chrono_literals;
using std::string;
using testing::ElementsAre;
using testing::StartsWith;

TEST(BatchingTest, AnItemLeavesAtOnceAndWhatFollowsGoesInTheNextCall) {
  Recorder server;
  EventLoop loop(At(server.address()));
  ExpectRight(loop, 1);
  server.Take();

  ASSERT_EQ(loop.Submit(Claim(0).item()), SIGLANE_OK);
  // The library is not called meanwhile, so no timer can have sent it.
  ASSERT_TRUE(Eventually([&] { return server.Take().size() == 1; }));
  for (size_t n = 1; n <= 100; ++n) loop.Submit(Claim(n).item());
  loop.Finish();
  const auto requests = server.Take();
  ASSERT_EQ(requests.size(), 1);
  EXPECT_EQ(requests[0].items_size(), 100);
  EXPECT_EQ(requests[0].public_keys_size(), 7);
}

TEST(BatchingTest, SplitsByCountAndBySize) {
  Recorder server;
  EventLoop loop(At(server.address()));
  ExpectRight(loop, kMaxBatchItems + 1);
  for (const auto& request : server.Take()) {
    EXPECT_LE(request.items_size(), 1024);
  }
  ExpectRight(loop, 60, 200'000);
  for (const auto& request : server.Take()) {
    EXPECT_LE(request.ByteSizeLong(), 1100'000);
  }
  ExpectRight(loop, 2, 3'000'000);
  EXPECT_EQ(server.Take().size(), 2);
}

TEST(BatchingTest, ItemsOfDifferentFormatsNeverShareACall) {
  Recorder server;
  Client client(At(server.address()));
  const Claim claim(0);
  std::vector<siglane_verify_item> items(6, claim.item());
  items[1].hash = items[4].hash = SIGLANE_SHA384;
  items[2].flags = SIGLANE_RAW | SIGLANE_LOW_S;
  EXPECT_EQ(client.Call(items).size(), 6);
  std::vector<string> seen;
  for (const auto& request : server.Take()) {
    seen.push_back(absl::StrCat(
        request.items_size(), " ", v1::Hash_Name(request.hash()), " ",
        v1::Encoding_Name(request.encoding()), " ", request.require_low_s()));
  }
  EXPECT_THAT(seen, ElementsAre("3 HASH_UNSPECIFIED ENCODING_UNSPECIFIED 0",
                                "2 HASH_SHA384 ENCODING_UNSPECIFIED 0",
                                "1 HASH_UNSPECIFIED ENCODING_RAW 1"));
}

TEST(BatchingTest, ThreadsThatWaitShareCalls) {
  std::atomic<int> calls = 0;
  MockServer server(Counting(calls, [](MockPeer& peer, const MockCall& call) {
    peer.Pause(20ms);
    Judge(peer, call);
  }));
  Client client(At(server.address()));
  std::vector<std::jthread> threads(16);
  for (auto& thread : threads) {
    thread = std::jthread([&] { ExpectRight(client, 10); });
  }
  threads.clear();
  EXPECT_LT(calls, 160 / 2);
}

TEST(BatchingTest, HalvesABatchThatIsTooLargeForTheServer) {
  MockServer server(
      MockServer::ForEachCall([](MockPeer& peer, const MockCall& call) {
        if (call.message.size() < 3000) return Judge(peer, call);
        peer.Send(h2::Refusal(call.stream, kResourceExhausted));
      }));
  Client::Options options = At(server.address());
  options.emplace_back("max-items", "1001");
  options.emplace_back("max-bytes", "40000");
  EventLoop loop(options);
  // The room that the halves took is given back.
  for (int i = 0; i < 3; ++i) ExpectRight(loop, 1001);
}

TEST(BatchingTest, AFullQueueTakesItemsAgainOnceResultsAreCollected) {
  MockServer server(MockServer::ForEachCall(Judge));
  for (const auto& [name, value] :
       Client::Options{{"max-items", "3"}, {"max-bytes", "2500"}}) {
    EventLoop loop({{"server", server.address()}, {name, value}});
    const Claim claim(1, 1000);
    siglane_verify_item item = claim.item();
    item.signature = {};
    for (int round = 0; round < 2; ++round) {
      for (int i = 0; i < 3; ++i) EXPECT_EQ(loop.Submit(item), SIGLANE_OK);
      EXPECT_EQ(loop.Submit(item), SIGLANE_FULL) << name;
      EXPECT_THAT(loop.Finish(), ElementsAre("invalid", "invalid", "invalid"));
    }
    EXPECT_FALSE(loop.Turn(0) && loop.Turn(0)) << "an idle client is readable";
  }
}

// The library writes and reads Protobuf by hand.
class WireTest : public testing::Test {
 protected:
  template <class Request, class Item>
  Request Exchange(const Item& item, const google::protobuf::Message& response,
                   const string& path) {
    MockCall seen;
    {
      MockServer server(
          MockServer::ForEachCall([&](MockPeer& peer, const MockCall& call) {
            seen = call;
            peer.Send(h2::Reply(call.stream, response.SerializeAsString()));
          }));
      result_ = Client(At(server.address())).Call(item);
    }
    EXPECT_EQ(seen.headers[":path"], "/siglane.v1." + path);
    return Parsed<Request>(seen);
  }

  Client::Result result_;
  const siglane_route route_ = {2, 1, {"nlri", 4}, {"path", 4}};
};

TEST_F(WireTest, Derive) {
  v1::DeriveBatchResponse response;
  response.set_ski("ski");
  v1::DeriveResult& derived = *response.add_results();
  derived.set_status(v1::ITEM_STATUS_OK);
  derived.set_shared_secret("secret");
  const string path = "KeyAgreementService/DeriveBatch";
  auto request = Exchange<v1::DeriveBatchRequest>(
      siglane_derive_item{"id", {"peer", 4}}, response, path);
  EXPECT_EQ(request.key_id(), "id");
  EXPECT_THAT(request.peer_public_keys(), ElementsAre("peer"));
  EXPECT_EQ(ViewOf(result_->output), "secret");
  EXPECT_EQ(ViewOf(result_->ski), "ski");

  derived.set_public_key("share");
  request = Exchange<v1::DeriveBatchRequest>(
      siglane_derive_item{nullptr, {}, SIGLANE_X25519}, response, path);
  EXPECT_EQ(request.ephemeral(), v1::CURVE_X25519);
  EXPECT_THAT(request.peer_public_keys(), ElementsAre(""));
  EXPECT_EQ(ViewOf(result_->public_key), "share");

  derived.clear_shared_secret();
  Exchange<v1::DeriveBatchRequest>(siglane_derive_item{"id"}, response, path);
  EXPECT_EQ(result_->status, SIGLANE_BAD_RESPONSE);
}

TEST_F(WireTest, ValidateRoute) {
  v1::ValidatePathsResponse response;
  response.set_key_set_id(0x8102030405060708);
  v1::PathResult& judged = *response.add_results();
  judged.set_state(v1::PATH_STATE_NOT_VALID);
  judged.set_reason(v1::PATH_REASON_KEY_NOT_FOUND);
  judged.set_hop(3);
  judged.set_asn(4200000000);
  const string path = "BgpsecService/ValidatePaths";
  auto request = Exchange<v1::ValidatePathsRequest>(
      siglane_validate_route_item{route_, 10, 20, 30,
                                  SIGLANE_PEER_IN_CONFEDERATION},
      response, path);
  EXPECT_EQ(request.routes(0).afi(), 2);
  EXPECT_EQ(request.routes(0).safi(), 1);
  EXPECT_EQ(request.routes(0).nlri(), "nlri");
  EXPECT_EQ(request.routes(0).bgpsec_path(), "path");
  EXPECT_EQ(request.local_as(), 10);
  EXPECT_EQ(request.peer_as(), 20);
  EXPECT_EQ(request.confederation_id(), 30);
  EXPECT_TRUE(request.peer_in_confederation());
  EXPECT_FALSE(request.allow_zero_pcount());
  EXPECT_EQ(Summary(*result_), "invalid");
  EXPECT_EQ(result_->reason, v1::PATH_REASON_KEY_NOT_FOUND);
  EXPECT_EQ(result_->hop, 3);
  EXPECT_EQ(result_->asn, 4200000000);
  EXPECT_EQ(result_->key_set_id, 0x8102030405060708);

  for (const auto& [state, summary] :
       {std::pair(v1::PATH_STATE_VALID, "valid"),
        std::pair(v1::PATH_STATE_UNSIGNED, "unsigned"),
        std::pair(v1::PATH_STATE_MALFORMED, "malformed"),
        std::pair(v1::PATH_STATE_UNSPECIFIED, "BAD_RESPONSE")}) {
    judged.set_state(state);
    request = Exchange<v1::ValidatePathsRequest>(
        siglane_validate_route_item{
            route_, 10, 0, 0,
            SIGLANE_INTERNAL_PEER | SIGLANE_ALLOW_ZERO_PCOUNT},
        response, path);
    EXPECT_THAT(Summary(*result_), StartsWith(summary));
  }
  EXPECT_TRUE(request.internal() && request.allow_zero_pcount());
  EXPECT_FALSE(request.has_confederation_id());
}

TEST_F(WireTest, SignRoute) {
  v1::SignPathsResponse response;
  v1::SignedPath& extended = *response.add_results();
  extended.set_state(v1::SIGN_STATE_SIGNED);
  extended.set_bgpsec_path("longer");
  const string path = "BgpsecService/SignPaths";
  auto request = Exchange<v1::SignPathsRequest>(
      siglane_sign_route_item{"id", route_, 10, 20, 0,
                              SIGLANE_ORIGINATE | SIGLANE_WITHIN_CONFEDERATION},
      response, path);
  EXPECT_EQ(request.key_id(), "id");
  EXPECT_EQ(request.local_as(), 10);
  EXPECT_EQ(request.target_as(), 20);
  EXPECT_TRUE(request.originate());
  EXPECT_FALSE(request.has_pcount());
  EXPECT_EQ(request.confederation(), v1::CONFEDERATION_WITHIN);
  EXPECT_EQ(Summary(*result_), "signed");
  EXPECT_EQ(ViewOf(result_->output), "longer");

  extended.set_state(v1::SIGN_STATE_SEND_UNSIGNED);
  extended.set_reason(v1::PATH_REASON_NO_PATH);
  request = Exchange<v1::SignPathsRequest>(
      siglane_sign_route_item{
          "id", route_, 10, 20, 0,
          SIGLANE_ZERO_PCOUNT | SIGLANE_LEAVING_CONFEDERATION},
      response, path);
  EXPECT_TRUE(request.has_pcount());
  EXPECT_EQ(request.pcount(), 0);
  EXPECT_EQ(request.confederation(), v1::CONFEDERATION_LEAVING);
  EXPECT_EQ(Summary(*result_), "unsigned");
  EXPECT_EQ(result_->reason, v1::PATH_REASON_NO_PATH);
}

}  // namespace
}  // namespace siglane::test
