// Where a stored key's scalar lives, and where a new one comes from.

#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "crypto/field/integer.h"
#include "crypto/secret/secret_memory.h"

namespace siglane {

struct ReleaseSecretScalar {
  void operator()(Int256* scalar) const;
};

// 32 bytes of locked memory: wiped on release, and zero in a forked child.
using SecretScalar = std::unique_ptr<Int256, ReleaseSecretScalar>;

// RESOURCE_EXHAUSTED if it cannot be locked.
absl::StatusOr<SecretScalar> NewSecretScalar();

[[nodiscard]] bool DrawKeyBytes(uint8_t (&bytes)[Int256::kBytes]);

// Offers random bytes to `make` until it does not refuse them as invalid.
template <class Key, class Make>
absl::StatusOr<Key> FromRandomBytes(const Make& make) {
  // One draw in 2^32 is out of range, so a run of them means a broken source.
  uint8_t bytes[Int256::kBytes];
  for (int attempt = 0; attempt < 4 && DrawKeyBytes(bytes); ++attempt) {
    absl::StatusOr<Key> key = make(bytes);
    Wipe(bytes, sizeof(bytes));
    if (!absl::IsInvalidArgument(key.status())) return key;
  }
  return absl::UnavailableError("the random source has failed");
}

}  // namespace siglane
