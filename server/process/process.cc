#include "server/process/process.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <exception>
#include <latch>
#include <new>
#include <system_error>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/errors.h"
#include "server/monitoring/log.h"
#include "server/rpc/overload/connection_acceptor.h"
#include "server/rpc/overload/intake_guard.h"

namespace siglane::server {
namespace {

constexpr rlim_t kLeastMainStack = 512 << 10;
constexpr size_t kThreadStack = size_t{8} << 20;
// gRPC's, and those of ours that start with it.
constexpr size_t kOtherThreads = 16;

constexpr char kNoThreads[] =
    "too few threads can start; raise the limit on tasks (ulimit -u, TasksMax= "
    "in systemd, --pids-limit in a container) or on memory (ulimit -v and -d)";

std::atomic<int> exhausted_exit_code = 0;
std::terminate_handler usual_terminate = nullptr;
struct sigaction usual_on_abort;
struct sigaction usual_on_fault;

[[noreturn]] void ExitForWantOf(const char* cause) {
  alarm(2);  // The log's reader may have stalled.
  std::signal(SIGALRM, [](int) { _exit(exhausted_exit_code); });
  LogLastError(cause);
  _exit(exhausted_exit_code);
}

[[noreturn]] void ExitForWantOfMemory() {
  ExitForWantOf("out of memory; see ulimit -v and ulimit -d");
}

void OnTerminate() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::bad_alloc&) {
    ExitForWantOfMemory();
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::resource_unavailable_try_again) {
      ExitForWantOf(kNoThreads);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): reported below.
  }
  usual_terminate();
}

// When malloc fails, gRPC aborts or uses the null pointer. Any other crash
// stays one.
void OnCrash(int signal) {
  if (errno == ENOMEM) ExitForWantOfMemory();
  sigaction(signal, signal == SIGABRT ? &usual_on_abort : &usual_on_fault,
            nullptr);
  raise(signal);
}

double CpuSeconds() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return absl::ToDoubleSeconds(absl::DurationFromTimespec(time));
}

absl::Status CheckDescriptors(const Options& options) {
  // A Unix socket has a lock file too. The rest are for the event loops, the
  // files that are read, and a few connections.
  const size_t needed = 24 + 2 * options.listen.size() + options.rtr.size();
  const rlim_t limit = ConnectionAcceptor::RaiseDescriptorLimit();
  size_t free = 0;
  for (rlim_t number = 0; number < limit && free < needed; ++number) {
    if (fcntl(static_cast<int>(number), F_GETFD) < 0) ++free;
  }
  if (free == needed) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("open files are limited to ", limit,
                   ", and the server needs at least ", limit + needed - free,
                   "; raise that (ulimit -n, LimitNOFILE= in systemd)"));
}

}  // namespace

void ExitWhenExhausted(int exit_code) {
  exhausted_exit_code = exit_code;
  usual_terminate = std::set_terminate(OnTerminate);
  struct sigaction on_crash{};
  on_crash.sa_handler = OnCrash;
  sigaction(SIGABRT, &on_crash, &usual_on_abort);
  sigaction(SIGSEGV, &on_crash, &usual_on_fault);
#ifdef __GLIBC__
  // Each of malloc's arenas reserves 64 MiB, until no thread has room to start.
  rlimit space{};
  getrlimit(RLIMIT_AS, &space);
  if (space.rlim_cur != RLIM_INFINITY) {
    mallopt(M_ARENA_MAX, static_cast<int>(1 + (space.rlim_cur >> 30)));
  }
#endif
  // A file that reaches `ulimit -f` is like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
}

absl::Status CheckStack() {
  rlimit stack{};
  getrlimit(RLIMIT_STACK, &stack);
  if (stack.rlim_cur < kLeastMainStack) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the stack is limited to ", stack.rlim_cur >> 10,
                     " KiB, and the server needs ", kLeastMainStack >> 10,
                     "; raise it (ulimit -s, LimitSTACK= in systemd)"));
  }
  pthread_attr_t usual;
  pthread_attr_init(&usual);
  pthread_attr_setstacksize(&usual, kThreadStack);
  pthread_setattr_default_np(&usual);
  pthread_attr_destroy(&usual);
  return absl::OkStatus();
}

absl::Status PrepareDaemon() {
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
  // The limit alone would not stop a dump that is piped to a handler.
  const rlimit none{};
  if (setrlimit(RLIMIT_CORE, &none) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0) {
    return absl::InternalError("cannot turn off core dumps: " +
                               SystemMessage());
  }
  ConnectionAcceptor::RaiseDescriptorLimit();
  return absl::OkStatus();
}

absl::Status PrepareProcess(const Options& options) {
  const absl::Status status = PrepareDaemon();
  return status.ok() ? CheckDescriptors(options) : status;
}

// Several limits bear on this, some shared with other processes, so the only
// way to know is to try.
absl::Status CheckThreads(size_t workers) {
  const size_t needed = workers + kOtherThreads;
  std::latch tried(1);
  std::vector<std::jthread> threads;
  threads.reserve(needed);
  absl::Status status;
  try {
    while (threads.size() < needed) threads.emplace_back([&] { tried.wait(); });
  } catch (const std::system_error&) {
    status = absl::ResourceExhaustedError(absl::StrCat(
        kNoThreads, "; ", needed - threads.size(), " more are needed"));
  }
  tried.count_down();
  return status;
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
