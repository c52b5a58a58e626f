#include "crypto/primitives.h"

#include <memory>

#include "crypto/backends/kernels.h"
#include "crypto/curves/p256.h"
#include "crypto/field/modular_inverse.h"
#include "crypto/huge_pages.h"

namespace siglane {
namespace {

constexpr size_t kRounds = 256;
constexpr size_t kScalars = 256;
constexpr size_t kPoints = 64;

// Each run feeds on the last one's results.
struct State {
  ec::Arena arena() const { return ec::Arena(memory.bytes()); }

  HugePages memory = HugePages::Require(p256::kPublicArenaBytes);
  Int256 residue = p256::kGeneratorX;
  std::vector<Int256> scalars;
  std::vector<p256::PointJob> jobs;
  std::vector<p256::Coordinates> points{kScalars,
                                        {p256::kGeneratorX, p256::kGeneratorY}};
};

}  // namespace

std::vector<Primitive> Primitives(const Backend& backend) {
  const p256::Kernels* kernels = &backend.KernelsFor(kScalars);
  const auto state = std::make_shared<State>();
  for (uint64_t i = 0; i < kScalars; ++i) {
    state->scalars.push_back(ModularInverse({{i + 1000}}, p256::Order::kValue));
  }
  for (const Int256& scalar : state->scalars) {
    state->jobs.push_back({.scalar = &scalar});
  }
  return {
      {"field_mul", 4 * kernels->lanes * kRounds,
       [=] {
         state->residue = kernels->multiply_repeatedly(state->residue, kRounds);
       }},
      {"inversion", 1,
       [=] {
         state->residue = ModularInverse(state->residue, p256::Prime::kValue);
       }},
      {"generator_mul", kScalars,
       [=] {
         kernels->multiply_generator(absl::MakeSpan(state->jobs),
                                     state->arena());
       }},
      {"point_mul", kPoints,
       [=] {
         kernels->multiply_vartime(
             state->scalars, {state->points.data(), kPoints}, state->arena());
       }},
  };
}

}  // namespace siglane
