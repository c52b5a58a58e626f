// Diffie-Hellman in batches, in constant time. `scratch` is as for
// Backend::CompleteNonces: secret memory, which is left wiped.

#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "crypto/backend.h"

namespace siglane {

// The answer for one peer. The caller wipes it.
struct Derivation {
  enum class Status : uint8_t {
    kOk,
    kBadPublicKey,  // Unreadable, off the curve, or of low order.
    kFault,         // Our key was spent or lost, or the arithmetic went wrong.
  };

  ByteView secret() const { return {secret_bytes, secret_size}; }
  // An ephemeral key's public half.
  ByteView share() const { return {share_bytes, share_size}; }

  Status status;
  // Both are empty unless the status is kOk.
  uint8_t secret_size;
  uint8_t share_size;
  uint8_t secret_bytes[sizeof(Number)];
  uint8_t share_bytes[kMaxPointBytes];
};

// Given each pair's scalar, computes its public half. After a fault that is
// zero, and the pair will not derive.
void CompleteKeyPairs(const Backend& backend, Slots pairs,
                      absl::Span<uint8_t> scratch);

// `peers` are encoded as PublicKey::Parse takes them. Returns the
// number of results that are kFault.
[[nodiscard]] size_t Derive(const Backend& backend, const PrivateKey& key,
                            absl::Span<const ByteView> peers,
                            absl::Span<Derivation> results,
                            absl::Span<uint8_t> scratch);

// The same with a pair for each peer. It wipes them all.
[[nodiscard]] size_t Derive(const Backend& backend, Slots pairs,
                            absl::Span<const ByteView> peers,
                            absl::Span<Derivation> results,
                            absl::Span<uint8_t> scratch);

}  // namespace siglane
