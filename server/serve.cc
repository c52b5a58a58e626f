#include "server/serve.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "crypto/secret/secret_memory.h"
#include "server/background/background_task.h"
#include "server/monitoring/log.h"
#include "server/process/process.h"
#include "server/process/resource_limits.h"
#include "server/process/service_manager.h"
#include "server/process/signals.h"
#include "server/server.h"

namespace siglane::server {
namespace {

using std::chrono::steady_clock;

// The package, the chart and the manual allow a stop 25 seconds or more.
constexpr auto kDrainTime = std::chrono::seconds(20);
constexpr auto kTeardownTime = std::chrono::seconds(2);
constexpr auto kAuditTime = std::chrono::seconds(8);
constexpr auto kStopTime = std::chrono::seconds(24);  // For all of those.
constexpr auto kLogTime = std::chrono::milliseconds(500);

// `asked` is when the signal came.
absl::Status Stop(std::unique_ptr<Server> server,
                  steady_clock::time_point asked) {
  server->StopServing();
  const steady_clock::time_point now = steady_clock::now();
  std::unique_ptr<AuditLog> audit = server->TakeAuditLog();
  if (!FinishBy(now + kTeardownTime, [doomed = server.release()] {
        doomed->RemoveSockets();
        delete doomed;
      })) {
    LogWarning("not waiting for a thread that is held up, as by a file");
  }
  if (!audit) return absl::OkStatus();
  return AuditLog::Close(std::move(audit),
                         std::min(now + kAuditTime, asked + kStopTime));
}

}  // namespace

absl::Status Serve(const Options& options) {
  TuneProcess();
  absl::Status status = ProtectProcess();
  if (status.ok()) status = CheckDescriptors(options);
  if (!status.ok()) return status;
  // A check is a command like any other, which a signal ends and a pager holds.
  if (!options.check) {
    Signals::Block();
    StartLogThread();
  }
  CaptureLibraryLogs();

  auto server = std::make_unique<Server>(options);
  status = server->Start();
  const bool serving = status.ok() && !options.check;
  if (serving) server->RunUntilAskedToStop();
  const steady_clock::time_point asked = steady_clock::now();
  if (serving) server->Drain(asked + kDrainTime);
  if (absl::IsCancelled(status)) status = absl::OkStatus();
  const bool out_of_cpu_time = server->out_of_cpu_time();

  status.Update(Stop(std::move(server), asked));
  if (out_of_cpu_time) {
    status.Update(absl::ResourceExhaustedError(
        "stopped at the limit on CPU time; see ulimit -t"));
  }
  if (status.ok()) {
    LogInfo(options.check ? "the configuration is valid" : "stopped");
  }
  return status;
}

void PrepareToExit(int exit_code) {
  const steady_clock::time_point deadline = steady_clock::now() + kLogTime;
  FlushNotifications(deadline);
  FlushLog(deadline);
  if (!AnyStepAbandoned()) return;
  SecretPages::WipeAllForExit();
  _exit(exit_code);
}

}  // namespace siglane::server
