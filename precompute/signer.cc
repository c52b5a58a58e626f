#include "precompute/signer.h"

#include "base/status_macros.h"
#include "precompute/pool/supplier.h"
#include "precompute/rfc6979.h"

namespace siglane {
namespace {

const Material& NoncesOf(const Supplier& supplier, const PrivateKey& key) {
  return supplier.materials().Of(key.curve(), Material::kNonces);
}

}  // namespace

const Backend& Signer::backend() const { return supplier_.backend(); }

absl::Status Signer::Sign(const PrivateKey& key, Hash hash,
                          absl::Span<const Digest> digests,
                          absl::Span<Signature> signatures) {
  const auto sign_all = [&] {
    for (size_t done = 0; done < digests.size();) {
      ASSIGN_OR_RETURN(
          const size_t count,
          SignSome(key, hash, digests.subspan(done), signatures.subspan(done)));
      done += count;
    }
    return absl::OkStatus();
  };
  // A deterministic nonce is bound to its digest, in any number of copies.
  absl::Status status = mode_ == NonceMode::kDeterministic
                            ? sign_all()
                            : supplier_.guard().Run(sign_all);
  if (!status.ok()) {
    Wipe(signatures.data(), signatures.size() * sizeof(Signature));
  }
  return status;
}

absl::StatusOr<size_t> Signer::SignSome(const PrivateKey& key, Hash hash,
                                        absl::Span<const Digest> digests,
                                        absl::Span<Signature> signatures) {
  ASSIGN_OR_RETURN(const auto nonces, NoncesFor(key, hash, digests, 0));
  const size_t count = nonces.size();
  if (backend().Sign(key, digests.first(count), nonces,
                     signatures.first(count)) != 0) {
    for (size_t i = 0; i < count; ++i) {
      if (signatures[i] != Signature{}) continue;
      RETURN_IF_ERROR(SignAgain(key, hash, digests[i], signatures[i]));
    }
  }
  return count;
}

absl::Status Signer::SignAgain(const PrivateKey& key, Hash hash,
                               const Digest& digest, Signature& signature) {
  constexpr int kAttempts = 3;
  for (int attempt = 1; attempt < kAttempts; ++attempt) {
    ++supplier_.counts(NoncesOf(supplier_, key)).faults;
    ASSIGN_OR_RETURN(const auto nonce,
                     NoncesFor(key, hash, {&digest, 1}, attempt));
    if (backend().Sign(key, {&digest, 1}, nonce, {&signature, 1}) == 0) {
      return absl::OkStatus();
    }
  }
  return absl::InternalError(
      "signing keeps failing its own checks: the memory or the CPU is faulty, "
      "or the key was wiped");
}

absl::StatusOr<Slots> Signer::NoncesFor(const PrivateKey& key, Hash hash,
                                        absl::Span<const Digest> digests,
                                        int attempt) {
  const Material& material = NoncesOf(supplier_, key);
  if (mode_ == NonceMode::kPool) {
    return supplier_.Take(material, digests.size(), attempt > 0);
  }

  const Slots nonces = supplier_.Blanks(key.curve(), digests.size());
  // A hedged nonce's k first holds the randomness that it is derived with.
  const bool hedged = mode_ == NonceMode::kHedged;
  if (hedged) {
    RETURN_IF_ERROR(supplier_.Draw(material, nonces).status());
  }
  DeriveNonces(backend(), hash, key, digests.first(nonces.size()), hedged,
               attempt, nonces);
  // This also wipes the stack that Draw and DeriveNonces used.
  backend().CompleteNonces(nonces, supplier_.scratch());
  return nonces;
}

}  // namespace siglane
