#include "server/config/curves.h"

#include <string>

#include "base/errors.h"
#include "crypto/curves/served.h"
#include "crypto/key_file.h"
#include "server/monitoring/log.h"

namespace siglane::server {

absl::Status DefineCurves(const Options& options) {
  if (!options.curve.empty() && !options.binary_curves) {
    return Invalid("--curve needs --binary-curves");
  }
  for (const std::string& value : options.curve) {
    const absl::StatusOr<const Curve*> curve = LoadGenericCurve(value);
    if (!curve.ok()) return Invalid("--curve: ", curve.status().message());
    LogInfo("curve ", (*curve)->name, ": over GF(2^", (*curve)->bits,
            "), with an order of ", (*curve)->order_bits, " bits");
  }
  return absl::OkStatus();
}

std::vector<const Curve*> CurvesThatAreOn(const Options& options) {
  if (options.binary_curves) return KnownCurves();
  return {std::begin(ServedCurves::kAll), std::end(ServedCurves::kAll)};
}

absl::Status BinaryCurvesAreOff() {
  return absl::FailedPreconditionError(
      "binary curves are deprecated, and are off unless the server has "
      "--binary-curves");
}

}  // namespace siglane::server
