#include "crypto/secret_memory.h"

#include <alloca.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"

namespace siglane {
namespace {

std::atomic<bool> unlocked_allowed = false;
std::atomic<size_t> locked_bytes = 0;

size_t LockLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? SIZE_MAX : limit.rlim_cur;
}

// By system call, since the sanitizers turn mlock() into one that always works.
bool LockPages(void* start, size_t size) {
  return syscall(SYS_mlock, start, size) == 0;
}

absl::Status CannotLock(size_t size, int error) {
  return absl::ResourceExhaustedError(absl::StrCat(
      "cannot lock ", size >> 10, " KiB of memory for secrets (",
      std::strerror(error), "); the limit is ",
      LockLimit() == SIZE_MAX ? "not set"
                              : absl::StrCat(LockLimit() >> 10, " KiB"),
      " and ", locked_bytes >> 10,
      " KiB are in use. Raise it (ulimit -l, LimitMEMLOCK= in systemd, "
      "--ulimit "
      "memlock= in a container), or let secrets reach swap with "
      "--allow-unlocked-memory"));
}

}  // namespace

void Wipe(void* data, size_t size) {
  if (size != 0) explicit_bzero(data, size);
}

[[gnu::noinline, gnu::no_sanitize_address, gnu::no_stack_protector]] void
WipeStackTo(size_t depth) {
#if defined(__x86_64__)
  // With no frame of its own, whose padding would keep what lay there before.
  asm volatile(
      "movq %%rsp, %%rdx\n\t"
      "subq %%rcx, %%rsp\n\t"
      "movq %%rsp, %%rdi\n\t"
      "rep stosb\n\t"
      "movq %%rdx, %%rsp"
      : "+c"(depth)
      : "a"(0)
      : "rdx", "rdi", "memory", "cc");
#else
  explicit_bzero(alloca(depth), depth);
#endif
}

void AllowUnlockedSecrets() { unlocked_allowed = true; }
bool UnlockedSecretsAllowed() { return unlocked_allowed; }

size_t PageSize() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

size_t LockableBytes() {
  const size_t limit = LockLimit();
  if (limit == SIZE_MAX) return SIZE_MAX;
  const size_t used = locked_bytes;
  return limit > used ? (limit - used) / PageSize() * PageSize() : 0;
}

absl::StatusOr<SecretPages> SecretPages::Allocate(size_t size, Lock lock) {
  SecretPages pages;
  if (size == 0) return pages;
  size = RoundToPages(size);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot allocate ", size >> 10,
                     " KiB for secrets: ", std::strerror(errno)));
  }
  pages.bytes_ = {static_cast<uint8_t*>(start), size};
  if (madvise(start, size, MADV_DONTDUMP) != 0 ||
      madvise(start, size, MADV_WIPEONFORK) != 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot keep secrets out of core dumps and forks (Linux "
                     "4.14 is needed): ",
                     std::strerror(errno)));
  }
  if (lock == Lock::kRequired) {
    pages.locked_ = LockPages(start, size);
    if (pages.locked_) {
      locked_bytes += size;
    } else if (!unlocked_allowed) {
      return CannotLock(size, errno);
    }
  }
  return pages;
}

SecretPages::SecretPages(SecretPages&& other) noexcept {
  *this = std::move(other);
}

SecretPages& SecretPages::operator=(SecretPages&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  std::swap(locked_, other.locked_);
  return *this;
}

SecretPages::~SecretPages() {
  if (bytes_.empty()) return;
  Wipe(bytes_.data(), bytes_.size());
  munmap(bytes_.data(), bytes_.size());
  if (locked_) locked_bytes -= bytes_.size();
}

}  // namespace siglane
