// Key agreement, for us and for OpenSSL.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "crypto/backend.h"
#include "loadtest/measure/race.h"

namespace siglane::loadtest {

enum class Agreement : uint8_t { kEcdh, kX25519Shared, kX25519Public };

// A secret key and a peer, both new, and OpenSSL's answer for them.
struct AgreementSample {
  using Bytes = std::array<uint8_t, 32>;

  explicit AgreementSample(Agreement kind);
  absl::Status Check(const uint8_t* answer) const;

  PrivateKey key;
  PublicKey peer;
  Bytes secret;  // As PrivateKey::FromBytes takes it.
  Bytes expected = {};
};

// Each item's peer is parsed and validated.
std::unique_ptr<Contender> Agreeing(const Backend& backend, Agreement kind,
                                    size_t batch);
// With its context and its peer prepared beforehand.
std::unique_ptr<Contender> OpenSslAgreeing(Agreement kind);
// Eight lanes, handed parsed peers. Null if CryptoMbObstacle() names one.
std::unique_ptr<Contender> CryptoMbAgreeing(Agreement kind);

}  // namespace siglane::loadtest
