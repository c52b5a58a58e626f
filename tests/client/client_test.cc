// The client against a scripted server, for what the real one will not do.

#include "client/client.h"

#include <gmock/gmock.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <gtest/gtest.h>

#include <atomic>
#include <future>

#include "siglane/v1/signature.grpc.pb.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace siglane::client {
namespace {

using std::chrono::milliseconds;
using testing::HasSubstr;

// Fails `failures` calls with `code`, and then answers with no results.
struct ScriptedService : v1::SignatureService::Service {
  grpc::Status VerifyBatch(grpc::ServerContext* context,
                           const v1::VerifyBatchRequest*,
                           v1::VerifyBatchResponse*) override {
    if (hangs) test::Eventually([context] { return context->IsCancelled(); });
    return ++calls > failures ? grpc::Status()
                              : grpc::Status(code, "busy\nnow");
  }

  std::atomic<bool> hangs = false;
  std::atomic<int> failures = 0;
  std::atomic<grpc::StatusCode> code = grpc::UNAVAILABLE;
  std::atomic<int> calls = 0;
};

class SignatureClientTest : public testing::Test {
 protected:
  SignatureClientTest() { Start(); }

  void Start() {
    server_ = grpc::ServerBuilder()
                  .AddListeningPort(address_, grpc::InsecureServerCredentials())
                  .RegisterService(&service_)
                  .BuildAndStart();
  }
  void Stop() {
    server_->Shutdown(std::chrono::system_clock::now());
    server_.reset();
  }

  const test::TempFolder folder_;
  const std::string address_ = "unix:" + (folder_ / "siglane.sock").string();
  ScriptedService service_;
  std::unique_ptr<grpc::Server> server_;
  Client client_{{.address = address_}};
};

TEST_F(SignatureClientTest, RetriesAnOverloadedServer) {
  service_.failures = 3;
  EXPECT_TRUE(client_.Verify({}).ok());
  EXPECT_EQ(service_.calls, 4);
}

TEST_F(SignatureClientTest, RetriesNothingElseAndEscapesTheServersText) {
  service_.failures = 1;
  service_.code = grpc::PERMISSION_DENIED;
  const absl::Status status = client_.Verify({}).status();
  EXPECT_TRUE(absl::IsPermissionDenied(status));
  EXPECT_THAT(status.ToString(), HasSubstr("busy\\nnow"));
}

TEST_F(SignatureClientTest, GivesUpAtTheDeadline) {
  Client client({.address = address_, .timeout = milliseconds(200)});
  service_.failures = 1'000'000;
  EXPECT_FALSE(client.Verify({}).ok());
  EXPECT_LT(service_.calls, 10);
  service_.hangs = true;
  EXPECT_THAT(client.Verify({}).status().ToString(),
              HasSubstr("not answer in time"));
}

TEST_F(SignatureClientTest, RefusesAResponseOfTheWrongLength) {
  v1::VerifyBatchRequest request;
  request.add_items();
  EXPECT_THAT(client_.Verify(request).status().ToString(),
              HasSubstr("0 results for 1 items"));
}

TEST_F(SignatureClientTest, WaitsForARestartOnlyIfAsked) {
  Client patient({.address = address_, .wait_for_restart = true});
  ASSERT_TRUE(patient.Verify({}).ok());
  ASSERT_TRUE(client_.Verify({}).ok());
  Stop();
  auto waiting =
      std::async(std::launch::async, [&] { return patient.Verify({}).ok(); });
  EXPECT_THAT(client_.Verify({}).status().ToString(),
              HasSubstr("no server answers"));
  EXPECT_EQ(waiting.wait_for(milliseconds(50)), std::future_status::timeout);
  Start();
  EXPECT_TRUE(client_.Verify({}).ok());
  EXPECT_TRUE(waiting.get());
}

}  // namespace
}  // namespace siglane::client
