// What `siglane status --watch` draws in a terminal.

#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>

#include "cli/status/window.h"

namespace siglane::cli::status {

class Screen {
 public:
  Screen();

  // One column of the plots, which is left empty for a reading that failed.
  void Add(const std::optional<Traffic>& traffic);

  // Replaces the terminal's contents with `above`, the plots and `below`, cut
  // to its size. It sets no mode, so a signal may end the program at any time.
  void Draw(const std::string& above, const std::string& below) const;

 private:
  static constexpr size_t kMaxColumns = 512;

  std::string Plot(const char* title, double Traffic::* figure,
                   std::string (*format)(double), size_t columns,
                   int rows) const;

  bool utf8_;
  std::deque<std::optional<Traffic>> history_;
};

}  // namespace siglane::cli::status
