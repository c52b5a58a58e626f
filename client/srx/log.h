#pragma once

#include <string>

namespace siglane::srx {

// The interface uses syslog's numbers.
enum LogLevel : int { kLogError = 3, kLogWarning = 4, kLogInfo = 6 };

int CurrentLogLevel();
// Returns the level before. A negative one changes nothing.
int SetLogLevel(int level);

// Writes a line to standard error, with control characters escaped. The same
// line comes once in ten seconds at most, as a fault that strikes one route
// strikes a whole table.
void Log(LogLevel level, const std::string& message);

}  // namespace siglane::srx
