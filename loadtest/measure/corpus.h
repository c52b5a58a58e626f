// Signed digests to verify, under throwaway keys.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "crypto/bytes.h"
#include "crypto/curves/served.h"
#include "crypto/hash.h"
#include "crypto/signature.h"

namespace siglane::loadtest {

using Sha256Digest = std::array<uint8_t, 32>;
using Spki = Bytes;

// Told how much of a long task is done, on the thread that began it.
using OnProgress = std::function<void(uint64_t done, uint64_t total)>;

enum class Popularity {
  kUniform,  // Every key equally often, in random order.
  kSkewed,   // Like the ASes of a full BGP table.
  kNew,      // Every key once.
};

// For each of `items`, which of `keys` signs it. kNew needs a key for each.
std::vector<uint32_t> DrawSigners(Popularity popularity, size_t keys,
                                  size_t items);

// The same for the same seed.
std::vector<Sha256Digest> RandomDigests(size_t count, uint64_t seed);

// On SM2 the same bytes stand for a digest of SM3.
inline Digest ToDigest(const Sha256Digest& digest,
                       const Curve& curve = kDefaultCurve) {
  return Digest::Leftmost(curve, digest);
}

struct DerSignature {
  DerSignature() = default;
  explicit DerSignature(const Signature& signature,
                        const Curve& curve = kDefaultCurve)
      : size(signature.Encode(curve, Encoding::kDer, bytes.data())) {}

  ByteView view() const { return {bytes.data(), size}; }

  std::array<uint8_t, ServedCurves::Largest(MaxSignatureSize)> bytes;
  uint8_t size;
};

struct SignedItem {
  uint32_t key;  // Into Corpus::keys.
  Sha256Digest digest;
  DerSignature signature;
  bool valid;  // Otherwise a bit of the digest was flipped after signing.
};

struct Corpus {
  // The first item is tampered with, and every hundredth after it.
  static constexpr size_t kTamperInterval = 100;

  // An item for each of `signers`. The keys are new on every call, and a large
  // corpus is made on every CPU.
  static absl::StatusOr<Corpus> Make(absl::Span<const uint32_t> signers,
                                     const OnProgress& on_progress = {},
                                     const Curve& curve = kDefaultCurve);

  std::vector<Spki> keys;  // Only those that signed an item.
  std::vector<SignedItem> items;
};

}  // namespace siglane::loadtest
