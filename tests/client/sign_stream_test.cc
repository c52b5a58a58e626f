// When the client library signs over a stream, and what it does if that ends.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "tests/client/mock_verifier.h"

namespace siglane::test {
namespace {

// To this server, a digest is its own signature.
class StreamingSigner {
 public:
  // Gives the frames for the n-th request of any stream, from the usual ones.
  using Twist =
      std::function<std::string(int n, int32_t stream, std::string usual)>;

  explicit StreamingSigner(Twist twist = {}, const std::string& host = "")
      : twist_(std::move(twist)),
        server_([this](MockPeer& peer) { Serve(peer); }, host),
        client_(At(server_.address())) {}

  // Signs until a stream has had `requests`. A call may come too late for one.
  void SignUntil(int requests) {
    for (int i = 0; i < 1000 && requests_ < requests; ++i)
      ASSERT_EQ(Sign(), SIGLANE_OK);
    ASSERT_EQ(requests_, requests);
  }

  siglane_status Sign() {
    const std::string digest = absl::StrCat("digest ", ++items_);
    const Client::Result result =
        client_.Call(siglane_sign_item{"main", BytesOf(digest)});
    if (result->status == SIGLANE_OK) {
      EXPECT_EQ(ViewOf(result->output), digest);
    }
    return result->status;
  }

  int requests() const { return requests_; }
  int streams() const { return streams_; }
  int refused() const { return refused_; }

  std::atomic<bool> offers_stream = true;

 private:
  void Serve(MockPeer& peer) {
    peer.Greet();
    peer.offers_stream = offers_stream;
    int32_t open = 0;
    while (const std::optional<MockCall> call = peer.NextCall()) {
      refused_ = peer.streams_refused;
      v1::SignBatchResponse response;
      response.set_ski(std::string(20, 's'));
      v1::SignResult& result = *response.add_results();
      result.set_status(v1::ITEM_STATUS_OK);
      result.set_signature(
          Parsed<v1::SignBatchRequest>(*call).items(0).digest());
      const std::string message = response.SerializeAsString();
      if (call->headers.at(":path").ends_with("/SignBatch")) {
        peer.Send(h2::Reply(call->stream, message));
        continue;
      }
      if (std::exchange(open, call->stream) != call->stream) {
        ++streams_;
        peer.Send(h2::Opening(open));
      }
      const std::string usual = h2::Data(open, h2::Prefixed(message));
      const int n = ++requests_;
      peer.Send(twist_ ? twist_(n, open, usual) : usual);
    }
  }

  const Twist twist_;
  std::atomic<int> requests_ = 0;
  std::atomic<int> streams_ = 0;
  std::atomic<int> refused_ = 0;
  int items_ = 0;
  MockServer server_;
  Client client_;
};

TEST(SignStreamTest, CallsInQuickSuccessionShareOne) {
  StreamingSigner signer;
  ASSERT_EQ(signer.Sign(), SIGLANE_OK);
  EXPECT_EQ(signer.streams(), 0);
  signer.SignUntil(20);
  EXPECT_EQ(signer.streams(), 1);
}

TEST(SignStreamTest, NoneIsOpenedOverTcp) {
  StreamingSigner signer({}, "127.0.0.1");
  for (int i = 0; i < 20; ++i) EXPECT_EQ(signer.Sign(), SIGLANE_OK);
  EXPECT_EQ(signer.streams(), 0);
}

TEST(SignStreamTest, AServerWithoutItIsAskedOnce) {
  StreamingSigner signer;
  signer.offers_stream = false;
  for (int i = 0; i < 20; ++i) EXPECT_EQ(signer.Sign(), SIGLANE_OK);
  EXPECT_EQ(signer.refused(), 1);
}

TEST(SignStreamTest, ARequestThatCrossesItsEndIsSentAgain) {
  constexpr int kAborted = 10;
  for (const int code : {0, kAborted, kUnavailable}) {
    StreamingSigner signer([code](int n, int32_t stream, std::string usual) {
      return n == 3 ? h2::Trailers(stream, code) : std::move(usual);
    });
    signer.SignUntil(6);
    EXPECT_EQ(signer.streams(), 2) << code;
  }
}

TEST(SignStreamTest, ARequestIsSentAgainIfAProxyEndsItWithoutAStatus) {
  StreamingSigner signer([](int n, int32_t stream, std::string usual) {
    return n == 3 ? h2::Frame(NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, stream, "")
                  : std::move(usual);
  });
  signer.SignUntil(6);
  EXPECT_EQ(signer.streams(), 2);
}

TEST(SignStreamTest, AnErrorFailsItsOwnCallAlone) {
  StreamingSigner signer([](int n, int32_t stream, std::string usual) {
    return n == 3 ? h2::Trailers(stream, kInternal) : std::move(usual);
  });
  signer.SignUntil(2);
  siglane_status status = SIGLANE_OK;
  while (signer.requests() == 2) status = signer.Sign();
  EXPECT_EQ(status, SIGLANE_REFUSED);
  signer.SignUntil(6);
}

TEST(SignStreamTest, AResponseTooManyIsNotTakenForTheNext) {
  StreamingSigner signer([](int n, int32_t, const std::string& usual) {
    return n == 3 ? usual + usual : usual;
  });
  signer.SignUntil(6);
  EXPECT_EQ(signer.streams(), 2);
}

}  // namespace
}  // namespace siglane::test
