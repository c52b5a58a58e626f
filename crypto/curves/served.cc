#include "crypto/curves/served.h"

namespace siglane {

std::vector<const Curve*> KnownCurves() {
  return {std::begin(ServedCurves::kAll), std::end(ServedCurves::kAll)};
}

const Curve* FindCurve(std::string_view name) {
  for (const Curve* curve : KnownCurves()) {
    if (curve->name == name) return curve;
  }
  return nullptr;
}

}  // namespace siglane
