#include "precompute/guards/restore_witness.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace siglane {

absl::StatusOr<std::unique_ptr<RestoreWitness>> RestoreWitness::Create() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) {
    return absl::FailedPreconditionError(
        "cannot open the pipe that guards nonces against checkpoints: " +
        std::generic_category().message(errno));
  }
  close(ends[1]);
  return std::unique_ptr<RestoreWitness>(new RestoreWitness(ends[0]));
}

std::optional<uint64_t> RestoreWitness::Read() const {
  struct stat facts{};
  if (fstat(pipe_.get(), &facts) != 0 || !S_ISFIFO(facts.st_mode))
    return std::nullopt;
  const uint64_t created =
      static_cast<uint64_t>(facts.st_ctim.tv_sec) * 1'000'000'000 +
      static_cast<uint64_t>(facts.st_ctim.tv_nsec);
  // Spreads the time over the word, so that no change of the number undoes one
  // of the time.
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  return created * kOddMultiplier + facts.st_ino;
}

}  // namespace siglane
