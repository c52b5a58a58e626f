#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "base/owned_descriptor.h"

namespace siglane {

// Tells a process that was restored from a checkpoint from the one that was
// dumped. It holds a pipe: a restore has to ask the kernel for a new one, and
// can choose neither its inode's number nor its time of creation.
//
// The number alone would not do, and nor would a socket's cookie. Both count up
// from boot, so a restore on another machine can meet the same value.
class RestoreWitness {
 public:
  static absl::StatusOr<std::unique_ptr<RestoreWitness>> Create();

  // A number that changes with every restore, for the price of a system call.
  // Nothing if the kernel does not answer, or the pipe is gone.
  std::optional<uint64_t> Read() const;

 private:
  explicit RestoreWitness(int pipe) : pipe_(pipe) {}

  const OwnedDescriptor pipe_;
};

}  // namespace siglane
