#include "loadtest/run.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "loadtest/openssl_peer.h"
#include "loadtest/race.h"

namespace siglane::loadtest {
namespace {

// OpenSSL is timed on both sides of the load, and not during it, where it would
// compete with the server. This is a quarter of a second.
absl::Status TimeOpenSsl(Race& race) {
  absl::Status status;
  if (race.entries().empty()) {
    race.Add("signing", OpenSslSigning());
    race.Add("verifying", OpenSslVerifying());
    status = race.Start();
  }
  for (int round = 0; round < 32 && status.ok(); ++round) status = race.Round();
  return status;
}

absl::Status WarmUp(absl::Span<const client::Connection> connections,
                    Workload& workload, const RunOptions& options) {
  const absl::StatusOr<DriveResult> result =
      Drive(connections, workload,
            {.concurrency = std::min<size_t>(options.drive.concurrency,
                                             4 * connections.size()),
             .calls = options.warmup_calls,
             .timeout = options.drive.timeout,
             .on_progress = options.on_warmup_progress});
  if (!result.ok()) return result.status();
  return result->failures.empty()
             ? absl::OkStatus()
             : absl::UnavailableError(result->first_failure);
}

bool AnyThreadRuns(pid_t pid) {
  std::error_code error;
  for (std::filesystem::directory_iterator task(
           absl::StrCat("/proc/", pid, "/task"), error);
       task != std::filesystem::directory_iterator(); task.increment(error)) {
    std::ifstream stat(task->path() / "stat");
    std::string line;
    std::getline(stat, line);
    // The state follows the thread's name, which may hold any character.
    const size_t name_end = line.rfind(')');
    if (name_end != line.npos && line.compare(name_end, 3, ") R") == 0) {
      return true;
    }
  }
  return false;
}

}  // namespace

absl::StatusOr<ProcessClock> ProcessClock::Of(pid_t pid) {
  ProcessClock clock;
  clock.pid_ = pid;
  if (clock_getcpuclockid(pid, &clock.clock_) != 0) {
    return absl::NotFoundError(absl::StrCat("there is no process ", pid));
  }
  return clock;
}

std::optional<double> ProcessClock::Read() const {
  const double seconds = ClockSeconds(clock_);
  return seconds > 0 ? std::optional(seconds) : std::nullopt;
}

bool ProcessClock::AwaitRest(Seconds timeout) const {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  // One look could miss work that is passing from one thread to another.
  for (int quiet = 0; quiet < 3; quiet = AnyThreadRuns(pid_) ? 0 : quiet + 1) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

absl::StatusOr<Report> RunLoad(absl::Span<const client::Connection> connections,
                               Workload& workload, const RunOptions& options) {
  // Before the warm-up, as a pause after it would let the nonce pool refill.
  Race openssl;
  absl::Status status;
  if (options.time_openssl) status = TimeOpenSsl(openssl);
  if (status.ok()) status = WarmUp(connections, workload, options);
  if (!status.ok()) return status;

  bool rested = true;
  const auto server_cpu = [&] {
    if (options.server_clock && options.from_rest_to_rest) {
      rested &= options.server_clock->AwaitRest(options.drive.timeout);
    }
    return options.server_clock ? options.server_clock->Read() : std::nullopt;
  };
  const std::optional<double> server_before = server_cpu();
  const double client_before = ClockSeconds(CLOCK_PROCESS_CPUTIME_ID);
  absl::StatusOr<DriveResult> timed =
      Drive(connections, workload, options.drive);
  const double client_after = ClockSeconds(CLOCK_PROCESS_CPUTIME_ID);
  const std::optional<double> server_after = server_cpu();
  if (!timed.ok()) return timed.status();
  if (timed->elapsed == Seconds::zero()) {
    return absl::InvalidArgumentError(
        "no call was left to time; shorten the warm-up, or use more keys");
  }

  Report report = {.timed = *std::move(timed),
                   .client_cpu_seconds = client_after - client_before,
                   .server_rested = rested};
  if (server_before && server_after) {
    report.server_cpu_seconds = *server_after - *server_before;
  }
  if (options.time_openssl) {
    status = TimeOpenSsl(openssl);
    if (!status.ok()) return status;
    report.openssl = {openssl.entries()[0].SecondsPerItem(),
                      openssl.entries()[1].SecondsPerItem()};
  }
  report.checks = workload.Finish();
  return report;
}

}  // namespace siglane::loadtest
