// The client library's watch of router keys.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <string>
#include <vector>

#include "siglane/v1/bgpsec.pb.h"
#include "tests/client/mock_verifier.h"

namespace siglane::test {
namespace {

// One message of the stream. With no ASes, it says that all have changed.
std::string Change(int32_t stream, uint64_t id,
                   const std::vector<uint32_t>& asns, size_t ski_size = 20) {
  v1::WatchRouterKeysResponse response;
  response.set_key_set_id(id);
  response.set_all_changed(asns.empty());
  for (const uint32_t asn : asns) {
    v1::RouterKeyId& changed = *response.add_changed();
    changed.set_asn(asn);
    changed.set_ski(std::string(ski_size, 's'));
  }
  return h2::Data(stream, h2::Prefixed(response.SerializeAsString()));
}

// The id and the ASes of the next change, or the failure.
std::string NextChange(Client& client) {
  EXPECT_EQ(client.SubmitWatchRouterKeys(&client), SIGLANE_OK);
  for (pollfd event = {client.fd(), POLLIN}; poll(&event, 1, 20'000) == 1;) {
    const siglane_result* result = client.Next();
    if (result == nullptr) continue;
    EXPECT_EQ(result->tag, &client);
    if (result->status != SIGLANE_OK) return Summary(*result);
    std::string text = absl::StrCat(result->key_set_id, ":");
    const auto* ids =
        static_cast<const siglane_router_key_id*>(result->output.data);
    for (size_t i = 0; i < result->output.size / sizeof(*ids); ++i) {
      EXPECT_THAT(ids[i].ski, testing::Each('s'));
      absl::StrAppend(&text, " ", ids[i].asn);
    }
    return text;
  }
  return "nothing came";
}

// Opens each watch with a reset, and sends `steps` on it, one for each
// verification that it is asked for.
class WatchedServer {
 public:
  using Step = std::function<std::string(int32_t stream)>;

  explicit WatchedServer(std::vector<Step> steps)
      : steps_(std::move(steps)),
        server_(MockServer::ForEachCall(
            [this](MockPeer& peer, const MockCall& call) {
              if (call.headers.at(":path").ends_with("/WatchRouterKeys")) {
                watch_ = call.stream;
                peer.Send(h2::Opening(watch_) + Change(watch_, ++watches_, {}));
              } else {
                peer.Send(steps_.at(next_++)(watch_) +
                          h2::Reply(call.stream, Verdicts(call)));
              }
            })) {}

  const std::string& address() const { return server_.address(); }

 private:
  const std::vector<Step> steps_;
  std::atomic<size_t> next_ = 0;
  std::atomic<int32_t> watch_ = 0;
  std::atomic<uint64_t> watches_ = 0;
  MockServer server_;
};

TEST(KeyWatchTest, MissesNoChangeBetweenItemsAndKeepsOnlyOne) {
  WatchedServer server({
      [](int32_t stream) { return Change(stream, 10, {7, 4200000000}); },
      [](int32_t stream) {
        return Change(stream, 11, {8}) + Change(stream, 12, {9});
      },
      [](int32_t stream) {
        return Change(stream, 13, {9}) + h2::Trailers(stream, kUnavailable);
      },
      [](int32_t stream) { return Change(stream, 14, {9}, 19); },
      [](int32_t stream) { return h2::GoAway(stream + 2); },
  });
  Client client(At(server.address()));
  EXPECT_EQ(NextChange(client), "1:");
  ExpectRight(client, 1);
  EXPECT_EQ(NextChange(client), "10: 7 4200000000");
  ExpectRight(client, 1);
  EXPECT_EQ(NextChange(client), "12:");
  ExpectRight(client, 1);
  EXPECT_EQ(NextChange(client), "13: 9");
  EXPECT_THAT(NextChange(client), testing::StartsWith("UNAVAILABLE"));
  EXPECT_EQ(NextChange(client), "2:");
  ExpectRight(client, 1);
  EXPECT_THAT(NextChange(client), testing::StartsWith("BAD_RESPONSE"));
  EXPECT_EQ(NextChange(client), "3:");
  ExpectRight(client, 1);
  EXPECT_EQ(NextChange(client), "4:");
}

TEST(KeyWatchTest, OutlastsTheTimeoutButNotAServerThatFallsSilent) {
  const MockServer quiet(
      MockServer::ForEachCall([](MockPeer& peer, const MockCall& call) {
        peer.Send(h2::Opening(call.stream) + Change(call.stream, 1, {}));
      }));
  Client client(At(quiet.address(), 1000));
  ASSERT_EQ(NextChange(client), "1:");
  ASSERT_EQ(client.SubmitWatchRouterKeys(nullptr), SIGLANE_OK);
  const auto end =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(1500);
  for (pollfd event = {client.fd(), POLLIN};
       std::chrono::steady_clock::now() < end; poll(&event, 1, 100)) {
    ASSERT_EQ(client.Next(), nullptr);
  }

  const MockServer frozen(
      MockServer::ForEachCall([](MockPeer& peer, const MockCall& call) {
        peer.Send(h2::Opening(call.stream) + Change(call.stream, 1, {}));
        peer.Freeze();
      }));
  Client other(At(frozen.address(), 1000));
  ASSERT_EQ(NextChange(other), "1:");
  EXPECT_THAT(NextChange(other), testing::StartsWith("TIMED_OUT"));
}

TEST(KeyWatchTest, FailsInTimeWithoutAServer) {
  const TempFolder folder;
  Client client(At("unix:" + (folder / "absent").string(), 200));
  EXPECT_THAT(NextChange(client),
              testing::StartsWith("UNAVAILABLE: no server answers"));
}

}  // namespace
}  // namespace siglane::test
