#include "precompute/nonce_generator.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/params.h>

#include <cstring>

#include "crypto/p256/constants.h"
#include "crypto/secret_memory.h"

namespace siglane {
namespace {

constexpr unsigned kStrength = 256;

absl::Status SourceFailed() {
  ERR_clear_error();
  return absl::UnavailableError("the random source has failed");
}

}  // namespace

void NonceGenerator::Free::operator()(EVP_RAND_CTX* context) const {
  EVP_RAND_CTX_free(context);
}

absl::StatusOr<NonceGenerator> NonceGenerator::Create(ByteView secret) {
  NonceGenerator generator;
  generator.secret_ = secret;
  EVP_RAND* algorithm = EVP_RAND_fetch(nullptr, "CTR-DRBG", nullptr);
  if (algorithm == nullptr) return SourceFailed();
  generator.context_.reset(EVP_RAND_CTX_new(algorithm, nullptr));
  EVP_RAND_free(algorithm);

  char cipher[] = "AES-256-CTR";
  const OSSL_PARAM parameters[] = {
      OSSL_PARAM_construct_utf8_string(OSSL_DRBG_PARAM_CIPHER, cipher, 0),
      OSSL_PARAM_construct_end()};
  if (generator.context_ == nullptr ||
      EVP_RAND_instantiate(generator.context_.get(), kStrength, 0, nullptr, 0,
                           parameters) != 1) {
    return SourceFailed();
  }
  return generator;
}

absl::Status NonceGenerator::Generate(absl::Span<uint8_t> bytes) {
  constexpr int kPredictionResistance = 1;
  if (EVP_RAND_generate(context_.get(), bytes.data(), bytes.size(), kStrength,
                        kPredictionResistance, secret_.data(),
                        secret_.size()) != 1) {
    Wipe(bytes.data(), bytes.size());
    return SourceFailed();
  }
  return absl::OkStatus();
}

absl::Status NonceGenerator::Draw(absl::Span<Nonce> nonces) {
  if (nonces.empty()) return absl::OkStatus();
  // One request fills the front of the nonces' own memory. Spreading it from
  // the back overwrites only what has been moved already.
  auto* drawn = reinterpret_cast<uint8_t*>(nonces.data());
  absl::Status status = Generate({drawn, nonces.size() * sizeof(Int256)});
  if (status.ok()) {
    for (size_t i = nonces.size(); i-- > 0;) {
      std::memmove(&nonces[i].k, drawn + i * sizeof(Int256), sizeof(Int256));
      nonces[i].k_inverse = nonces[i].r = {};
    }
    status = RejectOutOfRange(
        nonces, [this](absl::Span<uint8_t> bytes) { return Generate(bytes); });
  }
  if (!status.ok()) Wipe(nonces.data(), nonces.size() * sizeof(Nonce));
  return status;
}

absl::Status RejectOutOfRange(
    absl::Span<Nonce> nonces,
    absl::FunctionRef<absl::Status(absl::Span<uint8_t>)> redraw) {
  // One draw in 2^32 is out of range.
  constexpr int kMostRedraws = 4;
  for (Nonce& nonce : nonces) {
    // A rejected draw is not used, so rejecting it reveals nothing.
    for (int redraws = 0;
         Declassify(MaskIfInRange(nonce.k, p256::Order::kValue)) == 0;
         ++redraws) {
      if (redraws == kMostRedraws) return SourceFailed();
      absl::Status status =
          redraw({reinterpret_cast<uint8_t*>(&nonce.k), sizeof(nonce.k)});
      if (!status.ok()) return status;
    }
  }
  return absl::OkStatus();
}

}  // namespace siglane
