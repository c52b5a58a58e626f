// Whether a generic curve is sound, after SEC 1, section 3.1.2.2.1.

#pragma once

#include "absl/status/statusor.h"
#include "crypto/binary/parameters.h"
#include "crypto/curves/curve.h"

namespace siglane::binary {

// The curve with its whole generator, its cofactor and its example, or what is
// wrong with it.
absl::StatusOr<Curve> Validate(const Parameters& parameters);

}  // namespace siglane::binary
