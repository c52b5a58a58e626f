// Limits, health, reflection, metrics and shutdown of the real binary.

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <sstream>

#include "google/protobuf/descriptor.pb.h"
#include "proto/limits.h"
#include "proto/wire.h"
#include "siglane/v1/agreement.pb.h"
#include "siglane/v1/bgpsec.pb.h"
#include "tests/end_to_end/checks.h"
#include "tests/end_to_end/signature_client.h"
#include "tests/server/raw_call.h"

namespace siglane::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class OperationTest : public testing::Test {
 protected:
  const OpenSslKey key_;
  RunningServer server_{{.keys = {{"a", key_}}}};
  const SignatureClient client_{server_};
};

TEST_F(OperationTest, ItemsAndKeysAreLimited) {
  v1::SignBatchRequest sign = SignRequest(kMaxBatchItems);
  EXPECT_EQ(client_.Sign(sign).results_size(), kMaxBatchItems);
  sign.add_items();
  ExpectRefusal(client_.Try(sign), grpc::INVALID_ARGUMENT, "16384 items");

  v1::VerifyBatchRequest verify;
  for (size_t i = 0; i < kMaxBatchItems; ++i) {
    verify.add_public_keys(i + 1 < kMaxBatchItems ? "" : key_.Spki());
    verify.add_items()->set_key_index(i);
  }
  std::vector<int> want(kMaxBatchItems, v1::VERDICT_BAD_PUBLIC_KEY);
  want.back() = v1::VERDICT_BAD_INPUT;
  EXPECT_EQ(client_.Verify(verify), want);
  verify.add_items();
  ExpectRefusal(client_.Try(verify), grpc::INVALID_ARGUMENT, "16384 items");
  verify.clear_items();
  verify.add_public_keys("");
  ExpectRefusal(client_.Try(verify), grpc::INVALID_ARGUMENT,
                "16384 public keys");
}

TEST_F(OperationTest, BytesAreLimited) {
  v1::SignBatchRequest request = SignRequest(0);
  std::string& message = *request.add_items()->mutable_message();
  message.resize(kMaxRequestBytes);
  message.resize(2 * kMaxRequestBytes - request.ByteSizeLong());
  ASSERT_EQ(request.ByteSizeLong(), kMaxRequestBytes);
  EXPECT_TRUE(
      key_.VerifyDigest(OpenSslHash("SHA256", message),
                        client_.Sign(request).results().at(0).signature()));
  message += 'x';
  ExpectRefusal(client_.Try(request), grpc::RESOURCE_EXHAUSTED, "16777216");
  EXPECT_TRUE(client_.Try(SignRequest(1)).ok());
}

TEST_F(OperationTest, FaultsOfTheWholeRequestAreStatuses) {
  v1::SignBatchRequest sign = SignRequest(1);
  sign.set_key_id("line\nbreak" + std::string(100'000, 'k'));
  ExpectRefusal(client_.Try(sign), grpc::NOT_FOUND, "line\\nbreak");
  sign.set_hash(static_cast<v1::Hash>(9));
  ExpectRefusal(client_.Try(sign), grpc::INVALID_ARGUMENT, "hash 9");
  v1::VerifyBatchRequest verify = VerifyRequest(key_, 1);
  verify.set_encoding(static_cast<v1::Encoding>(3));
  ExpectRefusal(client_.Try(verify), grpc::INVALID_ARGUMENT, "encoding 3");

  // The last item is cut short inside.
  const std::string broken =
      SignRequest(2000).SerializeAsString() + "\x12\x02\x0a\x20";
  RawCall call(server_.Connect(), "/siglane.v1.SignatureService/SignBatch",
               broken);
  ExpectRefusal(call.Finish(), grpc::INVALID_ARGUMENT, "well-formed");

  grpc::ClientContext context;
  context.set_compression_algorithm(GRPC_COMPRESS_GZIP);
  v1::VerifyBatchResponse response;
  ExpectRefusal(
      client_.stub().VerifyBatch(&context, VerifyRequest(key_, 99), &response),
      grpc::UNIMPLEMENTED, "gzip");
}

TEST_F(OperationTest, HealthKnowsItsServices) {
  EXPECT_EQ(CheckHealth(server_, ""), HealthCheckResponse::SERVING);
  EXPECT_EQ(CheckHealth(server_, "siglane.v1.SignatureService"),
            HealthCheckResponse::SERVING);
  EXPECT_EQ(CheckHealth(server_, "other"), -grpc::NOT_FOUND);
}

TEST_F(OperationTest, ReflectionListsAndDescribesTheServices) {
  const auto ask = [&](int field, const std::string& value) {
    RawCall call(
        server_.Connect(),
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
        wire::BytesHeader(field, value.size()) + value);
    return call.Read().value();
  };
  constexpr int kFileContainingSymbol = 4;
  constexpr int kListServices = 7;
  for (const google::protobuf::Descriptor* message :
       {v1::SignItem::descriptor(), v1::Route::descriptor(),
        v1::DeriveResult::descriptor(), HealthCheckRequest::descriptor()}) {
    const std::string service(message->file()->service(0)->full_name());
    EXPECT_THAT(ask(kListServices, "*"), HasSubstr(service));
    google::protobuf::FileDescriptorProto file;
    message->file()->CopyTo(&file);
    EXPECT_THAT(ask(kFileContainingSymbol, service),
                HasSubstr(file.SerializeAsString()));
  }
}

TEST_F(OperationTest, MetricsCountCallsAndItems) {
  EXPECT_TRUE(Eventually(
      [&] { return server_.Metric("siglane_nonce_pool_depth") > 0; }));
  v1::SignBatchRequest sign = SignRequest(600);
  sign.add_items();
  client_.Sign(sign);
  sign.set_key_id("absent");
  client_.Try(sign);
  v1::VerifyBatchRequest verify = VerifyRequest(key_, 15);
  for (int i = 0; i < 10; ++i) {
    v1::VerifyItem& item = *verify.mutable_items(i);
    if (i < 1) item.set_key_index(1);
    if (i < 3) item.clear_input();
    if (i < 6) item.clear_signature();
    if (i >= 6) item.set_digest(NumberedDigest(1));
  }
  client_.Verify(verify);

  for (const auto& [series, value] : std::map<std::string, double>{
           {R"(calls_total{method="SignBatch",result="ok"})", 1},
           {R"(calls_total{method="SignBatch",result="not_found"})", 1},
           {R"(calls_total{method="ListKeys",result="ok"})", 0},
           {R"(items_total{method="SignBatch",result="ok"})", 600},
           {R"(items_total{method="SignBatch",result="bad_input"})", 1},
           {R"(items_total{method="VerifyBatch",result="bad_public_key"})", 1},
           {R"(items_total{method="VerifyBatch",result="bad_input"})", 2},
           {R"(items_total{method="VerifyBatch",result="malformed_signature"})",
            3},
           {R"(items_total{method="VerifyBatch",result="invalid"})", 4},
           {R"(items_total{method="VerifyBatch",result="valid"})", 5},
           {R"(batch_items_sum{method="SignBatch"})", 601},
           {R"(batch_items_bucket{method="VerifyBatch",le="4"})", 0},
           {R"(batch_items_bucket{method="VerifyBatch",le="16"})", 1},
           {R"(call_duration_seconds_count{method="SignBatch"})", 2},
           {"key_cache_capacity_bytes", 512 << 20},
           {"key_cache_evictions_total", 0},
           {"signing_keys", 1},
           {"workers", 2},
       }) {
    EXPECT_EQ(server_.Metric("siglane_" + series), value) << series;
  }
  EXPECT_GT(server_.Metric("siglane_nonce_pool_taken_total"), 0);
  EXPECT_GT(server_.Metric("siglane_cpu_seconds_total"), 0);
  EXPECT_GT(server_.Metric("siglane_resident_memory_bytes"), 1 << 20);
  EXPECT_TRUE(Eventually(
      [&] { return server_.Metric("siglane_in_flight_bytes") == 0; }));

  std::istringstream lines(server_.Get("/metrics").body);
  for (std::string line; std::getline(lines, line);) {
    EXPECT_THAT(line, testing::AnyOf(StartsWith("siglane_"), StartsWith("# ")));
  }
}

TEST_F(OperationTest, HttpAnswersProbesDespiteSilentConnections) {
  std::vector<int> silent(100);
  for (int& socket : silent) socket = ConnectSocket(server_.metrics_on());
  EXPECT_EQ(server_.Get("/healthz").status, 200);
  EXPECT_EQ(server_.Get("/readyz?verbose").status, 200);
  EXPECT_THAT(server_.Get("/metrics").head, HasSubstr("version=0.0.4"));
  EXPECT_EQ(server_.Get("/").status, 404);
  EXPECT_EQ(server_.Http("POST /metrics HTTP/1.1\r\n\r\n").status, 405);
  EXPECT_EQ(server_.Http("nonsense\r\n\r\n").status, 400);
  EXPECT_EQ(server_.Get("/healthz?" + std::string(9000, 'x')).status, 400);
  const HttpReply head = server_.Http("HEAD /healthz HTTP/1.0\r\n\r\n");
  EXPECT_EQ(head.status, 200);
  EXPECT_EQ(head.body, "");
  for (const int socket : silent) close(socket);
}

TEST_F(OperationTest, AnIdleClientDoesNotHoldUpShutdown) {
  client_.ListKeys();
  server_.process().Signal(SIGINT);
  EXPECT_EQ(server_.process().Wait(), 0);
  EXPECT_THAT(server_.log(), HasSubstr("stopped"));
  EXPECT_FALSE(std::filesystem::exists(server_.address().path));
  EXPECT_FALSE(std::filesystem::exists(server_.address().path + ".lock"));
}

// False if the call was over before the signal arrived.
bool TerminateDuringACall(size_t items) {
  RunningServer server({.flags = {"--backend", "portable", "--key-cache-mib",
                                  "0", "--workers", "1", "--cpus", "none"}});
  const SignatureClient client(server);
  RawCall watch(server.Connect(), "/grpc.health.v1.Health/Watch", "");
  HealthCheckResponse health;
  EXPECT_TRUE(health.ParseFromString(watch.Read().value()));
  EXPECT_EQ(health.status(), HealthCheckResponse::SERVING);

  auto verdicts = std::async(std::launch::async, [&] {
    return client.Verify(VerifyRequest(OpenSslKey(), items));
  });
  EXPECT_TRUE(Eventually(
      [&] { return server.Metric("siglane_key_cache_misses_total") > 0; }));
  server.process().Signal(SIGTERM);

  EXPECT_TRUE(health.ParseFromString(watch.Read().value()));
  EXPECT_EQ(health.status(), HealthCheckResponse::NOT_SERVING);
  EXPECT_EQ(watch.Finish().error_code(), grpc::UNAVAILABLE);
  int ready = 0;
  try {
    ready = server.Get("/readyz").status;
    EXPECT_EQ(ready, 503);
  } catch (const std::runtime_error&) {
    ready = 0;  // It has finished already.
  }
  EXPECT_EQ(verdicts.get(), std::vector<int>(items, v1::VERDICT_VALID));
  EXPECT_EQ(server.process().Wait(), 0);
  EXPECT_THAT(server.log(), Not(HasSubstr("cancelling")));
  return ready != 0 &&
         server.log().find("calls in flight: 1") != std::string::npos;
}

TEST(ShutdownTest, SigtermFinishesTheCallInFlight) {
  EXPECT_TRUE(Eventually([] {
    return TerminateDuringACall(4096) || testing::Test::HasFailure();
  }));
}

}  // namespace
}  // namespace siglane::test
