// The server's log, on standard error.

#pragma once

#include <string>
#include <string_view>

namespace siglane::server {

enum class LogFormat { kText, kJson };

// Before any thread starts.
void SetLogFormat(LogFormat format);

// Control characters are escaped, so that a message is always one line.
void LogInfo(std::string_view message);
void LogWarning(std::string_view message);
void LogError(std::string_view message);

// A user's text for a message: in quotes, escaped, and cut short if long.
std::string Quoted(std::string_view text);

// A JSON string, all in ASCII. Bytes that are not UTF-8 become U+FFFD.
std::string JsonQuoted(std::string_view text);

}  // namespace siglane::server
