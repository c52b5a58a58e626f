// Instantiates crypto/ec for one back end. Include it after prelude.h, inside
// the back end's target region.

#pragma once

#include <cstddef>

#include "crypto/backends/prelude.h"
#include "crypto/backends/probes.h"
#include "crypto/ec/points.h"
#include "crypto/ec/secret_mul.h"
#include "crypto/ec/sign.h"
#include "crypto/ec/tables.h"
#include "crypto/ec/verify.h"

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

  static size_t MultiplyGenerator(absl::Span<PointJob> jobs, ec::Arena arena) {
    return ec::GeneratorMultiples(
        SigningTable(), ec::Groups<F>(jobs.size()),
        [&](size_t g, size_t lane) -> auto& {
          return *jobs[ec::ItemAt<F>(g, lane, jobs.size())].scalar;
        },
        [&](size_t g, const ec::Affine<F>& point, typename F::Mask on_curve) {
          ec::StoreProducts(point, on_curve, g, jobs);
        },
        arena);
  }

  static void VerifyVartime(absl::Span<VerifyJob* const> jobs,
                            ec::Arena arena) {
    ec::VerifyVartime<C>(VerifyingTable(), jobs, arena);
  }

  static constexpr Kernels With(const x25519::Kernels& x25519) {
    return {
        .lanes = F::kLanes,
        .radix_bits = F::kRadixBits,
        .complete_nonces = CompleteNonces,
        .multiply_generator = MultiplyGenerator,
        .multiply_points = ec::MultiplyPoints<C>,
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
        .x25519 = &x25519,
    };
  }
};

}  // namespace
}  // namespace siglane::p256
