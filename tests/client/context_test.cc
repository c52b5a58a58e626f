// What a context puts on the wire, and what comes of a server that skips it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <mutex>
#include <string>
#include <utility>

#include "siglane/v1/agreement.pb.h"
#include "siglane/v1/bgpsec.pb.h"
#include "tests/client/mock_verifier.h"

namespace siglane::test {
namespace {

// Gives every call the same response, and keeps the last request.
class ContextTest : public testing::Test {
 protected:
  void Answer(const google::protobuf::Message& response) {
    const std::lock_guard lock(mutex_);
    response_ = response.SerializeAsString();
  }

  template <class Request>
  Request Last() {
    const std::lock_guard lock(mutex_);
    return Parsed<Request>(last_);
  }

  template <class Item>
  std::string Outcome(const Item& item, const siglane_context& context) {
    return Summary(*client_.Call(item, context));
  }

  const std::string old_ski_ = std::string(20, 'o');
  const std::string new_ski_ = std::string(20, 'n');
  std::mutex mutex_;
  std::string response_;
  MockCall last_;
  MockServer server_{
      MockServer::ForEachCall([this](MockPeer& peer, const MockCall& call) {
        const std::lock_guard lock(mutex_);
        last_ = call;
        peer.Send(h2::Reply(call.stream, response_));
      })};
  Client client_{At(server_.address())};
};

TEST_F(ContextTest, AVerdictCountsOnlyOnTheCurveThatWasStated) {
  v1::VerifyBatchResponse response;
  response.add_verdicts(v1::VERDICT_VALID);
  Answer(response);
  const Claim claim(0);
  EXPECT_EQ(Outcome(claim.item(), {}), "valid");
  EXPECT_EQ(Outcome(claim.item(), {.curve = SIGLANE_P256}), "valid");
  EXPECT_THAT(Outcome(claim.item(), {.curve = SIGLANE_P384}),
              testing::StartsWith("REFUSED: the server is too old"));
  EXPECT_EQ(Last<v1::VerifyBatchRequest>().curve(), v1::CURVE_P384);

  response.set_curve(v1::CURVE_BINARY);
  Answer(response);
  EXPECT_EQ(Outcome(claim.item(), {SIGLANE_BINARY, "sect163k1"}), "valid");
  EXPECT_EQ(Last<v1::VerifyBatchRequest>().binary_curve(), "sect163k1");
  EXPECT_NE(Outcome(claim.item(), {.curve = SIGLANE_P521}), "valid");
}

TEST_F(ContextTest, AnEmptySm2IdentityIsNotAnAbsentOne) {
  const Claim claim(0);
  Outcome(claim.item(), {.curve = SIGLANE_SM2});
  EXPECT_FALSE(Last<v1::VerifyBatchRequest>().has_sm2_id());
  EXPECT_EQ(Last<v1::VerifyBatchRequest>().hash(), v1::HASH_SM3);
  Outcome(claim.item(), {.curve = SIGLANE_SM2, .sm2_id = {"", 0}});
  EXPECT_TRUE(Last<v1::VerifyBatchRequest>().has_sm2_id());

  Outcome(siglane_sign_item{"main"}, {});
  EXPECT_FALSE(Last<v1::SignBatchRequest>().has_sm2_id());
  EXPECT_EQ(Last<v1::SignBatchRequest>().hash(), v1::HASH_UNSPECIFIED);
  Outcome(siglane_sign_item{"main"}, {.sm2_id = {"me", 2}});
  EXPECT_EQ(Last<v1::SignBatchRequest>().sm2_id(), "me");
  EXPECT_EQ(Last<v1::SignBatchRequest>().hash(), v1::HASH_SM3);
}

TEST_F(ContextTest, AContradictoryOneIsNamed) {
  const std::pair<siglane_context, const char*> cases[] = {
      {{.curve = 7}, "curve is unknown"},
      {{.curve = SIGLANE_BINARY}, "go together"},
      {{.binary_curve = "sect163k1"}, "go together"},
      {{.sm2_id = {"me", 2}}, "SIGLANE_SM2 only"},
      {{.curve = SIGLANE_SM2, .sm2_id = {nullptr, 2}}, "no data"}};
  for (const auto& [context, cause] : cases) {
    EXPECT_THAT(Outcome(siglane_verify_item{}, context),
                testing::HasSubstr(cause));
  }
  EXPECT_THAT(Outcome(siglane_verify_item{.hash = SIGLANE_SHA384},
                      {.curve = SIGLANE_SM2}),
              testing::HasSubstr("is SM3"));
  EXPECT_EQ(server_.connections(), 0);
}

TEST_F(ContextTest, NoOtherVersionAnswersForTheOneThatWasAskedFor) {
  const auto expect_only_new = [this](const auto& item, const auto& request) {
    EXPECT_EQ(client_.Call(item)->status, SIGLANE_OK);
    EXPECT_EQ(client_.Call(item, {.key_ski = BytesOf(new_ski_)})->status,
              SIGLANE_OK);
    const Client::Result other =
        client_.Call(item, {.key_ski = BytesOf(old_ski_)});
    EXPECT_EQ(other->status, SIGLANE_NO_SUCH_KEY);
    EXPECT_EQ(other->output.size, 0);
    EXPECT_EQ(Last<std::decay_t<decltype(request)>>().key_ski(), old_ski_);
  };
  // A response to sign has the same first fields.
  v1::DeriveBatchResponse derived;
  derived.set_ski(new_ski_);
  derived.add_results()->set_status(v1::ITEM_STATUS_OK);
  derived.mutable_results(0)->set_shared_secret("output");
  Answer(derived);
  expect_only_new(siglane_sign_item{"main"}, v1::SignBatchRequest());
  expect_only_new(siglane_derive_item{"main"}, v1::DeriveBatchRequest());

  v1::SignPathsResponse extended;
  extended.add_results()->set_state(v1::SIGN_STATE_SIGNED);
  extended.mutable_results(0)->set_bgpsec_path(
      std::string("\0\x08\1\0\0\0\0\1\0\x1a\1", 11) + new_ski_ +
      std::string("\0\1s", 3));
  Answer(extended);
  expect_only_new(siglane_sign_route_item{"main"}, v1::SignPathsRequest());
}

TEST_F(ContextTest, ListsVersionsOfNewAndOldServers) {
  v1::ListKeysResponse response;
  response.add_keys()->set_key_id("old");
  v1::KeyInfo& info = *response.add_keys();
  info.set_key_id("new");
  info.set_binary_curve("sect233r1");
  info.set_state(v1::KEY_STATE_RETIRED);
  info.set_certificate("der");
  Answer(response);

  const std::vector<Client::Key> keys = client_.ListKeyVersions();
  EXPECT_TRUE(Last<v1::ListKeysRequest>().all_versions());
  ASSERT_EQ(keys.size(), 2);
  EXPECT_EQ(keys[0].state, SIGLANE_CURRENT);
  EXPECT_TRUE(keys[0].usable);
  EXPECT_EQ(keys[1].state, SIGLANE_RETIRED);
  EXPECT_FALSE(keys[1].usable);
  EXPECT_EQ(keys[1].binary_curve, "sect233r1");
  EXPECT_EQ(keys[1].certificate, "der");

  EXPECT_THAT(client_.ListKeyVersions("new"),
              testing::ElementsAre(testing::Field(&Client::Key::id, "new")));
  EXPECT_EQ(Last<v1::ListKeysRequest>().key_id(), "new");
  client_.ListKeys();
  EXPECT_FALSE(Last<v1::ListKeysRequest>().all_versions());
}

}  // namespace
}  // namespace siglane::test
