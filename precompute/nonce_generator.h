#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "crypto/backend.h"
#include "crypto/bytes.h"

namespace siglane {

// One thread's random source: OpenSSL's SP 800-90A CTR_DRBG, with AES-256. It
// takes a new seed from the kernel for every request, so the state that rests
// in OpenSSL's unlocked heap predicts nothing, and a fork or clone shares no
// output. It has no parent generator, and so no lock in common with another
// thread.
class NonceGenerator {
 public:
  // `secret` goes into every request, so that nonces stay unpredictable to one
  // who can predict the kernel's seeds. It must outlive the generator.
  static absl::StatusOr<NonceGenerator> Create(ByteView secret);

  // UNAVAILABLE if the source has failed.
  absl::Status Generate(absl::Span<uint8_t> bytes);

  // Gives each nonce a uniform k in [1, n - 1]. After an error all are spent.
  absl::Status Draw(absl::Span<Nonce> nonces);

 private:
  struct Free {
    void operator()(EVP_RAND_CTX* context) const;
  };

  NonceGenerator() = default;

  std::unique_ptr<EVP_RAND_CTX, Free> context_;
  ByteView secret_;
};

// Rejection sampling: replaces each k outside [1, n - 1] with 32 bytes from
// `redraw`, until it is inside. UNAVAILABLE if that takes implausibly long.
absl::Status RejectOutOfRange(
    absl::Span<Nonce> nonces,
    absl::FunctionRef<absl::Status(absl::Span<uint8_t>)> redraw);

}  // namespace siglane
