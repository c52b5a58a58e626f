#include "client/client.h"

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <algorithm>
#include <random>
#include <thread>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "client/connection.h"
#include "siglane/v1/bgpsec.grpc.pb.h"
#include "siglane/v1/signature.grpc.pb.h"

namespace siglane::client {
namespace {

using Signatures = v1::SignatureService::Stub;
using Paths = v1::BgpsecService::Stub;
using std::chrono::milliseconds;
using std::chrono::system_clock;

// Between half of `pause` and all of it, so that clients that were turned away
// together do not come back together.
milliseconds Jittered(milliseconds pause) {
  std::random_device random;
  return milliseconds(
      std::uniform_int_distribution(pause.count() / 2, pause.count())(random));
}

absl::Status WrongCount(int results, int items) {
  return absl::InternalError(absl::StrCat("the server gave ", results,
                                          " results for ", items, " items"));
}

}  // namespace

struct Client::Link {
  explicit Link(Connection opened)
      : connection(std::move(opened)),
        stubs(connection.channel, connection.channel) {}

  Connection connection;
  std::tuple<Signatures, Paths> stubs;
  std::atomic<bool> used = false;
  std::atomic<bool> broken = false;
};

// A broken channel is replaced: gRPC would fail calls on it until its next
// attempt to connect, though the server may be back already.
absl::StatusOr<std::shared_ptr<Client::Link>> Client::CurrentLink() {
  const std::lock_guard lock(mutex_);
  if (link_ == nullptr || link_->broken) {
    absl::StatusOr<Connection> connection =
        Connection::Open({.address = options_.address, .own_connection = true});
    if (!connection.ok()) return connection.status();
    link_ = std::make_shared<Link>(*std::move(connection));
  }
  return link_;
}

template <class Stub, class Request, class Response>
absl::StatusOr<Response> Client::Call(
    grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                 Response*),
    const Request& request) {
  const auto deadline = system_clock::now() + options_.timeout;
  absl::Status failure;
  for (milliseconds pause(10);;
       pause = std::min(2 * pause, milliseconds(1000))) {
    const absl::StatusOr<std::shared_ptr<Link>> current = CurrentLink();
    if (!current.ok()) return current.status();
    Link& link = **current;
    grpc::ClientContext context;
    context.set_deadline(deadline);
    Response response;
    const grpc::Status status =
        (std::get<Stub>(link.stubs).*method)(&context, request, &response);
    if (status.ok()) {
      link.used = true;
      answered_ = true;
      return response;
    }

    const auto code = static_cast<absl::StatusCode>(status.error_code());
    // A retry that runs out of time says less than the failure before it.
    if (code == absl::StatusCode::kDeadlineExceeded && !failure.ok())
      return failure;
    failure = absl::Status(code, link.connection.Explain(status));
    if (code != absl::StatusCode::kUnavailable) return failure;
    if (link.connection.channel->GetState(false) != GRPC_CHANNEL_READY) {
      link.broken = true;
      // The connection may have outlived a server that has been replaced.
      if (link.used) continue;
      if (!options_.wait_for_restart || !answered_) return failure;
    }
    if (system_clock::now() + pause >= deadline) return failure;
    std::this_thread::sleep_for(Jittered(pause));
  }
}

absl::StatusOr<v1::SignBatchResponse> Client::Sign(
    const v1::SignBatchRequest& request) {
  auto response = Call(&Signatures::SignBatch, request);
  if (response.ok() && response->results_size() != request.items_size()) {
    return WrongCount(response->results_size(), request.items_size());
  }
  return response;
}

absl::StatusOr<v1::VerifyBatchResponse> Client::Verify(
    const v1::VerifyBatchRequest& request) {
  auto response = Call(&Signatures::VerifyBatch, request);
  if (response.ok() && response->verdicts_size() != request.items_size()) {
    return WrongCount(response->verdicts_size(), request.items_size());
  }
  return response;
}

absl::StatusOr<v1::ListKeysResponse> Client::ListKeys() {
  return Call(&Signatures::ListKeys, v1::ListKeysRequest());
}

absl::StatusOr<v1::ValidatePathsResponse> Client::Validate(
    const v1::ValidatePathsRequest& request) {
  auto response = Call(&Paths::ValidatePaths, request);
  if (response.ok() && response->results_size() != request.routes_size()) {
    return WrongCount(response->results_size(), request.routes_size());
  }
  return response;
}

}  // namespace siglane::client
