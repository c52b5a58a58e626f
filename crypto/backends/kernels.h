// A back end's entry points: the algorithms of crypto/ec over one pair of
// fields.

#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "crypto/ec/arena.h"
#include "crypto/ec/types.h"
#include "crypto/field/integer.h"
#include "crypto/hash.h"
#include "crypto/signature.h"
#include "crypto/x25519/kernels.h"

namespace siglane::p256 {

using Nonce = ec::Nonce<Int256>;
using PointJob = ec::PointJob<Int256>;
using Table = ec::Table<Int256, 256>;
using TableJob = ec::TableJob<Int256, Table>;
using VerifyJob = ec::VerifyJob<Int256, Table>;

// Enough for any kernel that works on public values.
inline constexpr size_t kPublicArenaBytes = size_t{1} << 20;
// The most jobs in one call of compute_scalars_vartime.
inline constexpr size_t kMaxVerifyJobs = 2048;

// Plain affine coordinates. (0, 0), which is off the curve, stands for no
// point.
struct Coordinates {
  Int256 x;
  Int256 y;
};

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
  size_t lanes;
  int radix_bits;  // Of the Montgomery form.

  // These three return how many bytes of the arena they left secrets in.
  size_t (*complete_nonces)(absl::Span<Nonce>, ec::Arena);
  // Each job's point becomes its scalar, in [1, n - 1], times G or times that
  // point; after a fault, (0, 0).
  size_t (*multiply_generator)(absl::Span<PointJob>, ec::Arena);
  size_t (*multiply_points)(absl::Span<PointJob>, ec::Arena);
  void (*compute_s)(const Int256& key, absl::Span<const Digest>,
                    absl::Span<const Nonce>, absl::Span<Signature>);

  // Coordinates are below p. The y is meaningless if no point has that x.
  bool (*is_on_curve_vartime)(const Coordinates&);
  Int256 (*solve_for_y)(const Int256& x);

  // At most `lanes` jobs, of one width.
  void (*build_tables_vartime)(absl::Span<const TableJob>, ec::Arena);
  void (*compute_scalars_vartime)(absl::Span<VerifyJob>, ec::Arena);
  // The jobs' tables have one width, or are all null.
  void (*verify_vartime)(absl::Span<VerifyJob* const>, ec::Arena);

  // The rest serve no request. They let tests and benchmarks reach the layers
  // below ECDSA.
  void (*field_op)(FieldOp, bool modulo_n, absl::Span<const Int256> a,
                   absl::Span<const Int256> b, absl::Span<Int256>);
  // 4 * lanes * `rounds` multiplications mod p, in four independent chains.
  Int256 (*multiply_repeatedly)(const Int256& seed, size_t rounds);
  // At most 64 points, each replaced by its multiple by a scalar in [1, n - 1].
  void (*multiply_vartime)(absl::Span<const Int256> scalars,
                           absl::Span<Coordinates>, ec::Arena);
  const Table& (*generator_table)();

  // The other curve, on the same instructions.
  const x25519::Kernels* x25519;
};

extern const Kernels kPortableKernels;
#if defined(__x86_64__)
extern const Kernels kAdxKernels;
extern const Kernels kIfmaKernels;
#endif

}  // namespace siglane::p256
