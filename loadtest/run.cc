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

// Times OpenSSL in short turns all through the load, since a shared machine's
// speed changes from second to second. That takes a tenth of one core.
class OpenSslSampler {
 public:
  absl::Status Prepare() {
    race_.Add("signing", OpenSslSigning());
    race_.Add("verifying", OpenSslVerifying());
    return race_.Start();
  }

  void Start() {
    thread_ = std::jthread([this](const std::stop_token& stop) {
      while (status_.ok()) {
        const double before = ClockSeconds(CLOCK_THREAD_CPUTIME_ID);
        status_ = race_.Round();
        cpu_seconds_ = ClockSeconds(CLOCK_THREAD_CPUTIME_ID);
        if (stop.stop_requested()) return;
        std::this_thread::sleep_for(9 * Seconds(cpu_seconds_ - before));
      }
    });
  }

  absl::Status Stop() {
    thread_ = {};
    return status_;
  }

  // These two are for after Stop.
  double cpu_seconds() const { return cpu_seconds_; }
  const Race& race() const { return race_; }

 private:
  Race race_;
  absl::Status status_;
  double cpu_seconds_ = 0;
  std::jthread thread_;
};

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
  OpenSslSampler openssl;
  absl::Status status;
  if (options.time_openssl) status = openssl.Prepare();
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
  if (options.time_openssl) openssl.Start();
  absl::StatusOr<DriveResult> timed =
      Drive(connections, workload, options.drive);
  const std::optional<double> server_after = server_cpu();
  if (status = openssl.Stop(); !status.ok()) return status;
  const double client_after =
      ClockSeconds(CLOCK_PROCESS_CPUTIME_ID) - openssl.cpu_seconds();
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
    report.openssl = {openssl.race().entries()[0].SecondsPerItem(),
                      openssl.race().entries()[1].SecondsPerItem()};
  }
  report.checks = workload.Finish();
  return report;
}

}  // namespace siglane::loadtest
