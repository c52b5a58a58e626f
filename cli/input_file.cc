#include "cli/input_file.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

namespace siglane::cli {

InputFile::InputFile(const std::string& name)
    : descriptor_(name == "-" ? dup(STDIN_FILENO)
                              : open(name.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0)
    status_ = absl::InvalidArgumentError(std::strerror(errno));
  buffer_.resize(size_t{64} << 10);
}

InputFile::~InputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string_view InputFile::Read() {
  while (status_.ok()) {
    const ssize_t count = read(descriptor_, buffer_.data(), buffer_.size());
    if (count >= 0) return {buffer_.data(), static_cast<size_t>(count)};
    if (errno == EAGAIN) {
      // Whoever shares a pipe can make it non-blocking.
      pollfd input{.fd = descriptor_, .events = POLLIN};
      poll(&input, 1, -1);
    } else if (errno != EINTR) {
      status_ = absl::InvalidArgumentError(std::strerror(errno));
    }
  }
  return {};
}

bool InputFile::ReadWouldWait() const {
  pollfd input{.fd = descriptor_, .events = POLLIN};
  return poll(&input, 1, 0) == 0;
}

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

}  // namespace siglane::cli
