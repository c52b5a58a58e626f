#pragma once

#include "absl/status/status.h"
#include "server/config/options.h"

namespace siglane::server {

// Runs the server until SIGTERM or SIGINT. An error means that it did not
// start, ran out of CPU time, or lost lines of the audit log (DATA_LOSS). With
// `check` it only finds out whether it could start, short of binding an address
// or creating a file.
absl::Status Serve(const Options& options);

// After Serve, while its options live. Gives the log a moment to be read. If a
// thread still hangs on a file, it wipes all secrets and exits at once.
void PrepareToExit(int exit_code);

}  // namespace siglane::server
