// Text that may hold a secret, for code that links no locked memory.

#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <string>

namespace siglane {

template <class T>
struct ZeroingAllocator {
  using value_type = T;

  T* allocate(size_t count) { return std::allocator<T>().allocate(count); }
  void deallocate(T* data, size_t count) {
    explicit_bzero(data, count * sizeof(T));
    std::allocator<T>().deallocate(data, count);
  }
  bool operator==(const ZeroingAllocator&) const = default;
};

// Wiped as it grows and when it is freed, but for a text of a few characters,
// which lies inside the object.
using WipedString =
    std::basic_string<char, std::char_traits<char>, ZeroingAllocator<char>>;

}  // namespace siglane
