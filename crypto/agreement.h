// Diffie-Hellman in batches, in constant time. `scratch` is as for
// Backend::CompleteNonces: secret memory, which is left wiped.

#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "crypto/agreement_key.h"
#include "crypto/backend.h"

namespace siglane {

// An ephemeral key, for one use. Like a nonce, it cannot be copied and stays in
// the secret memory where it was made. All zeros means spent.
struct KeyPair {
  KeyPair() = default;
  KeyPair(const KeyPair&) = delete;
  KeyPair& operator=(const KeyPair&) = delete;

  Int256 scalar;  // In [1, n - 1] for P-256; anything but zero for X25519.
  Int256 x;
  Int256 y;
};

// The answer for one peer. The caller wipes it.
struct Derivation {
  enum class Status : uint8_t {
    kOk,
    kBadPublicKey,  // Unreadable, off P-256, or of low order on X25519.
    kFault,         // Our key was spent or lost, or the arithmetic went wrong.
  };

  ByteView share() const { return {share_bytes, share_size}; }

  // Both are empty, or zeros, unless the status is kOk.
  uint8_t secret[Int256::kBytes];
  uint8_t share_bytes[kMaxShareSize];  // An ephemeral key's public half.
  uint8_t share_size;
  Status status;
};

// Given each pair's scalar, computes its public half. After a fault that is
// zero, and the pair will not derive.
void CompleteKeyPairs(const Backend& backend, Curve curve,
                      absl::Span<KeyPair> pairs, absl::Span<uint8_t> scratch);

// `peers` are encoded as AgreementPublicKey::Parse takes them. Returns the
// number of results that are kFault.
[[nodiscard]] size_t Derive(const Backend& backend, const AgreementKey& key,
                            absl::Span<const ByteView> peers,
                            absl::Span<Derivation> results,
                            absl::Span<uint8_t> scratch);

// The same with a pair for each peer. It wipes them all.
[[nodiscard]] size_t Derive(const Backend& backend, Curve curve,
                            absl::Span<KeyPair> pairs,
                            absl::Span<const ByteView> peers,
                            absl::Span<Derivation> results,
                            absl::Span<uint8_t> scratch);

}  // namespace siglane
