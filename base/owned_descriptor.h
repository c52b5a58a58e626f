#pragma once

#include <unistd.h>

#include <cerrno>
#include <utility>

namespace siglane {

// A file descriptor that is closed with its owner, which leaves errno alone.
class OwnedDescriptor {
 public:
  OwnedDescriptor() = default;
  // A negative number, as from a call that failed, is none.
  explicit OwnedDescriptor(int number) : number_(number) {}
  OwnedDescriptor(OwnedDescriptor&& other) noexcept
      : number_(other.Release()) {}
  OwnedDescriptor& operator=(OwnedDescriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~OwnedDescriptor() {
    if (number_ < 0) return;
    const int error = errno;
    close(number_);
    errno = error;
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  [[nodiscard]] int Release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

}  // namespace siglane
