#pragma once

#include "absl/status/status.h"
#include "server/options.h"

namespace siglane::server {

// Runs the server until SIGTERM or SIGINT. An error means that it did not
// start. With `check` it only finds out whether it could, short of binding an
// address or creating a file.
absl::Status Serve(const Options& options);

}  // namespace siglane::server
