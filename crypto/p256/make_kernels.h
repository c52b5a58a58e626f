// Instantiates crypto/ec for one back end. Include it after prelude.h, inside
// the back end's target region.

#pragma once

#include <cstddef>

#include "crypto/ec/sign.h"
#include "crypto/ec/tables.h"
#include "crypto/ec/verify.h"
#include "crypto/p256/points.h"
#include "crypto/p256/prelude.h"
#include "crypto/p256/probes.h"

namespace siglane::p256 {
namespace {

template <class C>
struct KernelsOf {
  using F = typename C::Field;
  using S = typename C::Scalars;

  static const Table& VerifyingTable() {
    // Never destroyed: other threads may still verify while the process exits.
    static const auto* const kTable = new GeneratorTable(
        GeneratorTable::kVerifyingWidth, ec::BuildTablesVartime<F, TableJob>);
    return kTable->table();
  }

  static const ec::SecretTable<C>& SigningTable() {
    static const ec::SecretTable<C> kTable(
        GeneratorTable(ec::SecretTable<C>::kWidth,
                       ec::BuildTablesVartime<F, TableJob>)
            .table());
    return kTable;
  }

  static size_t CompleteNonces(absl::Span<Nonce> nonces, ec::Arena arena) {
    return ec::CompleteNonces(SigningTable(), nonces, arena);
  }

  static size_t MultiplyGenerator(absl::Span<const Int256> scalars,
                                  absl::Span<Coordinates> points,
                                  ec::Arena arena) {
    return ec::GeneratorMultiples(
        SigningTable(), ec::Groups<F>(scalars.size()),
        [&](size_t g, size_t lane) -> auto& {
          return scalars[ec::ItemAt<F>(g, lane, scalars.size())];
        },
        [&](size_t g, const ec::Affine<F>& point, typename F::Mask on_curve) {
          StoreCoordinates<F>(
              {Select(on_curve, point.x, F{}), Select(on_curve, point.y, F{})},
              g, points);
        },
        arena);
  }

  static void VerifyVartime(absl::Span<VerifyJob* const> jobs,
                            ec::Arena arena) {
    ec::VerifyVartime<C>(VerifyingTable(), jobs, arena);
  }

  static constexpr Kernels kAll = {
      .lanes = F::kLanes,
      .radix_bits = F::kRadixBits,
      .complete_nonces = CompleteNonces,
      .multiply_generator = MultiplyGenerator,
      .compute_s = ec::ComputeS<S, Digest, Signature>,
      .is_on_curve_vartime = IsOnCurveVartime<C>,
      .solve_for_y = SolveForY<C>,
      .build_tables_vartime = ec::BuildTablesVartime<F, TableJob>,
      .compute_scalars_vartime = ec::ComputeScalarsVartime<S, VerifyJob>,
      .verify_vartime = VerifyVartime,
      .field_op = ProbeField<C>,
      .multiply_repeatedly = MultiplyRepeatedly<F>,
      .multiply_vartime = MultiplyPointsVartime<C>,
      .generator_table = VerifyingTable,
  };
};

}  // namespace
}  // namespace siglane::p256
