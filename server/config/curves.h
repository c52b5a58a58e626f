// What --binary-curves and --curve turn on.

#pragma once

#include <vector>

#include "absl/status/status.h"
#include "crypto/curves/curve.h"
#include "server/config/options.h"

namespace siglane::server {

// Reads the file of each --curve. Once, before any key is loaded.
absl::Status DefineCurves(const Options& options);

// After that: the curves that the server serves.
std::vector<const Curve*> CurvesThatAreOn(const Options& options);

// FAILED_PRECONDITION, and names the flag.
absl::Status BinaryCurvesAreOff();

inline absl::Status CheckCurveIsOn(const Curve& curve, bool binary_curves) {
  return binary_curves || curve.form != Curve::Form::kBinary
             ? absl::OkStatus()
             : BinaryCurvesAreOff();
}

}  // namespace siglane::server
