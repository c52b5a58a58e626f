#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <utility>

#include "absl/types/span.h"
#include "crypto/field/integer.h"
#include "crypto/keys/private_key.h"
#include "crypto/secret/secret_memory.h"

namespace siglane {

// A hash of every private key so far. It goes into each random request, so that
// nonces stay unpredictable to one who can predict the kernel's seeds.
class KeySecret {
 public:
  using Value = Integer<4>;  // From SHA-256.

  // `memory` has room for a Value.
  explicit KeySecret(SecretPages memory) : memory_(std::move(memory)) {}

  void Mix(absl::Span<const PrivateKey* const> keys);

  // Takes no lock. During Mix the words may be part old and part new.
  void CopyTo(Value& secret) const;

 private:
  std::atomic<uint64_t>* words() const {
    return reinterpret_cast<std::atomic<uint64_t>*>(memory_.bytes().data());
  }
  void Rehash(absl::Span<const PrivateKey* const> keys);

  const SecretPages memory_;
  std::mutex mixing_;
};

}  // namespace siglane
