// The process as a whole: its settings, its metrics, and the limits that it
// runs under, which are ulimit's and a cgroup's on tasks.

#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "server/config/options.h"
#include "server/monitoring/metrics.h"

namespace siglane::server {

// Before any thread starts. From now on, running out of memory or threads ends
// the process with a line in the log and `exit_code`, and not by a signal.
void ExitWhenExhausted(int exit_code);

// Before any thread starts. It turns off core dumps and tracing by unprivileged
// processes, and raises the soft limit on open files.
absl::Status PrepareDaemon();

void ExportProcess(Metrics& metrics);

// These give RESOURCE_EXHAUSTED, with the limit to raise, where the server
// would otherwise crash or gRPC abort.

// Before anything is parsed. It also makes the size of other threads' stacks
// independent of `ulimit -s`.
absl::Status CheckStack();
// PrepareDaemon, and a check of the limit on open files.
absl::Status PrepareProcess(const Options& options);
// Just before gRPC starts, which hangs if it cannot have its threads.
absl::Status CheckThreads(size_t workers);

}  // namespace siglane::server
