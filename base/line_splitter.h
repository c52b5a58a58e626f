#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace siglane {

// Splits text, in any encoding that TextDecoder reads, at LF, CRLF or CR.
class LineSplitter {
 public:
  struct Line {
    size_t number = 1;
    std::string text;  // In UTF-8; empty if too long.
    bool too_long = false;
  };

  explicit LineSplitter(size_t max_line_size) : max_line_size_(max_line_size) {}

  // The lines that `piece` completes, but for blank ones. An empty piece ends
  // the text.
  std::vector<Line> Add(std::string_view piece);

 private:
  void EndLine(std::vector<Line>& lines);

  size_t max_line_size_;
  TextDecoder decoder_;
  Line line_;
  bool after_return_ = false;
};

}  // namespace siglane
