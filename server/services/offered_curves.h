// The curves that this server offers, and what the services need to know of
// each.

#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "crypto/backend.h"
#include "server/config/options.h"
#include "server/monitoring/metrics.h"
#include "server/rpc/service.h"
#include "server/services/requests.h"

namespace siglane::server {

// Immutable.
class OfferedCurves {
 public:
  OfferedCurves(const Options& options, const Backend& backend);

  const std::vector<const Curve*>& all() const { return curves_; }

  // The curve that a request states, once it has passed its self-test.
  absl::StatusOr<const Curve*> Find(const StatedCurve& stated) const;

  // The most items in a slice, so that one on a slow curve holds its worker
  // little longer than one on P-256 does.
  size_t SliceSize(const Curve& curve) const;

 private:
  const Backend& backend_;
  const bool binary_curves_;
  const std::vector<const Curve*> curves_;
};

// One method's part of siglane_curve_items_total.
class ItemsByCurve {
 public:
  // It has series for the curves that `can` do what the method does.
  ItemsByCurve(const OfferedCurves& curves, bool (Curve::*can)() const,
               const std::string& method,
               const std::vector<std::string>& results, Metrics& metrics);

  ResultTotals* Of(const Curve& curve) const { return &totals_->at(&curve); }

 private:
  // Shared with the metrics, which read it.
  const std::shared_ptr<absl::node_hash_map<const Curve*, ResultTotals>>
      totals_;
};

}  // namespace siglane::server
