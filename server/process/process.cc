#include "server/process/process.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/errors.h"
#include "server/monitoring/log.h"
#include "server/rpc/overload/intake_guard.h"

namespace siglane::server {
namespace {

double CpuSeconds() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return absl::ToDoubleSeconds(absl::DurationFromTimespec(time));
}

}  // namespace

void TuneProcess() {
  // Else a file or a socket would get the number of a closed stream, and then
  // its output. Writing to these still fails.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  // A log reader that goes away must not take the server with it.
  std::signal(SIGPIPE, SIG_IGN);
  // Debian builds Abseil with this on, and then every lock that gRPC takes also
  // updates a graph under one lock for the whole process.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
#ifdef __GLIBC__
  // By default each batch's buffers go back to the kernel, and the next batch
  // faults them in again. The largest batch of digests is under 4 MiB.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
#endif
}

absl::Status ProtectProcess() {
  // The limit alone would not stop a dump that is piped to a handler.
  const rlimit none{};
  if (setrlimit(RLIMIT_CORE, &none) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0) {
    return absl::InternalError("cannot turn off core dumps: " +
                               SystemMessage());
  }
  return absl::OkStatus();
}

void ExportProcess(Metrics& metrics) {
  metrics.AddGauge("siglane_build_info", "The version that is running.",
                   [] { return 1; }, {{"version", SIGLANE_VERSION}});
  metrics.AddCounter("siglane_cpu_seconds_total",
                     "User and system time of all threads.", CpuSeconds);
  metrics.AddGauge("siglane_resident_memory_bytes", "Resident memory.",
                   [] { return HeapGauge().Resident(); });
  metrics.AddCounter("siglane_log_lines_lost_total",
                     "Lines of the log that could not be written.",
                     LostLogLines);
}

}  // namespace siglane::server
