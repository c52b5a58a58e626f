// Notices that this process has been copied: by fork, by a checkpoint, or with
// its virtual machine. Whatever was drawn before that may now exist twice.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace siglane {

// A stretch of the process's life with no copying in it. None ever returns.
struct Generation {
  bool operator==(const Generation&) const = default;

  uint64_t fork = 0;
  uint64_t checkpoint = 0;
  uint64_t vm = 0;
};

// Where the hypervisor's generation counter is looked for, in this order.
struct GuardDevices {
  std::string vmclock = "/dev/vmclock0";
  std::string sysgenid = "/dev/sysgenid";
};

struct GuardStatus {
  std::string_view name;  // "fork", "checkpoint" or "vm".
  bool active;
  std::string detail;  // What it relies on, or why it is not active.
  uint64_t trips;
};

// For any number of threads, none of which ever waits for another.
class CloneGuard {
 public:
  // Fails only without the guard against fork. The others may be inactive.
  static absl::StatusOr<std::unique_ptr<CloneGuard>> Create(
      const GuardDevices& devices);

  // Nothing if the hypervisor has left its counter locked.
  std::optional<Generation> Current();

  // Calls `work` until it has begun and ended in one generation, so that no
  // copy can have used the same randomness on other input. After an error the
  // caller must destroy what `work` made. UNAVAILABLE if the guards never rest.
  absl::Status Run(absl::FunctionRef<absl::Status()> work);

  static absl::Status Unreadable();

  std::array<GuardStatus, 3> Report() const;

 private:
  struct Unmap {
    void operator()(void* page) const;
  };
  struct Guard {
    std::unique_ptr<void, Unmap> page;  // Null if it is not active.
    std::string detail;
    std::atomic<uint64_t> trips = 0;
  };

  CloneGuard() = default;

  void FindVmCounter(const GuardDevices& devices);
  uint64_t ReadCanary(Guard& guard);
  std::optional<uint64_t> ReadVmCounter() const;

  Guard fork_;
  Guard checkpoint_;
  Guard vm_;
  bool vm_is_vmclock_ = false;
  std::atomic<uint64_t> last_issued_ = 1;
  std::atomic<uint64_t> last_vm_counter_ = 0;  // Only to count trips.
};

}  // namespace siglane
