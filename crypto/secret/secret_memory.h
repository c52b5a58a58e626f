// Memory for secrets: locked, left out of core dumps, zero in a forked child,
// and wiped on release.

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace siglane {

// Zeroes memory, even if nothing reads it afterwards.
void Wipe(void* data, size_t size);

// Zeroes the stack below the caller, where the functions that it has called
// left their temporaries, and the registers that they were free to leave dirty.
// A test checks that the depths in use are enough.
void WipeStackTo(size_t depth);
[[gnu::always_inline]] inline void WipeStack() {
  WipeStackTo(size_t{64} << 10);
}

// Leaves signals to the other threads. To deliver one, the kernel would copy
// this thread's registers to its stack, perhaps below what gets wiped.
void BlockSignals();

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

  // Tells the kernel again to keep all such pages out of core dumps and forks,
  // for a process that has been restored from a checkpoint.
  static absl::Status AdviseAllAgain();

  // For a process that is about to exit without running its destructors. No
  // pages can be allocated or released afterwards.
  static void WipeAllForExit();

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

// For secrets on their way in or out, such as the text of a key file. While it
// lives, AllocateSecret on its thread takes from secret pages, locked as far as
// the limit allows. At its end it wipes those and the stack, so nothing that
// was allocated in it may outlive it.
class SecretScope {
 public:
  SecretScope();
  SecretScope(const SecretScope&) = delete;
  SecretScope& operator=(const SecretScope&) = delete;
  ~SecretScope();

 private:
  friend void* AllocateSecret(size_t size);
  friend void FreeSecret(void* data, size_t size);

  // Mutable, since the scope is only ever declared.
  mutable std::vector<SecretPages> chunks_;
  mutable absl::Span<uint8_t> rest_;  // Of the last chunk.
  const SecretScope* const outer_;
};

// As operator new and delete, which they use outside a SecretScope. Freeing
// wipes.
void* AllocateSecret(size_t size);
void FreeSecret(void* data, size_t size);

}  // namespace siglane
