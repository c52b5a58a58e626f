#include "precompute/guards/vm_counters.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/owned_descriptor.h"

namespace siglane {
namespace {

// The part of Linux's vmclock-abi.h that is read here. It is little-endian.
struct Vmclock {
  static constexpr uint32_t kMagic = 0x4b4c4356;
  static constexpr uint64_t kHasGeneration = 1 << 8;

  std::atomic<uint32_t> magic;
  uint8_t unused_a[8];
  std::atomic<uint32_t> sequence;  // Odd while the hypervisor writes.
  std::atomic<uint64_t> disruption;
  std::atomic<uint64_t> flags;
  uint8_t unused_b[72];
  std::atomic<uint64_t> generation;  // At offset 104.
};
static_assert(sizeof(Vmclock) == 112);

const Vmclock& AsVmclock(const MappedPage& page) {
  return *static_cast<const Vmclock*>(page.get());
}

// The first page of a device that has `size` bytes to read.
absl::StatusOr<MappedPage> MapDevice(const std::string& path, off_t size) {
  const auto failure = [] {
    return absl::UnavailableError(std::generic_category().message(errno));
  };
  const OwnedDescriptor file(
      open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return failure();
  // Reading a mapping of an empty file would raise SIGBUS.
  struct stat facts{};
  if (fstat(file.get(), &facts) == 0 && S_ISREG(facts.st_mode) &&
      facts.st_size < size) {
    return absl::UnavailableError("too short");
  }
  void* page = mmap(nullptr, PageSize(), PROT_READ, MAP_SHARED, file.get(), 0);
  if (page == MAP_FAILED) return failure();
  return MappedPage(page);
}

}  // namespace

VmCounters::VmCounters(const Platform& platform) : platform_(platform) {
  auto sysgenid = MapDevice(platform.sysgenid, sizeof(uint32_t));
  if (sysgenid.ok()) sysgenid_ = *std::move(sysgenid);

  auto vmclock = MapDevice(platform.vmclock, sizeof(Vmclock));
  if (!vmclock.ok()) {
    vmclock_doubt_ = std::string(vmclock.status().message());
    return;
  }
  if (AsVmclock(*vmclock).magic != Vmclock::kMagic) {
    vmclock_doubt_ = "not a vmclock";
    return;
  }
  vmclock_ = *std::move(vmclock);

  // The format promises a new disruption marker only when the clock is upset.
  // QEMU raises it as it makes the device, and whenever it loads a state.
  if (!platform.IsQemu() || AsVmclock(vmclock_).disruption == 0) return;
  // Its copies all read the same marker, and their kernels may not reseed.
  trust_disruption_ = platform.cpu_has_generator;
  vmclock_doubt_ = "QEMU's copies need RDRAND to differ, which this CPU lacks";
}

bool VmCounters::HasGeneration() const {
  return vmclock_ && (AsVmclock(vmclock_).flags & Vmclock::kHasGeneration) != 0;
}

std::optional<VmCounters::Reading> VmCounters::Read() const {
  Reading reading;
  if (sysgenid_) {
    reading.sysgenid = *static_cast<std::atomic<uint32_t>*>(sysgenid_.get());
  }
  if (!vmclock_) return reading;
  const Vmclock& clock = AsVmclock(vmclock_);
  // An update takes microseconds.
  constexpr int kSpins = 1000;
  constexpr int kSleeps = 100;
  for (int tries = 0; tries < kSpins + kSleeps; ++tries) {
    const uint32_t sequence = clock.sequence;
    // A host that withdraws the counter has at least moved the machine.
    reading.generation = HasGeneration() ? clock.generation.load() : UINT64_MAX;
    reading.disruption = clock.disruption;
    if (sequence % 2 == 0 && clock.sequence == sequence) return reading;
    if (tries >= kSpins) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  return std::nullopt;
}

// A kernel may offer sysgenid with nothing to drive it, or move it only after
// the machine runs again.
bool VmCounters::trusted() const {
  return HasGeneration() || trust_disruption_;
}

std::string VmCounters::Describe() const {
  if (HasGeneration()) return "the generation counter of " + platform_.vmclock;
  if (trust_disruption_) {
    return "QEMU's disruption marker in " + platform_.vmclock;
  }
  std::string text = absl::StrCat(platform_.vmclock, ": ", vmclock_doubt_);
  if (sysgenid_) {
    absl::StrAppend(&text, "; ", platform_.sysgenid,
                    " is watched, but may move late or never");
  }
  return text;
}

}  // namespace siglane
