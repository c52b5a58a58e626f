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
#include "precompute/guards/mapped_page.h"
#include "precompute/guards/platform.h"
#include "precompute/guards/restore_witness.h"
#include "precompute/guards/vm_counters.h"

namespace siglane {

// A stretch of the process's life with no copying in it. None ever returns.
struct Generation {
  bool operator==(const Generation&) const = default;

  uint64_t fork = 0;
  uint64_t checkpoint = 0;
  VmCounters::Reading vm;
};

struct GuardStatus {
  std::string_view name;  // "fork", "checkpoint" or "vm".
  bool active;            // Whether it is known to work here.
  std::string detail;     // What it relies on, or why it is not active.
  uint64_t trips;
};

// For any number of threads. None waits for another, except just after a
// restore.
class CloneGuard {
 public:
  // Indexes of Report().
  enum { kFork, kCheckpoint, kVm };

  // Fails without the guards against fork and checkpoints. The third may be
  // inactive.
  static absl::StatusOr<std::unique_ptr<CloneGuard>> Create(
      const Platform& platform);

  // Makes no system call, and so learns of a restored checkpoint only when a
  // Run ends: it serves to label and sort secrets, but only Run may release
  // what was made of them. Nothing if the hypervisor has left its counter
  // locked.
  std::optional<Generation> Current();

  // Calls `work` until it has begun and ended in one generation, so that no
  // copy can have used the same randomness on other input. After an error the
  // caller must destroy what `work` made. UNAVAILABLE if the guards never rest,
  // or cannot be read.
  absl::Status Run(absl::FunctionRef<absl::Status()> work);

  static absl::Status Unreadable();

  std::array<GuardStatus, 3> Report() const;

 private:
  explicit CloneGuard(const Platform& platform) : vm_(platform) {}

  uint64_t ReadForkCanary();
  // Brings last_witnessed_ up to date.
  absl::Status NoticeRestore();

  MappedPage fork_canary_;
  std::atomic<uint64_t> last_issued_ = 1;
  std::unique_ptr<RestoreWitness> witness_;
  std::atomic<uint64_t> last_witnessed_ = 0;
  const VmCounters vm_;
  std::atomic<uint64_t> last_vm_sum_ = 0;  // Only to count trips.
  std::atomic<uint64_t> trips_[3] = {};
};

}  // namespace siglane
