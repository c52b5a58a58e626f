#include "loadtest/driver/run.h"

#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "loadtest/measure/openssl_peer.h"
#include "loadtest/measure/race.h"

namespace siglane::loadtest {
namespace {

// Times OpenSSL in short turns all through the load, since a shared machine's
// speed changes from second to second. That takes a tenth of one core. The
// turns are on the workers' own CPUs: on another, OpenSSL might share a core
// with a busy worker, and look a third slower than it is.
absl::Status SampleOpenSsl(Race& race,
                           const std::optional<ProcessClock>& server,
                           const std::stop_token& stop) {
  for (size_t turn = 0;; ++turn) {
    const auto cpus = server ? server->WorkerCpus() : std::vector<int>();
    if (!cpus.empty()) {
      cpu_set_t set = {};
      CPU_SET(cpus[turn % cpus.size()], &set);
      sched_setaffinity(0, sizeof(set), &set);
    }
    const double before = ClockSeconds(CLOCK_THREAD_CPUTIME_ID);
    RETURN_IF_ERROR(race.Round());
    if (stop.stop_requested()) return absl::OkStatus();
    const Seconds spent(ClockSeconds(CLOCK_THREAD_CPUTIME_ID) - before);
    std::this_thread::sleep_for(9 * spent);
  }
}

struct ThreadStatus {
  bool is_worker = false;
  bool runs = false;
  int cpu = 0;  // Where it ran last.
};

std::vector<ThreadStatus> ThreadsOf(pid_t pid) {
  std::vector<ThreadStatus> threads;
  std::error_code error;
  for (std::filesystem::directory_iterator task(
           absl::StrCat("/proc/", pid, "/task"), error);
       task != std::filesystem::directory_iterator(); task.increment(error)) {
    std::string stat;
    std::getline(std::ifstream(task->path() / "stat"), stat);
    // The name is in brackets, and may hold anything. The state follows it.
    const std::vector<std::string> fields = absl::StrSplit(
        stat.substr(stat.rfind(')') + 1), ' ', absl::SkipEmpty());
    constexpr size_t kCpuField = 36;
    ThreadStatus thread;
    if (fields.size() <= kCpuField ||
        !absl::SimpleAtoi(fields[kCpuField], &thread.cpu)) {
      continue;
    }
    thread.is_worker = absl::StrContains(stat, " (worker-");
    thread.runs = fields[0] == "R";
    threads.push_back(thread);
  }
  return threads;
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
  const auto busy = [&] {
    return std::ranges::any_of(ThreadsOf(pid_), &ThreadStatus::runs);
  };
  for (int quiet = 0; quiet < 3; quiet = busy() ? 0 : quiet + 1) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

std::vector<int> ProcessClock::WorkerCpus() const {
  std::vector<int> cpus;
  for (const ThreadStatus& thread : ThreadsOf(pid_)) {
    if (thread.is_worker) cpus.push_back(thread.cpu);
  }
  return cpus;
}

absl::StatusOr<Report> RunLoad(absl::Span<const Connection> connections,
                               Workload& workload, const RunOptions& options) {
  // Before the warm-up, as a pause after it would let the nonce pool refill.
  Race openssl;
  if (options.time_openssl) {
    openssl.Add("signing", OpenSslSigning(*options.curve));
    openssl.Add("verifying", OpenSslVerifying(*options.curve));
    RETURN_IF_ERROR(openssl.Start());
  }
  const auto run_stage = [&](const char* stage, DriveOptions drive) {
    drive.on_progress = [&](uint64_t calls) {
      options.on_progress(stage, "calls", calls, drive.calls.value_or(0));
    };
    return Drive(connections, workload, drive);
  };
  const DriveOptions gently = {
      .concurrency =
          std::min(options.drive.concurrency, 4 * connections.size()),
      .calls = options.warmup_calls,
      .timeout = options.drive.timeout};
  ASSIGN_OR_RETURN(const DriveResult warm, run_stage("warming up", gently));
  if (!warm.failures.empty()) return absl::UnavailableError(warm.first_failure);

  bool rested = true;
  const auto server_cpu = [&] {
    if (options.server_clock && options.from_rest_to_rest) {
      rested &= options.server_clock->AwaitRest(options.drive.timeout);
    }
    return options.server_clock ? options.server_clock->Read() : std::nullopt;
  };
  const std::optional<double> server_before = server_cpu();
  const double client_before = ClockSeconds(CLOCK_PROCESS_CPUTIME_ID);
  absl::Status sampled;
  double sampler_seconds = 0;
  std::jthread sampler;
  if (options.time_openssl) {
    sampler = std::jthread([&](const std::stop_token& stop) {
      sampled = SampleOpenSsl(openssl, options.server_clock, stop);
      sampler_seconds = ClockSeconds(CLOCK_THREAD_CPUTIME_ID);
    });
  }
  ASSIGN_OR_RETURN(DriveResult timed,
                   run_stage(options.timed_stage, options.drive));
  const std::optional<double> server_after = server_cpu();
  sampler = {};
  RETURN_IF_ERROR(sampled);
  const double client_after =
      ClockSeconds(CLOCK_PROCESS_CPUTIME_ID) - sampler_seconds;
  if (timed.elapsed == Seconds::zero()) {
    return Invalid(
        "no call was left to time; shorten the warm-up, or use more keys");
  }

  Report report = {.timed = std::move(timed),
                   .client_cpu_seconds = client_after - client_before,
                   .server_rested = rested};
  if (server_before && server_after) {
    report.server_cpu_seconds = *server_after - *server_before;
  }
  if (options.time_openssl) {
    report.openssl = {openssl.entries()[0].SecondsPerItem(),
                      openssl.entries()[1].SecondsPerItem()};
  }
  report.checks = workload.Finish();
  return report;
}

}  // namespace siglane::loadtest
