// The back ends, and one more that runs the
// IFMA back end's logic on any CPU.

#pragma once

#include <string_view>
#include <vector>

#include "crypto/backend.h"
#include "crypto/backends/kernels.h"
#include "crypto/backends/table.h"

namespace siglane {

template <const Curve& kCurve>
const Kernels& EmulatedKernels();

namespace test {

// Slowest first, and then "emulated_lanes".
const std::vector<BackendRow>& TestedBackendRows();

// Null if this CPU or this build lacks it. It has had no self-test.
const Backend* TestedBackend(std::string_view name);

// The named binary curves, and a generic one of each size, which this defines
// under OpenSSL's names for them.
const std::vector<const Curve*>& TestedBinaryCurves();

// `real`, but for one curve's kernels.
Backend WithKernels(const Backend& real, const Kernels& wide,
                    const Kernels& narrow);

}  // namespace test
}  // namespace siglane
