#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "absl/types/span.h"

namespace siglane::ec {

// Hands out uninitialised arrays from the caller's memory, which is aligned to
// 64 bytes. A function that takes an Arena by value frees its arrays on return.
class Arena {
 public:
  static constexpr size_t kAlignment = 64;

  explicit Arena(absl::Span<uint8_t> memory) : rest_(memory) {}

  template <class T>
  T* Take(size_t count) {
    const size_t size =
        (count * sizeof(T) + kAlignment - 1) & ~(kAlignment - 1);
    if (size > rest_.size()) std::abort();  // The kernels' needs are fixed.
    T* array = reinterpret_cast<T*>(rest_.data());
    rest_.remove_prefix(size);
    return array;
  }

  size_t remaining() const { return rest_.size(); }

 private:
  absl::Span<uint8_t> rest_;
};

}  // namespace siglane::ec
