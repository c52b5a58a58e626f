#include "precompute/guards/clone_guard.h"

#include <sys/mman.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/status_macros.h"
#include "crypto/secret/secret_memory.h"

namespace siglane {
namespace {

uint64_t SumOf(const VmCounters::Reading& reading) {
  return reading.generation + reading.disruption + reading.sysgenid;
}

absl::Status CannotGuardAgainstFork() {
  return absl::FailedPreconditionError(
      "cannot guard nonces against fork (Linux 4.14 is needed): " +
      std::generic_category().message(errno));
}

absl::Status WitnessUnreadable() {
  return absl::UnavailableError(
      "the pipe that guards against checkpoints cannot be examined");
}

}  // namespace

absl::StatusOr<std::unique_ptr<CloneGuard>> CloneGuard::Create(
    const Platform& platform) {
  std::unique_ptr<CloneGuard> guard(new CloneGuard(platform));
  guard->last_vm_sum_ =
      SumOf(guard->vm_.Read().value_or(VmCounters::Reading{}));

  void* page = mmap(nullptr, PageSize(), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return CannotGuardAgainstFork();
  guard->fork_canary_.reset(page);
  *static_cast<std::atomic<uint64_t>*>(page) = guard->last_issued_.load();

  ASSIGN_OR_RETURN(guard->witness_, RestoreWitness::Create());
  const std::optional<uint64_t> witnessed = guard->witness_->Read();
  if (!witnessed) return WitnessUnreadable();
  guard->last_witnessed_ = *witnessed;

  // After the witness is read, since a restore before that would undo it
  // unseen.
  if (madvise(page, PageSize(), MADV_WIPEONFORK) != 0) {
    return CannotGuardAgainstFork();
  }
  return guard;
}

// A child finds the canary zeroed. It is re-armed with a number that has never
// been in it, so the one write both advances the generation and re-arms the
// guard: however threads are held up, none can see it armed in an old one.
uint64_t CloneGuard::ReadForkCanary() {
  auto& canary = *static_cast<std::atomic<uint64_t>*>(fork_canary_.get());
  uint64_t found = canary;
  if (found != 0) return found;
  const uint64_t issued = ++last_issued_;
  if (!canary.compare_exchange_strong(found, issued)) return found;
  ++trips_[kFork];
  return issued;
}

// The witness is read after the value that it replaces, so a thread that was
// held up across a restore cannot put an older value back.
absl::Status CloneGuard::NoticeRestore() {
  for (uint64_t last = last_witnessed_;;) {
    const std::optional<uint64_t> now = witness_->Read();
    if (!now) return WitnessUnreadable();
    if (*now == last) return absl::OkStatus();
    // CRIU restores pages without this advice.
    if (madvise(fork_canary_.get(), PageSize(), MADV_WIPEONFORK) != 0) {
      return CannotGuardAgainstFork();
    }
    RETURN_IF_ERROR(SecretPages::AdviseAllAgain());
    if (last_witnessed_.compare_exchange_strong(last, *now)) {
      ++trips_[kCheckpoint];
      return absl::OkStatus();
    }
  }
}

std::optional<Generation> CloneGuard::Current() {
  // Keeps the reads of the guards behind the caller's reads of its secrets.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  uint64_t last = last_vm_sum_;
  const std::optional<VmCounters::Reading> vm = vm_.Read();
  if (!vm) return std::nullopt;
  if (SumOf(*vm) != last &&
      last_vm_sum_.compare_exchange_strong(last, SumOf(*vm))) {
    ++trips_[kVm];
  }
  return Generation{ReadForkCanary(), last_witnessed_, *vm};
}

// One system call is enough. If the witness still has the value that was known
// before `work` began, no restore lies between the two.
absl::Status CloneGuard::Run(absl::FunctionRef<absl::Status()> work) {
  constexpr int kAttempts = 8;
  std::optional<Generation> before = Current();
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (!before) return Unreadable();
    absl::Status status = work();
    RETURN_IF_ERROR(NoticeRestore());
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
  return {{{"fork", true, "MADV_WIPEONFORK", trips_[kFork]},
           {"checkpoint", true, "a pipe's inode", trips_[kCheckpoint]},
           {"vm", vm_.trusted(), vm_.Describe(), trips_[kVm]}}};
}

}  // namespace siglane
