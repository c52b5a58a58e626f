// For plugins whose interfaces have no place for the cause of a failure.

#pragma once

#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>
#include <string>

#include "base/escape.h"

namespace siglane::plugin {

// Writes a line to standard error, with control characters escaped. The same
// line comes about once in ten seconds at most, as a fault that strikes one
// call strikes thousands. It takes no lock of its own, which fork could leave
// held.
inline void Complain(const char* plugin, const std::string& message) {
  using Clock = std::chrono::steady_clock;
  static std::atomic<size_t> last_hash;
  static std::atomic<Clock::time_point> quiet_until;

  const size_t hash = std::hash<std::string>()(message);
  const Clock::time_point now = Clock::now();
  if (hash == last_hash && now < quiet_until.load()) return;
  quiet_until = now + std::chrono::seconds(10);
  last_hash = hash;
  std::fprintf(stderr, "siglane %s: %s\n", plugin,
               EscapeControls(message).c_str());
}

}  // namespace siglane::plugin
