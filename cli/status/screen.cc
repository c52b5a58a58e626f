#include "cli/status/screen.h"

#include <langinfo.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cmath>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace siglane::cli::status {
namespace {

// Of a plot's title and figures, to the left of its bars.
constexpr int kLegendWidth = 19;

bool LocaleIsUtf8() {
  const locale_t locale = newlocale(LC_CTYPE_MASK, "", nullptr);
  if (locale == nullptr) return false;
  const bool utf8 = std::string_view(nl_langinfo_l(CODESET, locale)) == "UTF-8";
  freelocale(locale);
  return utf8;
}

// As much as fits. Each character counts as one column.
std::string CutToWidth(const std::string& line, size_t columns) {
  for (size_t at = 0; at < line.size(); ++at) {
    if ((line[at] & 0xC0) != 0x80 && columns-- == 0) return line.substr(0, at);
  }
  return line;
}

// A problem's cause comes at the end of its line.
std::string Wrapped(const std::string& lines, size_t columns) {
  std::string wrapped;
  for (std::string line : std::vector<std::string>(
           absl::StrSplit(lines, '\n', absl::SkipEmpty()))) {
    while (!line.empty()) {
      const std::string part = CutToWidth(line, columns);
      wrapped += part + '\n';
      line.erase(0, part.size());
    }
  }
  return wrapped;
}

}  // namespace

Screen::Screen() : utf8_(LocaleIsUtf8()) {}

void Screen::Add(const std::optional<Traffic>& traffic) {
  history_.push_back(traffic);
  if (history_.size() > kMaxColumns) history_.pop_front();
}

// Bars from zero to the largest figure shown, with the newest on the right.
std::string Screen::Plot(const char* title, double Traffic::* figure,
                         std::string (*format)(double), size_t columns,
                         int rows) const {
  constexpr const char* kBlocks[] = {" ", "▁", "▂", "▃", "▄",
                                     "▅", "▆", "▇", "█"};
  constexpr const char* kAscii[] = {" ", ".", ".", ".", ":",
                                    ":", ":", "#", "#"};
  std::vector<double> values(columns, std::nan(""));
  double peak = std::nan("");
  for (size_t age = 1; age <= std::min(columns, history_.size()); ++age) {
    const std::optional<Traffic>& traffic = history_[history_.size() - age];
    if (traffic) values[columns - age] = (*traffic).*figure;
    peak = std::fmax(peak, values[columns - age]);
  }
  const auto shown = [&](double value) {
    return std::isnan(value) ? "-" : format(value);
  };
  const std::string legend[] = {title, "  now  " + shown(values.back()),
                                "  peak " + shown(peak)};
  std::string text;
  for (int row = 0; row < rows; ++row) {
    absl::StrAppendFormat(&text, "%-*s%s", kLegendWidth - 1,
                          row < std::ssize(legend) ? legend[row] : "",
                          utf8_ ? "│" : "|");
    for (const double value : values) {
      const int eighths =
          value > 0 ? static_cast<int>(std::ceil(8 * rows * value / peak)) : 0;
      const int filled = std::clamp(eighths - 8 * (rows - 1 - row), 0, 8);
      text += (utf8_ ? kBlocks : kAscii)[filled];
    }
    text += '\n';
  }
  return text + '\n';
}

void Screen::Draw(const std::string& above, const std::string& below) const {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col < 2 ||
      size.ws_row == 0) {
    size = {.ws_row = 24, .ws_col = 80};
  }
  // A full line would wrap on some terminals, and a full screen would scroll.
  const int width = size.ws_col - 1;
  const int height = size.ws_row - 1;
  std::string text = Wrapped(above, width) + '\n';
  if (width > kLegendWidth && std::ranges::any_of(history_, [](const auto& at) {
        return at.has_value();
      })) {
    const size_t columns = std::min<size_t>(width - kLegendWidth, kMaxColumns);
    const int rows = height >= 40 ? 5 : 3;
    absl::StrAppend(
        &text, Plot("Items/s", &Traffic::item_rate, Count, columns, rows),
        Plot("Calls/s", &Traffic::call_rate, Count, columns, rows),
        Plot("P99 latency", &Traffic::p99_seconds, Time, columns, rows));
  }
  const std::vector<std::string> lines = absl::StrSplit(text + below, '\n');
  std::string frame = "\x1b[H";
  for (int i = 0; i < std::min<int>(height, std::ssize(lines) - 1); ++i) {
    absl::StrAppend(&frame, CutToWidth(lines[i], width), "\x1b[K\n");
  }
  absl::PrintF("%s\x1b[J", frame);
}

}  // namespace siglane::cli::status
