#include "precompute/signer.h"

#include <algorithm>

#include "precompute/rfc6979.h"

namespace siglane {

absl::Status Signer::Sign(const PrivateKey& key, Hash hash,
                          absl::Span<const Digest> digests,
                          absl::Span<Signature> signatures) {
  for (size_t done = 0; done < digests.size();) {
    const absl::StatusOr<size_t> count =
        SignSome(key, hash, digests.subspan(done), signatures.subspan(done));
    if (!count.ok()) {
      std::ranges::fill(signatures, Signature{});
      return count.status();
    }
    done += *count;
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> Signer::SignSome(const PrivateKey& key, Hash hash,
                                        absl::Span<const Digest> digests,
                                        absl::Span<Signature> signatures) {
  absl::Span<Nonce> nonces;
  if (pool_ != nullptr) nonces = lease_.Take(*pool_, digests.size());
  if (!nonces.empty()) {
    pooled_ += nonces.size();
  } else {
    nonces = own_.subspan(0, digests.size());
    absl::Status status = MakeNonces(key, hash, digests, 0, nonces);
    if (!status.ok()) return status;
    if (mode_ == NonceMode::kPool) shortfall_ += nonces.size();
  }

  const size_t count = nonces.size();
  if (maker_.backend->Sign(key, digests.first(count), nonces,
                           signatures.first(count)) != 0) {
    for (size_t i = 0; i < count; ++i) {
      if (signatures[i] != Signature{}) continue;
      absl::Status status = SignAgain(key, hash, digests[i], signatures[i]);
      if (!status.ok()) return status;
    }
  }
  return count;
}

absl::Status Signer::SignAgain(const PrivateKey& key, Hash hash,
                               const Digest& digest, Signature& signature) {
  constexpr int kAttempts = 3;
  for (int attempt = 1; attempt < kAttempts; ++attempt) {
    ++faults_;
    absl::Status status =
        MakeNonces(key, hash, {&digest, 1}, attempt, own_.first(1));
    if (!status.ok()) return status;
    if (maker_.backend->Sign(key, {&digest, 1}, own_.first(1),
                             {&signature, 1}) == 0) {
      return absl::OkStatus();
    }
  }
  return absl::InternalError(
      "signing keeps failing its own checks: the memory or the CPU is faulty, "
      "or "
      "the key was wiped");
}

absl::Status Signer::MakeNonces(const PrivateKey& key, Hash hash,
                                absl::Span<const Digest> digests, int attempt,
                                absl::Span<Nonce> nonces) {
  if (mode_ == NonceMode::kPool) return maker_.MakeRandom(nonces);

  // A hedged nonce's k first holds the randomness that it is derived with.
  const bool hedged = mode_ == NonceMode::kHedged;
  if (hedged) {
    absl::Status status = maker_.generator.Draw(nonces);
    if (!status.ok()) return status;
  }
  for (size_t i = 0; i < nonces.size(); ++i) {
    Int256& k = nonces[i].k;
    const ByteView extra(reinterpret_cast<const uint8_t*>(&k),
                         hedged ? sizeof(k) : 0);
    DeriveNonce(hash, key, digests[i], extra, attempt, k);
  }
  // This also wipes the stack that DeriveNonce used.
  maker_.backend->CompleteNonces(nonces, maker_.scratch.bytes());
  return absl::OkStatus();
}

}  // namespace siglane
