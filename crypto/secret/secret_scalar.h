// Where a stored key's scalar lives.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"

namespace siglane {

struct ReleaseSecretScalar {
  void operator()(uint64_t* scalar) const;
  size_t words = 0;
};

// Words of locked memory: wiped on release, and zero in a forked child.
using SecretScalar = std::unique_ptr<uint64_t, ReleaseSecretScalar>;

// RESOURCE_EXHAUSTED if they cannot be locked.
absl::StatusOr<SecretScalar> NewSecretScalar(size_t words);

}  // namespace siglane
