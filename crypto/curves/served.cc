#include "crypto/curves/served.h"

#include "crypto/binary/curves.h"

namespace siglane {

std::vector<const Curve*> KnownCurves() {
  std::vector<const Curve*> all;
  for (const absl::Span<const Curve* const> some :
       {absl::MakeConstSpan(ServedCurves::kAll), NamedBinaryCurves(),
        GenericBinaryCurves()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

const Curve* FindCurve(std::string_view name) {
  for (const Curve* curve : KnownCurves()) {
    if (curve->name == name) return curve;
  }
  return nullptr;
}

}  // namespace siglane
