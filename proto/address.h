// Where a server listens and its clients look for it.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace siglane {

// `host:port`, `[ipv6]:port` or `unix:PATH`.
struct Address {
  static absl::StatusOr<Address> Parse(std::string_view text);

  bool is_unix() const { return !path.empty(); }
  // In the form that Parse reads.
  std::string ToString() const;
  // In the form that gRPC reads, which is a URI for a Unix socket.
  std::string GrpcTarget() const;

  std::string path;
  std::string host;  // Without brackets.
  uint16_t port = 0;
};

// This user's socket: siglane.sock in $XDG_RUNTIME_DIR, else in
// /tmp/siglane-UID.
Address DefaultAddress();

// Fails unless the folder of the default socket is this user's and closed to
// others. Anyone can create a folder in /tmp, and whoever owns it could answer
// in the server's place.
absl::Status CheckDefaultFolder();

}  // namespace siglane
