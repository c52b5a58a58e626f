#include "cli/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"

namespace siglane::cli {
namespace {

bool ErrorsGoToTerminal() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace

Progress::Progress(std::string activity, std::string unit, uint64_t total)
    : activity_(std::move(activity)),
      unit_(std::move(unit)),
      total_(total),
      on_terminal_(ErrorsGoToTerminal()) {}

void Progress::Update(uint64_t done) {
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

void Progress::Clear() {
  if (std::exchange(shown_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace siglane::cli
