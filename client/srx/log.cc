#include "client/srx/log.h"

#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>
#include <mutex>

#include "base/escape.h"

namespace siglane::srx {
namespace {

std::atomic<int> current_level = kLogWarning;

}  // namespace

int CurrentLogLevel() { return current_level; }

int SetLogLevel(int level) {
  return level < 0 ? current_level.load() : current_level.exchange(level);
}

void Log(LogLevel level, const std::string& message) {
  if (level > current_level) return;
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
