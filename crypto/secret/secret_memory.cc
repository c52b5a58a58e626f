#include "crypto/secret/secret_memory.h"

#include <alloca.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"

namespace siglane {
namespace {

std::atomic<bool> unlocked_allowed = false;
std::atomic<size_t> locked_bytes = 0;
thread_local const SecretScope* innermost_scope = nullptr;

// Every live SecretPages, as its start and size.
struct SecretRanges {
  std::mutex mutex;
  std::map<void*, size_t> sizes;
};

// Never destroyed, since static objects may hold secrets.
SecretRanges& AllSecretRanges() {
  static auto* const ranges = new SecretRanges;
  return *ranges;
}

absl::Status AdviseSecret(void* start, size_t size) {
  if (madvise(start, size, MADV_DONTDUMP) == 0 &&
      madvise(start, size, MADV_WIPEONFORK) == 0) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      absl::StrCat("cannot keep secrets out of core dumps and forks (Linux "
                   "4.14 is needed): ",
                   std::strerror(errno)));
}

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
      "--ulimit memlock= in a container), or let secrets reach swap with "
      "--allow-unlocked-memory"));
}

}  // namespace

void Wipe(void* data, size_t size) {
  if (size != 0) explicit_bzero(data, size);
}

[[gnu::noinline, gnu::no_sanitize_address, gnu::no_stack_protector]] void
WipeStackTo(size_t depth) {
#if defined(__x86_64__)
  // The C library's memcpy uses the widest registers, whatever the back end.
  // Nothing else will overwrite the upper sixteen.
  if (__builtin_cpu_supports("avx512vl")) {
    asm volatile(
        ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n\t"
        "vpxord %xmm\\n, %xmm\\n, %xmm\\n\n\t"
        ".endr\n\t"
        ".irp n, 0,1,2,3,4,5,6,7\n\t"
        "kxorw %k\\n, %k\\n, %k\\n\n\t"
        ".endr");
  }
  if (__builtin_cpu_supports("avx")) asm volatile("vzeroupper");
  // With no frame of its own, whose padding would keep what lay there before.
  asm volatile(
      ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n\t"
      "pxor %%xmm\\n, %%xmm\\n\n\t"
      ".endr\n\t"
      ".irp r, esi,r8d,r9d,r10d,r11d\n\t"
      "xorl %%\\r, %%\\r\n\t"
      ".endr\n\t"
      "movq %%rsp, %%rdx\n\t"
      "subq %%rcx, %%rsp\n\t"
      "movq %%rsp, %%rdi\n\t"
      "rep stosb\n\t"
      "movq %%rdx, %%rsp"
      : "+c"(depth)
      : "a"(0)
      : "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2",
        "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10",
        "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc");
#else
  explicit_bzero(alloca(depth), depth);
#endif
#if defined(__aarch64__)
  // Those that a function need not restore.
  asm volatile(
      ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17\n\t"
      "mov x\\n, xzr\n\t"
      ".endr\n\t"
      ".irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
      "\n\t"
      "movi v\\n\\().2d, #0\n\t"
      ".endr" ::
          : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10",
            "x11", "x12", "x13", "x14", "x15", "x16", "x17", "v0", "v1", "v2",
            "v3", "v4", "v5", "v6", "v7", "v16", "v17", "v18", "v19", "v20",
            "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29",
            "v30", "v31");
#endif
}

void BlockSignals() {
  sigset_t signals;
  sigfillset(&signals);
  // A thread's own faults cannot go elsewhere.
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) {
    sigdelset(&signals, fault);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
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
  {
    SecretRanges& ranges = AllSecretRanges();
    const std::lock_guard hold(ranges.mutex);
    ranges.sizes[start] = size;
  }
  if (absl::Status status = AdviseSecret(start, size); !status.ok()) {
    return status;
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

absl::Status SecretPages::AdviseAllAgain() {
  SecretRanges& ranges = AllSecretRanges();
  const std::lock_guard hold(ranges.mutex);
  absl::Status status;
  for (const auto& [start, size] : ranges.sizes) {
    status.Update(AdviseSecret(start, size));
  }
  return status;
}

void SecretPages::WipeAllForExit() {
  SecretRanges& ranges = AllSecretRanges();
  ranges.mutex.lock();
  for (const auto& [start, size] : ranges.sizes) Wipe(start, size);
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
  {
    SecretRanges& ranges = AllSecretRanges();
    const std::lock_guard hold(ranges.mutex);
    ranges.sizes.erase(bytes_.data());
  }
  munmap(bytes_.data(), bytes_.size());
  if (locked_) locked_bytes -= bytes_.size();
}

SecretScope::SecretScope() : outer_(std::exchange(innermost_scope, this)) {}

SecretScope::~SecretScope() {
  innermost_scope = outer_;
  WipeStack();
}

void* AllocateSecret(size_t size) {
  const SecretScope* scope = innermost_scope;
  if (scope == nullptr) return operator new(size);
  constexpr size_t kAlignment = alignof(std::max_align_t);
  size = (size / kAlignment + 1) * kAlignment;
  if (size > scope->rest_.size()) {
    const size_t chunk_size = RoundToPages(std::max(size, size_t{16} << 10));
    // The key that is being read may need a page as well.
    absl::StatusOr<SecretPages> chunk = absl::ResourceExhaustedError("");
    if (LockableBytes() > chunk_size) chunk = SecretPages::Allocate(chunk_size);
    if (!chunk.ok()) {
      chunk = SecretPages::Allocate(chunk_size, SecretPages::Lock::kNever);
    }
    if (!chunk.ok()) return operator new(size);
    scope->rest_ = chunk->bytes();
    scope->chunks_.push_back(*std::move(chunk));
  }
  void* data = scope->rest_.data();
  scope->rest_.remove_prefix(size);
  return data;
}

void FreeSecret(void* data, size_t size) {
  Wipe(data, size);
  for (auto* scope = innermost_scope; scope != nullptr; scope = scope->outer_) {
    for (const SecretPages& chunk : scope->chunks_) {
      const auto offset = reinterpret_cast<uintptr_t>(data) -
                          reinterpret_cast<uintptr_t>(chunk.bytes().data());
      if (offset < chunk.bytes().size()) return;
    }
  }
  operator delete(data);
}

}  // namespace siglane
