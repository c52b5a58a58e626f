// Blocking calls to BgpsecService, with a deadline and retries.

#pragma once

#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "client/connection.h"
#include "client/signature_client.h"
#include "siglane/v1/bgpsec.pb.h"

namespace siglane::client {

// For one thread. An error has gRPC's code and a message for a person; a
// response has exactly one result for each route.
class BgpsecClient {
 public:
  explicit BgpsecClient(CallOptions options) : options_(std::move(options)) {}

  // A server that is waiting for its router keys is tried again, as an
  // overloaded one is.
  absl::StatusOr<v1::ValidatePathsResponse> Validate(
      const v1::ValidatePathsRequest& request);

 private:
  const CallOptions options_;
  std::optional<Connection> connection_;
  bool answered_ = false;
};

}  // namespace siglane::client
