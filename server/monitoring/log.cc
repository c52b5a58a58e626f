#include "server/monitoring/log.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <ctime>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/escape.h"
#include "server/background/send_queue.h"

namespace siglane::server {
namespace {

LogFormat log_format = LogFormat::kText;
SendQueue* log_queue = nullptr;

// What comes before the message.
std::array<char, 80> LineStart(const char* level) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  std::tm parts{};
  char time[24];
  strftime(time, sizeof(time), "%FT%T", gmtime_r(&now.tv_sec, &parts));
  std::array<char, 80> start{};
  snprintf(start.data(), start.size(),
           log_format == LogFormat::kJson
               ? R"({"time":"%s.%03dZ","level":"%s","message":)"
               : "%s.%03dZ %s: ",
           time, static_cast<int>(now.tv_nsec / 1'000'000), level);
  return start;
}

std::string LogLine(const char* level, std::string_view message) {
  return absl::StrCat(LineStart(level).data(),
                      log_format == LogFormat::kJson ? JsonQuoted(message) + "}"
                                                     : EscapeControls(message),
                      "\n");
}

// Gives the number of bytes that went out.
size_t WriteToStandardError(std::string_view text) {
  size_t written = 0;
  while (written < text.size()) {
    const ssize_t size =
        write(STDERR_FILENO, text.data() + written, text.size() - written);
    if (size >= 0) {
      written += size;
    } else if (errno == EAGAIN) {
      pollfd room{.fd = STDERR_FILENO, .events = POLLOUT};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      break;
    }
  }
  return written;
}

// On the queue's thread.
class LogSender {
 public:
  bool operator()(const std::string& line) {
    if (const uint64_t lost = LostLogLines(); lost > reported_) {
      const std::string notice =
          absl::StrCat("lines of this log that were lost: ", lost - reported_);
      if (Send(LogLine("warning", notice))) reported_ = lost;
    }
    return Send(line);
  }

 private:
  bool Send(const std::string& line) {
    if (mid_line_ && WriteToStandardError("\n") == 0) return false;
    const size_t written = WriteToStandardError(line);
    mid_line_ = written > 0 && written < line.size();
    return written == line.size();
  }

  uint64_t reported_ = 0;
  bool mid_line_ = false;  // A full disk has cut a line.
};

}  // namespace

void SetLogFormat(LogFormat format) { log_format = format; }

void StartLogThread() { log_queue = SendQueue::Start("log", LogSender()); }

void FlushLog(std::chrono::steady_clock::time_point deadline) {
  if (log_queue != nullptr) log_queue->AwaitEmpty(deadline);
}

uint64_t LostLogLines() { return log_queue == nullptr ? 0 : log_queue->lost(); }

void LogAt(LogLevel level, std::string_view message) {
  constexpr const char* kNames[] = {"info", "warning", "error"};
  std::string line = LogLine(kNames[static_cast<int>(level)], message);
  if (log_queue != nullptr) return log_queue->Add(std::move(line));
  WriteToStandardError(line);
}

void LogLastError(const char* message) {
  char line[256];
  snprintf(line, sizeof(line),
           log_format == LogFormat::kJson ? "%s\"%s\"}\n" : "%s%s\n",
           LineStart("error").data(), message);
  WriteToStandardError(line);
}

std::string JsonQuoted(std::string_view text) {
  // The audit log quotes several names for each call, nearly always plain ones.
  const bool plain = std::ranges::all_of(text, [](char c) {
    return absl::ascii_isprint(c) && c != '"' && c != '\\';
  });
  if (plain) return std::string(1, '"').append(text).append(1, '"');
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true,
                                   nlohmann::json::error_handler_t::replace);
}

}  // namespace siglane::server
