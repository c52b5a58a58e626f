// Reading a page from a server's metrics address, for `siglane status`. It lies
// beside http_server.h so that Asio and Beast are compiled once.

#pragma once

#include <chrono>
#include <string>

#include "absl/status/statusor.h"
#include "proto/address.h"

namespace siglane::server {

struct HttpPage {
  unsigned status = 0;
  std::string body;  // At most 4 MiB.
};

// Uses no proxy and follows no redirect. `timeout` covers all but looking up a
// host name. Every error is UNAVAILABLE, and gives only the cause.
absl::StatusOr<HttpPage> HttpGet(const Address& address,
                                 const std::string& path,
                                 std::chrono::milliseconds timeout);

}  // namespace siglane::server
