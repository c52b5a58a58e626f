// The server's log, on standard error.

#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/escape.h"

namespace siglane::server {

enum class LogFormat { kText, kJson };
enum class LogLevel { kInfo, kWarning, kError };

// Before any thread starts.
void SetLogFormat(LogFormat format);

// From now on a reader that stalls holds no one up. Its lines are queued, and
// beyond a bound they are lost. Before any other thread starts.
void StartLogThread();
void FlushLog(std::chrono::steady_clock::time_point deadline);
uint64_t LostLogLines();

// From now on gRPC's and Protobuf's messages go to this log, in its format. Any
// peer can cause them, so their rate is limited.
void CaptureLibraryLogs();

// Control characters are escaped, so that a message is always one line.
void LogAt(LogLevel level, std::string_view message);
// These join their parts, as absl::StrCat does.
void LogInfo(const auto&... parts) {
  LogAt(LogLevel::kInfo, absl::StrCat(parts...));
}
void LogWarning(const auto&... parts) {
  LogAt(LogLevel::kWarning, absl::StrCat(parts...));
}
void LogError(const auto&... parts) {
  LogAt(LogLevel::kError, absl::StrCat(parts...));
}
// Past the queue, and without allocating. `message` needs no escaping.
void LogLastError(const char* message);

// A JSON string, all in ASCII. Bytes that are not UTF-8 become U+FFFD.
std::string JsonQuoted(std::string_view text);

}  // namespace siglane::server
