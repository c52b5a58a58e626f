#include "precompute/pool/material.h"

namespace siglane {
namespace {

static_assert(offsetof(Nonce, k) == offsetof(Slot, scalar) &&
              offsetof(KeyPair, scalar) == offsetof(Slot, scalar));

void CompleteNonces(const Backend& backend, absl::Span<Slot> slots,
                    absl::Span<uint8_t> scratch) {
  backend.CompleteNonces(SlotsAs<Nonce>(slots), scratch);
}

template <Curve kCurve>
void CompletePairs(const Backend& backend, absl::Span<Slot> slots,
                   absl::Span<uint8_t> scratch) {
  CompleteKeyPairs(backend, kCurve, SlotsAs<KeyPair>(slots), scratch);
}

// A ready nonce saves nearly all of a signature, but a ready pair only the
// smaller part of an agreement.
constexpr Recipe kRecipes[kMaterialCount] = {
    {"siglane ECDSA nonce", true, 6, CompleteNonces},
    {"siglane P-256 ephemeral key", true, 1, CompletePairs<Curve::kP256>},
    {"siglane X25519 ephemeral key", false, 1, CompletePairs<Curve::kX25519>},
};

}  // namespace

const Recipe& RecipeOf(Material material) { return kRecipes[material]; }

}  // namespace siglane
