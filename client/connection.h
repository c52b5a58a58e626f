// Finding a server, and saying why a call to it failed.

#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "proto/address.h"

namespace grpc {
class Channel;
class Status;
}  // namespace grpc

namespace siglane::client {

// The help text of every command's --server flag.
inline constexpr char kServerFlagHelp[] =
    "The server, as host:port or unix:PATH (default: $SIGLANE_SERVER, else "
    "your own socket)";

struct ConnectOptions {
  // If empty, $SIGLANE_SERVER; failing that, this user's default socket.
  std::string address;
  // Otherwise a process's channels to one address share a connection, and with
  // it the server's limit on concurrent calls.
  bool own_connection = false;
};

struct Connection {
  // Connects on the first call, and again after a failure. INVALID_ARGUMENT
  // for a bad address; UNAVAILABLE or PERMISSION_DENIED if the default socket's
  // folder is missing or cannot be trusted.
  static absl::StatusOr<Connection> Open(const ConnectOptions& options);

  // One line for a person, with the server's text escaped.
  std::string Explain(const grpc::Status& status) const;

  Address address;
  std::shared_ptr<grpc::Channel> channel;
};

}  // namespace siglane::client
