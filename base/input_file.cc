#include "base/input_file.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace siglane {

InputFile::InputFile(const std::string& name)
    : descriptor_(name == "-" ? dup(STDIN_FILENO)
                              : open(name.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!descriptor_) status_ = absl::InvalidArgumentError(std::strerror(errno));
  buffer_.resize(size_t{64} << 10);
}

std::string_view InputFile::Read() {
  while (status_.ok()) {
    const ssize_t count =
        read(descriptor_.get(), buffer_.data(), buffer_.size());
    if (count >= 0) return {buffer_.data(), static_cast<size_t>(count)};
    if (errno == EAGAIN) {
      // Whoever shares a pipe can make it non-blocking.
      pollfd input{.fd = descriptor_.get(), .events = POLLIN};
      poll(&input, 1, -1);
    } else if (errno != EINTR) {
      status_ = absl::InvalidArgumentError(std::strerror(errno));
    }
  }
  return {};
}

bool InputFile::ReadWouldWait() const {
  pollfd input{.fd = descriptor_.get(), .events = POLLIN};
  return poll(&input, 1, 0) == 0;
}

absl::StatusOr<std::string> ReadStart(const std::string& name, size_t limit) {
  InputFile file(name);
  std::string content;
  for (std::string_view piece;
       content.size() < limit && !(piece = file.Read()).empty();) {
    content += piece.substr(0, limit - content.size());
  }
  if (!file.status().ok()) return file.status();
  return content;
}

}  // namespace siglane
