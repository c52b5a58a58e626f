// The curves as people name them.

#pragma once

#include <string>
#include <string_view>

#include "crypto/curves/curve.h"

namespace siglane {

// Takes a name of NIST, SEC, OpenSSL or the wire contract in any case, and the
// name of a generic curve that has been defined. Null for any other.
const Curve* CurveCalled(std::string_view name);

// All the curves, or those that sign, for a message: "P-256, P-384, ...".
std::string CurveNames(bool signing = false);

}  // namespace siglane
