#pragma once

#include <string_view>
#include <vector>

#include "crypto/curves/p256.h"
#include "crypto/curves/p384.h"
#include "crypto/curves/p521.h"
#include "crypto/curves/sm2.h"
#include "crypto/curves/x25519.h"

namespace siglane {

// crypto/CMakeLists.txt compiles the kernels of each for every back end. Binary
// curves have theirs in crypto/binary, and none is larger than P-521.
using ServedCurves = CurveList<kP256, kX25519, kP384, kP521, kSm2>;

// For a key or a request that does not name its curve.
inline constexpr const Curve& kDefaultCurve = kP256;

// Those, then the named binary curves, and the generic ones defined so far.
std::vector<const Curve*> KnownCurves();

// By Curve::name. Null if there is none.
const Curve* FindCurve(std::string_view name);

}  // namespace siglane
