#pragma once

#include "crypto/curves/p256.h"
#include "crypto/curves/x25519.h"

namespace siglane {

// crypto/CMakeLists.txt compiles the kernels of each.
using ServedCurves = CurveList<kP256, kX25519>;

// For a key or a request that does not name its curve.
inline constexpr const Curve& kDefaultCurve = kP256;

}  // namespace siglane
