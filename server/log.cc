#include "server/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace siglane::server {
namespace {

void Log(spdlog::level::level_enum level, std::string_view message) {
  static spdlog::logger logger = [] {
    spdlog::logger made("siglane",
                        std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v",
                     spdlog::pattern_time_type::utc);
    return made;
  }();
  std::string line;
  for (const char c : message) {
    if (absl::ascii_iscntrl(c)) {
      line += absl::CHexEscape({&c, 1});
    } else {
      line += c;
    }
  }
  logger.log(level, spdlog::string_view_t(line));
}

}  // namespace

void LogInfo(std::string_view message) { Log(spdlog::level::info, message); }
void LogWarning(std::string_view message) { Log(spdlog::level::warn, message); }
void LogError(std::string_view message) { Log(spdlog::level::err, message); }

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 256;
  return absl::StrCat("\"",
                      absl::CHexEscape(std::string(text.substr(0, kLongest))),
                      text.size() > kLongest ? "\"..." : "\"");
}

}  // namespace siglane::server
