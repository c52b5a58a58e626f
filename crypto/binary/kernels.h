#pragma once

#include "crypto/backends/kernels.h"
#include "crypto/curves/curve.h"

namespace siglane {

// The kernels of a curve of crypto/binary/curves.h, set up at the first call.
// They use the CPU's carry-less multiplication if it has any, unless
// `portable`. They have one lane, no tables and none of the entries for tests.
const Kernels& BinaryKernels(const Curve& curve, bool portable);

}  // namespace siglane
