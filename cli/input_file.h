// Files and pipes, read in pieces or in lines with bounded memory.

#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "crypto/unicode.h"

namespace siglane::cli {

class InputFile {
 public:
  // "-" is standard input.
  explicit InputFile(const std::string& name);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  // Empty at the end, or after an error. Valid until the next call.
  std::string_view Read();
  bool ReadWouldWait() const;
  // INVALID_ARGUMENT with the system's words, if it could not be opened or
  // read.
  const absl::Status& status() const { return status_; }

 private:
  int descriptor_;
  absl::Status status_;
  std::vector<char> buffer_;
};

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

}  // namespace siglane::cli
