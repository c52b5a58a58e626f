// A whole load test: warm-up, timed calls, the yardsticks and the checks.

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <functional>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "crypto/curves/served.h"
#include "loadtest/driver/connection.h"
#include "loadtest/driver/driver.h"
#include "loadtest/driver/workload.h"

namespace siglane::loadtest {

// The CPU time of all the threads of a process on this machine.
class ProcessClock {
 public:
  // NOT_FOUND if there is no such process.
  static absl::StatusOr<ProcessClock> Of(pid_t pid);

  // Nothing once the process has gone.
  std::optional<double> Read() const;

  // Waits until no thread is running or waiting for a CPU. The clock cannot
  // tell that: it also stands still while a filler starves.
  bool AwaitRest(Seconds timeout) const;

  // Where each of a server's workers ran last.
  std::vector<int> WorkerCpus() const;

 private:
  pid_t pid_ = 0;
  clockid_t clock_ = {};
};

struct RunOptions {
  DriveOptions drive;
  // Sent first, in a closed loop. They are checked, and not timed.
  uint64_t warmup_calls = 0;

  // Told how far each stage has come. A `total` of 0 is unknown.
  std::function<void(const char* stage, const char* unit, uint64_t done,
                     uint64_t total)>
      on_progress;
  const char* timed_stage = "measuring";

  std::optional<ProcessClock> server_clock;
  // Reads that clock only with the server at rest, which leaves out the nonces
  // made before the calls and counts those made to replace them.
  bool from_rest_to_rest = false;
  bool time_openssl = false;
  const Curve* curve = &kDefaultCurve;  // For that.
};

// CPU seconds for one item on one core.
struct OpenSslCost {
  double sign;
  double verify;
};

struct Report {
  DriveResult timed;
  Checks checks;
  double client_cpu_seconds = 0;
  std::optional<double> server_cpu_seconds;
  bool server_rested = true;  // Whenever it was waited for.
  std::optional<OpenSslCost> openssl;
};

// UNAVAILABLE if the server cannot be reached or fails the warm-up;
// INVALID_ARGUMENT if the warm-up leaves nothing to time.
absl::StatusOr<Report> RunLoad(absl::Span<const Connection> connections,
                               Workload& workload, const RunOptions& options);

}  // namespace siglane::loadtest
