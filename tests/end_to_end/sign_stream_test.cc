#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <string>

#include "tests/end_to_end/signature_client.h"

namespace siglane::test {
namespace {

class SignStreamTest : public testing::Test {
 protected:
  // Whether every item was signed, as OpenSSL judges the first and the last.
  bool Signs(size_t items) {
    v1::SignBatchResponse response;
    if (!stream_->Write(SignRequest(items)) || !stream_->Read(&response)) {
      return false;
    }
    const auto& results = response.results();
    return results.size() == static_cast<int>(items) &&
           key_.VerifyDigest(NumberedDigest(0), results.begin()->signature()) &&
           key_.VerifyDigest(NumberedDigest(items - 1),
                             results.rbegin()->signature());
  }

  grpc::StatusCode End() {
    v1::SignBatchResponse response;
    EXPECT_FALSE(stream_->Read(&response));
    return stream_->Finish().error_code();
  }

  // Of SignBatch calls, by status.
  double Calls(const std::string& code) const {
    return server_.Metric(R"(siglane_calls_total{method="SignBatch",result=")" +
                          code + "\"}");
  }

  const OpenSslKey key_;
  // On this back end the longer requests have several slices.
  RunningServer server_{
      {.keys = {{"a", key_}, {"b", OpenSslKey()}},
       .flags = {"--backend=portable", "--nonce-pool-size=512"}}};
  const SignatureClient client_{server_};
  grpc::ClientContext context_;
  const std::unique_ptr<
      grpc::ClientReaderWriter<v1::SignBatchRequest, v1::SignBatchResponse>>
      stream_ = client_.stub().SignStream(&context_);
};

TEST_F(SignStreamTest, EachRequestIsACallOfSignBatch) {
  for (const size_t items : {1, 400, 1, 300, 2})
    EXPECT_TRUE(Signs(items)) << items;
  stream_->WritesDone();
  EXPECT_EQ(End(), grpc::OK);
  EXPECT_EQ(Calls("ok"), 5);
  EXPECT_EQ(
      server_.Metric(R"(siglane_items_total{method="SignBatch",result="ok"})"),
      704);
}

TEST_F(SignStreamTest, ALongRequestEndsIt) {
  ASSERT_TRUE(Signs(1));
  EXPECT_FALSE(Signs(500));
  EXPECT_EQ(End(), grpc::INVALID_ARGUMENT);
  EXPECT_EQ(Calls("invalid_argument"), 1);
}

TEST_F(SignStreamTest, AWithdrawnKeyStopsSigningOnAnOpenStream) {
  ASSERT_TRUE(Signs(1));
  std::filesystem::remove(server_.folder() / "keys/a.pem");
  server_.process().Signal(SIGHUP);
  EXPECT_TRUE(Eventually([&] { return !Signs(1); }));
  EXPECT_EQ(End(), grpc::NOT_FOUND);
}

TEST_F(SignStreamTest, AnIdleOneEndsAndIsNoFailure) {
  ASSERT_TRUE(Signs(1));
  EXPECT_EQ(End(), grpc::ABORTED);
  EXPECT_EQ(Calls("ok"), 1);
  EXPECT_EQ(Calls("unavailable"), 0);
  EXPECT_EQ(server_.Metric("siglane_calls_stalled_total"), 0);
}

}  // namespace
}  // namespace siglane::test
