#include "server/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace siglane::server {
namespace {

class Log {
 public:
  // Never destroyed, since gRPC's threads may log during exit.
  static Log& Instance() {
    static auto* const kLog = new Log;
    return *kLog;
  }

  void SetFormat(LogFormat format) {
    format_ = format;
    logger_.set_pattern(
        format == LogFormat::kJson
            ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})"
            : "%Y-%m-%dT%H:%M:%S.%eZ %l: %v",
        spdlog::pattern_time_type::utc);
  }

  void Write(spdlog::level::level_enum level, std::string_view message) {
    const std::string text =
        format_ == LogFormat::kJson ? JsonQuoted(message) : OneLine(message);
    logger_.log(level, spdlog::string_view_t(text));
  }

 private:
  Log() { SetFormat(LogFormat::kText); }

  static std::string OneLine(std::string_view message) {
    std::string line;
    for (const char c : message) {
      if (absl::ascii_iscntrl(c)) {
        line += absl::CHexEscape({&c, 1});
      } else {
        line += c;
      }
    }
    return line;
  }

  spdlog::logger logger_{"siglane",
                         std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  LogFormat format_ = LogFormat::kText;
};

}  // namespace

void SetLogFormat(LogFormat format) { Log::Instance().SetFormat(format); }

void LogInfo(std::string_view message) {
  Log::Instance().Write(spdlog::level::info, message);
}
void LogWarning(std::string_view message) {
  Log::Instance().Write(spdlog::level::warn, message);
}
void LogError(std::string_view message) {
  Log::Instance().Write(spdlog::level::err, message);
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 256;
  return absl::StrCat("\"",
                      absl::CHexEscape(std::string(text.substr(0, kLongest))),
                      text.size() > kLongest ? "\"..." : "\"");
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
