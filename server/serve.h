#pragma once

#include "absl/status/status.h"
#include "server/options.h"

namespace siglane::server {

// Runs the server until SIGTERM or SIGINT. An error means that it did not
// start.
absl::Status Serve(const Options& options);

}  // namespace siglane::server
