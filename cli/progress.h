// A progress line on standard error, shown only if that is a terminal.

#pragma once

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"

namespace siglane::cli {

// Whether what is written there may move the cursor.
inline bool IsCapableTerminal(int descriptor) {
  const char* terminal = std::getenv("TERM");
  return isatty(descriptor) == 1 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

// Shows, say, "signing: 40960 of 100000 items (40%), 81920/s", from a quarter
// of a second on, so that a quick command shows nothing. For one thread.
class Progress {
 public:
  // A `total` of 0 is unknown.
  Progress(std::string activity, std::string unit, uint64_t total = 0)
      : activity_(std::move(activity)), unit_(std::move(unit)), total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { Clear(); }

  // Costs a clock reading on a terminal, and redraws ten times a second.
  void Update(uint64_t done) {
    if (!on_terminal_) return;
    const Clock::time_point now = Clock::now();
    if (now < next_draw_) return;
    next_draw_ = now + std::chrono::milliseconds(100);

    const std::string amount =
        total_ == 0 ? absl::StrFormat("%d %s", done, unit_)
                    : absl::StrFormat("%d of %d %s (%d%%)", done, total_, unit_,
                                      std::min(done, total_) * 100 / total_);
    const std::chrono::duration<double> elapsed = now - start_;
    absl::FPrintF(stderr, "\r%s: %s, %.0f/s\x1b[K", activity_, amount,
                  static_cast<double>(done) / elapsed.count());
    shown_ = true;
  }

  // Erases the line until the next update. Call it before printing.
  void Clear() {
    if (std::exchange(shown_, false)) std::fputs("\r\x1b[K", stderr);
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::string activity_;
  std::string unit_;
  uint64_t total_;
  bool on_terminal_ = IsCapableTerminal(STDERR_FILENO);
  bool shown_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_draw_ = start_ + std::chrono::milliseconds(250);
};

}  // namespace siglane::cli
