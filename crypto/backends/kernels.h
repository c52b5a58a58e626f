// The entry points of one curve on one back end.

#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "crypto/curves/curve.h"
#include "crypto/ec/arena.h"
#include "crypto/ec/types.h"
#include "crypto/hash.h"
#include "crypto/secret/slots.h"
#include "crypto/signature.h"

namespace siglane {

// Enough for any kernel that works on public values.
constexpr size_t PublicArenaBytes(const Curve& curve) {
  return curve.words() * curve.words() << 16;
}
// As deep as a kernel leaves secrets on the stack. A test checks it.
constexpr size_t KernelStackBytes(const Curve& curve) {
  return curve.words() << 14;
}
// The most jobs in one call of compute_scalars_vartime.
inline constexpr size_t kMaxVerifyJobs = 2048;
inline constexpr size_t kMaxSmallTableJobs = 64;

// Operations on residues in Montgomery form, for tests.
enum class FieldOp {
  kAdd,
  kSubtract,
  kNegate,
  kHalve,
  kMultiply,
  kSquare,
  kInvert,  // Lanes share it, so none may be zero.
  // (4(a - b))^2 - 8(a + b) a, which takes lazy reduction to its limits.
  kLazyFormula,
  kIsZeroDifference,  // The integer 1 if a = b, else 0.
};

// No span that a kernel takes is empty.
struct Kernels {
  const Curve* curve;
  size_t lanes;
  size_t least_to_sign;  // The fewest items for which compute_s pays.
  size_t least_scratch;  // Of the kernels that work on secrets.

  // Each job's point becomes its scalar, which Curve::IsScalar accepts, times G
  // or times that point; after a fault, (0, 0). Like complete_nonces, they
  // return how many bytes of the arena they left secrets in.
  size_t (*multiply_generator)(absl::Span<ec::PointJob>, ec::Arena);
  size_t (*multiply_points)(absl::Span<ec::PointJob>, ec::Arena);

  // Only a curve that signs has the rest.
  size_t (*complete_nonces)(Slots, ec::Arena);
  // Sets part 1 of each slot to RFC 6979's first candidate for k, with SHA-256.
  // If `hedged`, part 0 holds the additional data. Null without vectors.
  void (*first_candidates)(const uint64_t* key, absl::Span<const Digest>,
                           bool hedged, Slots);
  // With SHA-256. Null without vectors.
  void (*hash_each_vartime)(absl::Span<const HashJob>);
  // Returns the number of failures.
  size_t (*compute_s)(const uint64_t* key, absl::Span<const Digest>, Slots,
                      absl::Span<Signature>);

  // Coordinates are in the field. The point must also be a multiple of G. `odd`
  // is a compressed point's bit, and y is meaningless if no point has that x.
  bool (*is_on_curve_vartime)(const Number& x, const Number& y);
  Number (*solve_for_y)(const Number& x, bool odd);

  // At most `lanes` jobs of one width, or kMaxSmallTableJobs of small tables.
  // Null unless the curve has_tables().
  void (*build_tables_vartime)(absl::Span<const ec::TableJob>, ec::Arena);
  void (*compute_scalars_vartime)(absl::Span<ec::VerifyJob>, ec::Arena);
  // The jobs' tables have one width, or are all null.
  void (*verify_vartime)(absl::Span<ec::VerifyJob* const>, ec::Arena);

  // These serve no request. They let tests and benchmarks reach the layers
  // below ECDSA.
  int radix_bits;         // Of the Montgomery form mod p,
  int scalar_radix_bits;  // and mod n.
  void (*field_op)(FieldOp, bool modulo_n, absl::Span<const Number> a,
                   absl::Span<const Number> b, absl::Span<Number>);
  // 4 * lanes * `rounds` multiplications mod p, in four independent chains.
  Number (*multiply_repeatedly)(const Number& seed, size_t rounds);
  Number (*invert)(const Number&);  // Mod p, shared with nothing.
  // As multiply_points, for at most 128 public jobs.
  void (*multiply_vartime)(absl::Span<ec::PointJob>, ec::Arena);
  const ec::Table& (*generator_table)();
};

// Each is defined in the file of its name, which is compiled once for each
// curve.
template <const Curve& kCurve>
const Kernels& PortableKernels();
template <const Curve& kCurve>
const Kernels& Arm64Kernels();
template <const Curve& kCurve>
const Kernels& AdxKernels();
template <const Curve& kCurve>
const Kernels& Avx2Kernels();
template <const Curve& kCurve>
const Kernels& Avx512Kernels();
template <const Curve& kCurve>
const Kernels& IfmaKernels();

}  // namespace siglane
