// SignatureService through the stock generated stub.

#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "siglane/v1/signature.grpc.pb.h"
#include "tests/end_to_end/running_server.h"

namespace siglane::test {

class SignatureClient {
 public:
  explicit SignatureClient(const RunningServer& server)
      : stub_(v1::SignatureService::NewStub(server.Connect())) {}

  v1::SignatureService::Stub& stub() const { return *stub_; }

  grpc::Status Try(const v1::SignBatchRequest& request) const {
    v1::SignBatchResponse response;
    grpc::ClientContext context;
    return stub_->SignBatch(&context, request, &response);
  }
  grpc::Status Try(const v1::VerifyBatchRequest& request) const {
    v1::VerifyBatchResponse response;
    grpc::ClientContext context;
    return stub_->VerifyBatch(&context, request, &response);
  }

  // These fail the test if the call fails.
  v1::SignBatchResponse Sign(const v1::SignBatchRequest& request) const {
    return Call(&v1::SignatureService::Stub::SignBatch, request);
  }
  std::vector<int> Verify(const v1::VerifyBatchRequest& request) const {
    const auto response =
        Call(&v1::SignatureService::Stub::VerifyBatch, request);
    return {response.verdicts().begin(), response.verdicts().end()};
  }
  v1::ListKeysResponse ListKeys() const {
    return Call(&v1::SignatureService::Stub::ListKeys, v1::ListKeysRequest());
  }

 private:
  template <class Stub, class Request, class Response>
  Response Call(grpc::Status (Stub::*method)(grpc::ClientContext*,
                                             const Request&, Response*),
                const Request& request) const {
    grpc::ClientContext context;
    Response response;
    const grpc::Status status = (*stub_.*method)(&context, request, &response);
    EXPECT_TRUE(status.ok()) << status.error_message();
    return response;
  }

  std::unique_ptr<v1::SignatureService::Stub> stub_;
};

inline std::string NumberedDigest(size_t number) {
  return OpenSslHash("SHA256", std::to_string(number));
}

// For the key "a": NumberedDigest of 0, 1, and so on.
inline v1::SignBatchRequest SignRequest(size_t items) {
  v1::SignBatchRequest request;
  request.set_key_id("a");
  for (size_t i = 0; i < items; ++i) {
    request.add_items()->set_digest(NumberedDigest(i));
  }
  return request;
}

inline v1::VerifyItem& AddItem(v1::VerifyBatchRequest& request,
                               const std::string& digest,
                               const std::string& signature) {
  v1::VerifyItem& item = *request.add_items();
  item.set_digest(digest);
  item.set_signature(signature);
  return item;
}

// One valid item, repeated.
inline v1::VerifyBatchRequest VerifyRequest(const OpenSslKey& key,
                                            size_t items) {
  v1::VerifyBatchRequest request;
  request.add_public_keys(key.Spki());
  const std::string digest = NumberedDigest(0);
  const std::string signature = key.SignDigest(digest);
  for (size_t i = 0; i < items; ++i) AddItem(request, digest, signature);
  return request;
}

}  // namespace siglane::test
