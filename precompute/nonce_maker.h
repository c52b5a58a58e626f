#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "crypto/backend.h"
#include "crypto/secret_memory.h"
#include "precompute/nonce_generator.h"

namespace siglane {

// What one thread, filler or signer, makes nonces with.
struct NonceMaker {
  absl::Status MakeRandom(absl::Span<Nonce> nonces) {
    absl::Status status = generator.Draw(nonces);
    if (status.ok()) backend->CompleteNonces(nonces, scratch.bytes());
    return status;
  }

  const Backend* backend;
  NonceGenerator generator;
  SecretPages scratch;
};

inline absl::Span<Nonce> AsNonces(const SecretPages& pages, size_t count) {
  return {reinterpret_cast<Nonce*>(pages.bytes().data()), count};
}

}  // namespace siglane
