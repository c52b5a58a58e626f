// Blocking calls to a server, with a deadline and retries.

#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "siglane/v1/bgpsec.pb.h"
#include "siglane/v1/signature.pb.h"

namespace grpc {
class ClientContext;
class Status;
}  // namespace grpc

namespace siglane::client {

struct CallOptions {
  std::string address;  // As in ConnectOptions.
  // For each call, with all its retries.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
  // An overloaded server is always tried again. With this, so is one that has
  // answered before and is now gone.
  bool wait_for_restart = false;
};

// For any number of threads. gRPC is not started before the first call, so the
// process may fork until then. An error has gRPC's code and a message for a
// person; a response has exactly one result for each item.
class Client {
 public:
  explicit Client(CallOptions options) : options_(std::move(options)) {}

  absl::StatusOr<v1::SignBatchResponse> Sign(
      const v1::SignBatchRequest& request);
  absl::StatusOr<v1::VerifyBatchResponse> Verify(
      const v1::VerifyBatchRequest& request);
  absl::StatusOr<v1::ListKeysResponse> ListKeys();
  // A server that is waiting for its router keys is tried again, as an
  // overloaded one is.
  absl::StatusOr<v1::ValidatePathsResponse> Validate(
      const v1::ValidatePathsRequest& request);

 private:
  struct Link;

  absl::StatusOr<std::shared_ptr<Link>> CurrentLink();
  template <class Stub, class Request, class Response>
  absl::StatusOr<Response> Call(
      grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                   Response*),
      const Request& request);

  const CallOptions options_;
  std::mutex mutex_;
  std::shared_ptr<Link> link_;
  std::atomic<bool> answered_ = false;
};

}  // namespace siglane::client
