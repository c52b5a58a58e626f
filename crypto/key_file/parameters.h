// Which curve the ECParameters of RFC 5480 stand for.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "crypto/curves/curve.h"
#include "crypto/key_file/elements.h"

namespace siglane::key_file {

inline constexpr char kUndefinedCurve[] =
    " no --curve NAME=FILE defines; a server needs --binary-curves too";

// They are an object identifier, or explicit. An error's message follows a
// noun: "for the curve secp256k1, not ...".
absl::StatusOr<const Curve*> CurveOfParameters(const Element& parameters);

// The explicit parameters of the curve that OpenSSL has under this number.
// Empty if it has none.
std::string ExplicitParameters(int nid);

}  // namespace siglane::key_file
