// A channel of gRPC's own client. Load goes through this, and not through our
// library, so that each batch is exactly the one that was asked for.

#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/call_options.h"
#include "proto/address.h"

namespace grpc {
class Channel;
class Status;
}  // namespace grpc

namespace siglane::loadtest {

struct Connection {
  // `count` of them, or one for each address if that is 0; the addresses take
  // turns. Each connects on its first call, and again after a failure.
  // INVALID_ARGUMENT for a bad address or file; UNAVAILABLE or
  // PERMISSION_DENIED if the default socket's folder is missing or cannot be
  // trusted.
  static absl::StatusOr<std::vector<Connection>> Open(
      const client::CallOptions& options, size_t count);

  // One line for a person, with the server's text escaped.
  std::string Explain(const grpc::Status& status) const;

  Address address;
  std::shared_ptr<grpc::Channel> channel;
};

}  // namespace siglane::loadtest
