#include "server/services/offered_curves.h"

#include <algorithm>

#include "base/errors.h"
#include "base/status_macros.h"
#include "proto/wire_curves.h"
#include "server/config/curves.h"
#include "server/monitoring/log.h"

namespace siglane::server {

OfferedCurves::OfferedCurves(const Options& options, const Backend& backend)
    : backend_(backend),
      binary_curves_(options.binary_curves),
      curves_(CurvesThatAreOn(options)) {}

absl::StatusOr<const Curve*> OfferedCurves::Find(
    const StatedCurve& stated) const {
  if (stated.number == v1::CURVE_UNSPECIFIED) return &kDefaultCurve;
  if (stated.number == v1::CURVE_BINARY && !binary_curves_) {
    return BinaryCurvesAreOff();
  }
  const Curve* curve = CurveOnTheWire(stated.number, stated.binary_name);
  if (curve != nullptr) {
    RETURN_IF_ERROR(backend_.SelfTestOnce(*curve));
    return curve;
  }
  std::string names;
  for (const Curve* offered : curves_) {
    if (offered->form != Curve::Form::kBinary) continue;
    absl::StrAppend(&names, names.empty() ? "" : ", ", offered->name);
  }
  return Invalid("binary_curve is ", Quoted(stated.binary_name.substr(0, 64)),
                 ", which is not one of ", names);
}

size_t OfferedCurves::SliceSize(const Curve& curve) const {
  // Their kernels gain little from the back end's lanes.
  if (curve.form == Curve::Form::kBinary) {
    return std::max<size_t>(64, backend_.slice_size() / 4);
  }
  // The cost grows faster than this, but so small a slice would share its
  // inversions among too few items.
  const size_t shrink = curve.bits > 384 ? 4 : curve.bits > 256 ? 2 : 1;
  return backend_.slice_size() / shrink;
}

ItemsByCurve::ItemsByCurve(const OfferedCurves& curves,
                           bool (Curve::*can)() const,
                           const std::string& method,
                           const std::vector<std::string>& results,
                           Metrics& metrics)
    : totals_(
          std::make_shared<absl::node_hash_map<const Curve*, ResultTotals>>()) {
  for (const Curve* curve : curves.all()) {
    if (!(curve->*can)()) continue;
    totals_->try_emplace(curve);
    for (size_t i = 0; i < results.size(); ++i) {
      metrics.AddCounter(
          "siglane_curve_items_total",
          "Items of the batches answered, by curve, method and result.",
          [totals = totals_, curve, i] { return totals->at(curve)[i].load(); },
          {{"curve", curve->label},
           {"method", method},
           {"result", results[i]}});
    }
  }
}

}  // namespace siglane::server
