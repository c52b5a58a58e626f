// The server's log, on standard error.

#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/escape.h"

namespace siglane::server {

enum class LogFormat { kText, kJson };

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
void LogInfo(std::string_view message);
void LogWarning(std::string_view message);
void LogError(std::string_view message);
// Past the queue, and without allocating. `message` needs no escaping.
void LogLastError(const char* message);

// A JSON string, all in ASCII. Bytes that are not UTF-8 become U+FFFD.
std::string JsonQuoted(std::string_view text);

}  // namespace siglane::server
