// Settings and metrics of the process as a whole.

#pragma once

#include "absl/status/status.h"
#include "server/monitoring/metrics.h"

namespace siglane::server {

// Before any thread starts.
void TuneProcess();

// Turns off core dumps, and tracing by unprivileged processes.
absl::Status ProtectProcess();

void ExportProcess(Metrics& metrics);

}  // namespace siglane::server
