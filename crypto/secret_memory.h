// Memory for secrets: locked, left out of core dumps, zero in a forked child,
// and wiped on release.

#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace siglane {

// Zeroes memory, even if nothing reads it afterwards.
void Wipe(void* data, size_t size);

// Zeroes the stack below the caller, where the functions that it has called
// left their temporaries. A test checks that the depths in use are enough.
void WipeStackTo(size_t depth);
[[gnu::always_inline]] inline void WipeStack() {
  WipeStackTo(size_t{64} << 10);
}

// From now on, in this process, memory that cannot be locked is used unlocked
// instead of being an error.
void AllowUnlockedSecrets();
bool UnlockedSecretsAllowed();

// What is left of RLIMIT_MEMLOCK, in whole pages. SIZE_MAX if there is no
// limit.
size_t LockableBytes();

size_t PageSize();

inline size_t RoundToPages(size_t size) {
  return (size + PageSize() - 1) / PageSize() * PageSize();
}

// Whole pages, zero at first.
class SecretPages {
 public:
  enum class Lock { kRequired, kNever };

  // RESOURCE_EXHAUSTED, with advice on raising the limit, if the pages must be
  // locked and cannot be.
  static absl::StatusOr<SecretPages> Allocate(size_t size,
                                              Lock lock = Lock::kRequired);

  SecretPages() = default;
  SecretPages(SecretPages&& other) noexcept;
  SecretPages& operator=(SecretPages&& other) noexcept;
  ~SecretPages();

  absl::Span<uint8_t> bytes() const { return bytes_; }
  bool locked() const { return locked_; }

 private:
  absl::Span<uint8_t> bytes_;
  bool locked_ = false;
};

}  // namespace siglane
