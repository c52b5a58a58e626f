// A mix of SignBatch and VerifyBatch calls, on 32-byte digests and DER.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "crypto/keys/public_key.h"
#include "loadtest/driver/connection.h"
#include "loadtest/driver/driver.h"
#include "loadtest/driver/workload.h"
#include "loadtest/measure/corpus.h"

namespace siglane::loadtest {

struct SigningKey {
  std::string id;
  PublicKey public_key;
};

// The server's key of that id, or its first if `id` is empty. NOT_FOUND if it
// has no such key on `curve`. Null allows any curve, and prefers P-256.
absl::StatusOr<SigningKey> FindSigningKey(const Connection& connection,
                                          const std::string& id,
                                          Seconds timeout,
                                          const Curve* curve = &kDefaultCurve);

struct SignatureMix {
  static constexpr size_t kMaxKeys = 1'000'000;

  // Each method's calls take these in turn.
  std::vector<size_t> batch_sizes = {1024};
  // Of the calls. The rest verify.
  unsigned sign_percent = 0;
  // Needed if any call signs.
  std::optional<SigningKey> signing_key;

  // The keys to verify with. Under Popularity::kNew the workload ends when each
  // has been used; otherwise its requests repeat.
  size_t keys = 1000;
  Popularity popularity = Popularity::kUniform;

  // If the run is known to be short, no more than it needs is prepared.
  std::optional<uint64_t> calls;

  const Curve* curve = &kDefaultCurve;  // Of every key.
};

absl::StatusOr<std::unique_ptr<Workload>> MakeSignatureWorkload(
    const SignatureMix& mix, const OnProgress& on_progress = {});

}  // namespace siglane::loadtest
