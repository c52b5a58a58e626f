// `siglane gateway`: BGPsec in front of a routing daemon that lacks it.

#pragma once

#include <chrono>
#include <string>

#include "absl/status/status.h"
#include "client/call_options.h"

namespace siglane::gateway {

struct Options {
  std::string config;
  // Its timeout is how long a route waits for the server.
  client::CallOptions call = {.timeout = std::chrono::seconds(10)};
  std::string metrics_listen = "127.0.0.1:7445";
  bool check = false;
};

// Until SIGTERM or SIGINT.
absl::Status Run(const Options& options);

}  // namespace siglane::gateway
