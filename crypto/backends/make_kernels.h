// Instantiates a curve's algorithms on an instruction set. Include it after
// prelude.h, inside the back end's target region.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/backends/prelude.h"
#include "crypto/backends/probes.h"
#include "crypto/ec/hash_each.h"
#include "crypto/ec/points.h"
#include "crypto/ec/rfc6979_lanes.h"
#include "crypto/ec/secret_mul.h"
#include "crypto/ec/sign.h"
#include "crypto/ec/tables.h"
#include "crypto/ec/verify.h"
#include "crypto/x25519/base_mul.h"
#include "crypto/x25519/ladder.h"

namespace siglane::ec {
namespace {

template <class C>
struct WeierstrassKernels {
  using F = typename C::Field;

  using Int = typename C::Int;

  static const Table& VerifyingTable() {
    // Never destroyed: other threads may still verify while the process exits.
    static const auto* const kTable = new GeneratorTable(
        C::kCurve, C::kCurve.generator_width, BuildTablesVartime<C>);
    return kTable->table();
  }

  static const SecretTable<C>& SigningTable() {
    // On the heap, so that a curve that is not in use takes no memory.
    static const auto* const kTable = new SecretTable<C>(
        GeneratorTable(C::kCurve, SecretTable<C>::kWidth, BuildTablesVartime<C>)
            .table());
    return *kTable;
  }

  static absl::Span<Nonce<Int>> AsNonces(const Slots& slots) {
    return {reinterpret_cast<Nonce<Int>*>(slots.bytes().data()), slots.size()};
  }

  static size_t Complete(Slots nonces, Arena arena) {
    return CompleteNonces(SigningTable(), AsNonces(nonces), arena);
  }

  static size_t Sign(const uint64_t* key, absl::Span<const Digest> digests,
                     Slots nonces, absl::Span<Signature> signatures) {
    return ComputeS<C>(*reinterpret_cast<const Int*>(key), digests,
                       AsNonces(nonces), signatures);
  }

  static size_t MultiplyGenerator(absl::Span<PointJob> jobs, Arena arena) {
    return GeneratorMultiples(
        SigningTable(), Groups<F>(jobs.size()),
        [&](size_t g, size_t lane) {
          return ScalarOf<F>(jobs[ItemAt<F>(g, lane, jobs.size())]);
        },
        [&](size_t g, const Affine<F>& point, typename F::Mask on_curve) {
          StoreProducts(point, on_curve, g, jobs);
        },
        arena);
  }

  static void Verify(absl::Span<VerifyJob* const> jobs, Arena arena) {
    VerifyVartime<C>(VerifyingTable(), jobs, arena);
  }

  static constexpr Kernels kAll = {
      .curve = &C::kCurve,
      .lanes = F::kLanes,
      // One group, beside the points and jobs that wait for an inversion.
      .least_scratch = kBytesPerGroup<C> * 4 / 3 + (16 << 10),
      .multiply_generator = MultiplyGenerator,

      .complete_nonces = Complete,
      .compute_s = Sign,
      .is_on_curve_vartime = IsOnCurveVartime<C>,
      .solve_for_y = SolveForY<C>,
      .build_tables_vartime = BuildTablesVartime<C>,

      .verify_vartime = Verify,
      .radix_bits = F::kRadixBits,
      .scalar_radix_bits = C::Scalars::kRadixBits,
      .field_op = ProbeField<C>,
      .multiply_repeatedly = MultiplyRepeatedly<F>,
      .invert = InvertAlone<F>,
      .multiply_vartime = MultiplyPointsVartime<C>,
      .generator_table = VerifyingTable,
  };
};

// `Isa` names its fields: Residue<Modulus>, and for X25519 Words25519 and
// Ladder25519. HashWord is a vector of uint32_t, or void if it has none.
// kLeastToSign is as in Kernels.
template <const Curve& kCurve, class Isa>
consteval Kernels MakeKernels() {
  if constexpr (kCurve.signs()) {
    using C = CurveOver<kCurve, Isa>;
    Kernels kernels = WeierstrassKernels<C>::kAll;
    kernels.least_to_sign = Isa::kLeastToSign;
    if constexpr (kCurve.sm2) {
      kernels.compute_scalars_vartime =
          ComputeSm2ScalarsVartime<typename C::Scalars>;
    } else {
      kernels.compute_scalars_vartime =
          ComputeScalarsVartime<typename C::Scalars>;
    }
    if constexpr (kCurve.agrees()) kernels.multiply_points = MultiplyPoints<C>;
    if constexpr (!std::is_void_v<typename Isa::HashWord> &&
                  kCurve.bits % 64 == 0) {
      kernels.first_candidates =
          FirstCandidates<kCurve, typename Isa::HashWord>;
      kernels.hash_each_vartime =
          LaneHasher<kCurve, typename Isa::HashWord>::HashEachVartime;
    }
    return kernels;
  } else {
    using W = typename Isa::Words25519;
    return {
        .curve = &kCurve,
        .lanes = W::kLanes,
        .multiply_generator = x25519::MultiplyBase<W>,
        .multiply_points = x25519::MultiplyPoints<typename Isa::Ladder25519>};
  }
}

}  // namespace
}  // namespace siglane::ec

// Defines the function `name` of kernels.h for SIGLANE_CURVE, which the build
// sets. It goes outside the target region.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define SIGLANE_DEFINE_KERNELS(name, Isa)                        \
  template <const Curve& kCurve>                                 \
  const Kernels& name() {                                        \
    static constexpr auto kAll = ec::MakeKernels<kCurve, Isa>(); \
    return kAll;                                                 \
  }                                                              \
  template const Kernels& name<SIGLANE_CURVE>()
// NOLINTEND(bugprone-macro-parentheses)
