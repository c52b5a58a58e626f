// Buffers that hold a key file. They are locked within a SecretScope, and
// always wiped.

#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "crypto/secret/secret_memory.h"

namespace siglane::key_file {

template <class T>
struct WipingAllocator {
  using value_type = T;

  WipingAllocator() = default;
  template <class U>
  explicit WipingAllocator(const WipingAllocator<U>&) {}

  T* allocate(size_t count) {
    return static_cast<T*>(AllocateSecret(count * sizeof(T)));
  }
  void deallocate(T* data, size_t count) {
    FreeSecret(data, count * sizeof(T));
  }
  bool operator==(const WipingAllocator&) const = default;
};

// Not a string: a short one lies inside the object, where no allocator sees it.
using SecretBytes = std::vector<char, WipingAllocator<char>>;

inline std::string_view View(const SecretBytes& bytes) {
  return {bytes.data(), bytes.size()};
}

// Room for a key among a long chain of certificates and their text dumps.
inline constexpr size_t kMaxFileSize = size_t{1} << 20;
absl::Status TooLarge();

// Reads a file or a pipe, past any stdio buffer. Errors do not name the file.
absl::StatusOr<SecretBytes> ReadSecretFile(const std::filesystem::path& file);

// `status`, with the escaped name of `file` ahead of its message.
absl::Status InFile(const std::filesystem::path& file,
                    const absl::Status& status);

}  // namespace siglane::key_file
