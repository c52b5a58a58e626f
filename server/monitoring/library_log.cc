#include <string>

#include "server/monitoring/limited_log.h"
#include "server/monitoring/log.h"

#ifdef SIGLANE_GRPC_LOGS_THROUGH_ABSEIL
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_entry.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#else
#include <google/protobuf/stubs/common.h>
#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#endif

namespace siglane::server {
namespace {

// What gRPC calls an error is mostly a peer's fault, such as a bad handshake.
void Forward(bool serious, const std::string& message) {
  static auto* const kLimited = new LimitedLog;
  // Whoever asked gRPC for its traces wants them all.
  if (!serious) return LogInfo("gRPC: " + message);
  kLimited->Warn("gRPC: " + message);
}

}  // namespace

#ifdef SIGLANE_GRPC_LOGS_THROUGH_ABSEIL

void CaptureLibraryLogs() {
  class Sink final : public absl::LogSink {
    void Send(const absl::LogEntry& entry) override {
      Forward(entry.log_severity() >= absl::LogSeverity::kWarning,
              std::string(entry.text_message()));
    }
  };
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new Sink);
}

#else

void CaptureLibraryLogs() {
  gpr_set_log_function([](gpr_log_func_args* entry) {
    Forward(entry->severity == GPR_LOG_SEVERITY_ERROR, entry->message);
  });
#if GOOGLE_PROTOBUF_VERSION < 4022000
  google::protobuf::SetLogHandler([](google::protobuf::LogLevel level,
                                     const char*, int,
                                     const std::string& message) {
    Forward(level != google::protobuf::LOGLEVEL_INFO, message);
  });
#endif
}

#endif

}  // namespace siglane::server
