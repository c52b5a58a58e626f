#include "precompute/material.h"

namespace siglane {
namespace {

void CompleteNonces(const Backend& backend, absl::Span<uint8_t> items,
                    absl::Span<uint8_t> scratch) {
  backend.CompleteNonces(ItemsIn<Nonce>(items), scratch);
}

constexpr Recipe kRecipes[kMaterialCount] = {
    {"siglane ECDSA nonce", sizeof(Nonce), true, 6, CompleteNonces},
};

}  // namespace

const Recipe& RecipeOf(Material material) { return kRecipes[material]; }

}  // namespace siglane
