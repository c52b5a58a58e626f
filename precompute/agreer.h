#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "crypto/agreement.h"

namespace siglane {

class Supplier;

// Agrees on keys, on one thread at a time. It takes no lock and never waits for
// a filler.
//
// `peers` are encoded as PublicKey::Parse takes them. Each gets a
// result that is kOk or kBadPublicKey, and the caller wipes those. After an
// error they are wiped already: UNAVAILABLE if the random source or a guard
// fails, INTERNAL after repeated faults.
class Agreer {
 public:
  explicit Agreer(Supplier& supplier) : supplier_(supplier) {}

  absl::Status Derive(const PrivateKey& key, absl::Span<const ByteView> peers,
                      absl::Span<Derivation> results);

  // With a new key pair for each peer, whose public half is the result's share.
  absl::Status DeriveEphemeral(const Curve& curve,
                               absl::Span<const ByteView> peers,
                               absl::Span<Derivation> results);

 private:
  Supplier& supplier_;
};

}  // namespace siglane
