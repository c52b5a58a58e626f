#include "client/bgpsec_client.h"

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <thread>

#include "absl/strings/str_cat.h"
#include "siglane/v1/bgpsec.grpc.pb.h"

namespace siglane::client {

absl::StatusOr<v1::ValidatePathsResponse> BgpsecClient::Validate(
    const v1::ValidatePathsRequest& request) {
  using Clock = std::chrono::system_clock;
  constexpr std::chrono::milliseconds kPause(200);

  if (!connection_) {
    auto opened = Connection::Open({.address = options_.address});
    if (!opened.ok()) return opened.status();
    connection_ = *std::move(opened);
  }
  v1::BgpsecService::Stub stub(connection_->channel);
  const Clock::time_point deadline = Clock::now() + options_.timeout;
  for (;; std::this_thread::sleep_for(kPause)) {
    grpc::ClientContext context;
    context.set_deadline(deadline);
    v1::ValidatePathsResponse response;
    const grpc::Status status =
        stub.ValidatePaths(&context, request, &response);
    if (status.ok()) {
      answered_ = true;
      if (response.results_size() == request.routes_size()) return response;
      return absl::InternalError(
          absl::StrCat("the server gave ", response.results_size(),
                       " results for ", request.routes_size(), " routes"));
    }
    const bool may_recover =
        status.error_code() == grpc::StatusCode::UNAVAILABLE &&
        ((answered_ && options_.wait_for_restart) ||
         connection_->channel->GetState(false) == GRPC_CHANNEL_READY);
    // The last try needs time of its own, or a timeout would hide the cause.
    if (!may_recover || Clock::now() + 2 * kPause >= deadline) {
      return absl::Status(static_cast<absl::StatusCode>(status.error_code()),
                          connection_->Explain(status));
    }
  }
}

}  // namespace siglane::client
