#include "precompute/clone_guard.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "crypto/secret_memory.h"

namespace siglane {
namespace {

constexpr int kMapDroppable = 0x08;  // Linux 6.11.

// The part of Linux's vmclock-abi.h that is read here. It is little-endian.
struct Vmclock {
  static constexpr uint32_t kMagic = 0x4b4c4356;
  static constexpr uint64_t kHasCounter = 1 << 8;

  std::atomic<uint32_t> magic;
  uint8_t unused_a[8];
  std::atomic<uint32_t> sequence;  // Odd while the hypervisor writes.
  uint8_t unused_b[8];
  std::atomic<uint64_t> flags;
  uint8_t unused_c[72];
  std::atomic<uint64_t> counter;  // At offset 104.
};
static_assert(sizeof(Vmclock) == 112);

std::string LastError() { return std::generic_category().message(errno); }

void* MapCanary(int type) {
  void* page = mmap(nullptr, PageSize(), PROT_READ | PROT_WRITE,
                    type | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return nullptr;
  *static_cast<std::atomic<uint64_t>*>(page) = 1;
  return page;
}

// The first page of a device that has `size` bytes to read.
absl::StatusOr<void*> MapDevice(const std::string& path, off_t size) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return absl::UnavailableError(LastError());
  const absl::Cleanup closer = [file] { close(file); };
  // Reading a mapping of an empty file would raise SIGBUS.
  struct stat facts{};
  if (fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) &&
      facts.st_size < size) {
    return absl::UnavailableError("too short");
  }
  void* page = mmap(nullptr, PageSize(), PROT_READ, MAP_SHARED, file, 0);
  if (page == MAP_FAILED) return absl::UnavailableError(LastError());
  return page;
}

}  // namespace

void CloneGuard::Unmap::operator()(void* page) const {
  munmap(page, PageSize());
}

absl::StatusOr<std::unique_ptr<CloneGuard>> CloneGuard::Create(
    const GuardDevices& devices) {
  std::unique_ptr<CloneGuard> guard(new CloneGuard);

  guard->fork_.page.reset(MapCanary(MAP_PRIVATE));
  if (!guard->fork_.page ||
      madvise(guard->fork_.page.get(), PageSize(), MADV_WIPEONFORK) != 0) {
    return absl::FailedPreconditionError(
        "cannot guard nonces against fork (Linux 4.14 is needed): " +
        LastError());
  }
  guard->fork_.detail = "MADV_WIPEONFORK";

  guard->checkpoint_.page.reset(MapCanary(kMapDroppable));
  guard->checkpoint_.detail =
      guard->checkpoint_.page
          ? "MAP_DROPPABLE"
          : "MAP_DROPPABLE needs Linux 6.11: " + LastError();

  guard->FindVmCounter(devices);
  guard->last_vm_counter_ = guard->ReadVmCounter().value_or(0);
  return guard;
}

void CloneGuard::FindVmCounter(const GuardDevices& devices) {
  absl::StatusOr<void*> vmclock = MapDevice(devices.vmclock, sizeof(Vmclock));
  if (vmclock.ok()) {
    vm_.page.reset(*vmclock);
    const auto& clock = *static_cast<const Vmclock*>(*vmclock);
    if (clock.magic == Vmclock::kMagic &&
        (clock.flags & Vmclock::kHasCounter) != 0) {
      vm_is_vmclock_ = true;
      vm_.detail = devices.vmclock;
      return;
    }
    vmclock = absl::UnavailableError("no generation counter");
  }
  const absl::StatusOr<void*> sysgenid =
      MapDevice(devices.sysgenid, sizeof(uint32_t));
  vm_.page.reset(sysgenid.value_or(nullptr));
  vm_.detail = sysgenid.ok() ? devices.sysgenid
                             : absl::StrCat(devices.vmclock, ": ",
                                            vmclock.status().message(), "; ",
                                            devices.sysgenid, ": ",
                                            sysgenid.status().message());
}

// A copy finds the canary zeroed. It is re-armed with a number that has never
// been in it, so the one write both advances the generation and re-arms the
// guard: however threads are held up, none can see it armed in an old one.
uint64_t CloneGuard::ReadCanary(Guard& guard) {
  if (!guard.page) return 0;
  auto& canary = *static_cast<std::atomic<uint64_t>*>(guard.page.get());
  uint64_t found = canary;
  if (found != 0) return found;
  const uint64_t issued = ++last_issued_;
  if (!canary.compare_exchange_strong(found, issued)) return found;
  ++guard.trips;
  return issued;
}

std::optional<uint64_t> CloneGuard::ReadVmCounter() const {
  if (!vm_.page) return 0;
  if (!vm_is_vmclock_) {
    return static_cast<const std::atomic<uint32_t>*>(vm_.page.get())->load();
  }
  const auto& clock = *static_cast<const Vmclock*>(vm_.page.get());
  // An update takes microseconds.
  constexpr int kSpins = 1000;
  constexpr int kSleeps = 100;
  for (int tries = 0; tries < kSpins + kSleeps; ++tries) {
    const uint32_t sequence = clock.sequence;
    // A host that withdraws the counter has at least moved the machine.
    const uint64_t counter = (clock.flags & Vmclock::kHasCounter) != 0
                                 ? clock.counter.load()
                                 : UINT64_MAX;
    if (sequence % 2 == 0 && clock.sequence == sequence) return counter;
    if (tries >= kSpins) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  return std::nullopt;
}

std::optional<Generation> CloneGuard::Current() {
  // Keeps the reads of the guards behind the caller's reads of its secrets.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  uint64_t last = last_vm_counter_;
  const std::optional<uint64_t> vm = ReadVmCounter();
  if (!vm) return std::nullopt;
  if (*vm != last && last_vm_counter_.compare_exchange_strong(last, *vm)) {
    ++vm_.trips;
  }
  return Generation{ReadCanary(fork_), ReadCanary(checkpoint_), *vm};
}

absl::Status CloneGuard::Run(absl::FunctionRef<absl::Status()> work) {
  constexpr int kAttempts = 8;
  std::optional<Generation> before = Current();
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (!before) return Unreadable();
    absl::Status status = work();
    const std::optional<Generation> after = Current();
    if (after == before) return status;
    before = after;
  }
  return absl::UnavailableError(
      "the guards against copies of this process keep tripping");
}

absl::Status CloneGuard::Unreadable() {
  return absl::UnavailableError(
      "the hypervisor's generation counter cannot be read");
}

std::array<GuardStatus, 3> CloneGuard::Report() const {
  const auto status = [](std::string_view name, const Guard& guard) {
    return GuardStatus{name, guard.page != nullptr, guard.detail, guard.trips};
  };
  return {status("fork", fork_), status("checkpoint", checkpoint_),
          status("vm", vm_)};
}

}  // namespace siglane
