#pragma once

#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>
#include <mutex>
#include <string>

#include "base/escape.h"

namespace siglane::srx {

// The interface uses syslog's numbers.
enum LogLevel : int { kLogError = 3, kLogWarning = 4, kLogInfo = 6 };

inline std::atomic<int> log_level = kLogWarning;

// Writes a line to standard error, with control characters escaped. The same
// line comes once in ten seconds at most, as a fault that strikes one route
// strikes a whole table.
inline void Log(LogLevel level, const std::string& message) {
  if (level > log_level) return;
  static std::mutex mutex;
  static size_t last_hash;
  static std::chrono::steady_clock::time_point quiet_until;

  const size_t hash = std::hash<std::string>()(message);
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(mutex);
  if (hash == last_hash && now < quiet_until) return;
  last_hash = hash;
  quiet_until = now + std::chrono::seconds(10);
  std::fprintf(stderr, "siglane srx: %s\n", EscapeControls(message).c_str());
}

}  // namespace siglane::srx
