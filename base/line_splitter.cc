#include "base/line_splitter.h"

#include <utility>

namespace siglane {

std::vector<LineSplitter::Line> LineSplitter::Add(std::string_view piece) {
  std::string text;
  decoder_.Add(piece, text);

  std::vector<Line> lines;
  for (const char c : text) {
    if (std::exchange(after_return_, c == '\r') && c == '\n') continue;
    if (c == '\r' || c == '\n') {
      EndLine(lines);
    } else if (line_.text.size() < max_line_size_) {
      line_.text += c;
    } else {
      line_.too_long = true;
    }
  }
  if (piece.empty()) EndLine(lines);
  return lines;
}

void LineSplitter::EndLine(std::vector<Line>& lines) {
  Line line = std::exchange(line_, {.number = line_.number + 1});
  // Joining files puts a mark on lines other than the first.
  if (line.text.starts_with(kByteOrderMark)) {
    line.text.erase(0, kByteOrderMark.size());
  }
  if (line.too_long) {
    lines.push_back({.number = line.number, .too_long = true});
  } else if (line.text.find_first_not_of(" \t") != std::string::npos) {
    lines.push_back(std::move(line));
  }
}

}  // namespace siglane
