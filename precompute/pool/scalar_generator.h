#pragma once

#include <openssl/types.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "precompute/guards/clone_guard.h"
#include "precompute/pool/key_secret.h"
#include "precompute/pool/material.h"

namespace siglane {

// One thread's random source: OpenSSL's SP 800-90A CTR_DRBG,
// with AES-256. It takes a new seed from the kernel for every request, so the
// state that rests in OpenSSL's unlocked heap predicts nothing. It has no
// parent generator, and so no lock in common with another thread.
class ScalarGenerator {
 public:
  explicit ScalarGenerator(const KeySecret& secret) : secret_(secret) {}

  // UNAVAILABLE if the source has failed. Draw calls it when it must.
  absl::Status Start();

  // Has the next Draw differ between clones, even if no guard has noticed them.
  void ForgetSalt() { generation_.reset(); }

  // Gives each slot a uniform scalar, and zeroes the rest of it. `generation`
  // is the current one. After an error all are spent. The caller wipes the
  // stack.
  absl::Status Draw(const Material& material, const Generation& generation,
                    Slots slots);

 private:
  struct Free {
    void operator()(EVP_RAND_CTX* context) const;
  };

  absl::Status Generate(const Material& material, absl::Span<uint8_t> bytes);

  const KeySecret& secret_;
  std::unique_ptr<EVP_RAND_CTX, Free> context_;
  std::optional<Generation> generation_;
  // Drawn in generation_, and not from the kernel: a cloned machine may run for
  // a moment before its kernel learns that it has to reseed.
  std::array<uint64_t, 5> salt_ = {};
};

// Rejection sampling: cuts a random scalar to the bits of n, and replaces it
// from `redraw` until the curve takes it. UNAVAILABLE if that takes implausibly
// long.
absl::Status RejectOutOfRange(
    const Curve& curve, absl::Span<uint64_t> scalar,
    absl::FunctionRef<absl::Status(absl::Span<uint8_t>)> redraw);

}  // namespace siglane
