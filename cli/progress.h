// A progress line on standard error, shown only if that is a terminal.

#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace siglane::cli {

// Shows, say, "signing: 40960 of 100000 items (40%), 81920/s", from a quarter
// of a second on, so that a quick command shows nothing. For one thread.
class Progress {
 public:
  // A `total` of 0 is unknown.
  Progress(std::string activity, std::string unit, uint64_t total = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { Clear(); }

  // Costs a clock reading on a terminal, and redraws ten times a second.
  void Update(uint64_t done);
  // Erases the line until the next update. Call it before printing.
  void Clear();

 private:
  using Clock = std::chrono::steady_clock;

  std::string activity_;
  std::string unit_;
  uint64_t total_;
  bool on_terminal_;
  bool shown_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_draw_ = start_ + std::chrono::milliseconds(250);
};

}  // namespace siglane::cli
