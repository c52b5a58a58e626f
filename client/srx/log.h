#pragma once

#include <atomic>
#include <string>

#include "client/plugin/complaint.h"

namespace siglane::srx {

// The interface uses syslog's numbers.
enum LogLevel : int { kLogError = 3, kLogWarning = 4, kLogInfo = 6 };

inline std::atomic<int> log_level = kLogWarning;

inline void Log(LogLevel level, const std::string& message) {
  if (level <= log_level) plugin::Complain("srx", message);
}

}  // namespace siglane::srx
