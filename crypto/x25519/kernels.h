// A back end's entry points for X25519 (RFC 7748).

#pragma once

#include <cstddef>

#include "absl/types/span.h"
#include "crypto/ec/arena.h"
#include "crypto/ec/types.h"
#include "crypto/field/integer.h"

namespace siglane::x25519 {

// x is a u-coordinate, and y is not used. The kernels clamp the scalar, and
// take any 256 bits for u.
using Job = ec::PointJob<Int256>;

// Both take at least one job, and return how many bytes of the arena they left
// secrets in.
struct Kernels {
  // u becomes X25519(scalar, u), which is zero for a point of low order.
  size_t (*multiply_points)(absl::Span<Job>, ec::Arena);
  // u becomes X25519(scalar, 9), or zero after a fault.
  size_t (*multiply_base)(absl::Span<Job>, ec::Arena);
};

extern const Kernels kPortableKernels;
#if defined(__x86_64__)
extern const Kernels kAdxKernels;
extern const Kernels kIfmaKernels;
#endif

}  // namespace siglane::x25519
