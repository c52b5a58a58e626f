#include "cli/status/window.h"

#include <cmath>

namespace siglane::cli::status {
namespace {

constexpr char kCallsMetric[] = "siglane_calls_total";

// The method's calls so far, by each bound on their duration.
std::map<double, double> Durations(const json& page,
                                   const std::string& method) {
  std::map<double, double> calls;
  for (const json& series : SeriesOf(page, "siglane_call_duration_seconds")) {
    if (!method.empty() && LabelOf(series, "method") != method) continue;
    for (const json& bucket : series.at("buckets")) {
      const json& bound = bucket.at(0);
      calls[bound.is_null() ? INFINITY : bound.get<double>()] +=
          bucket.at(1).get<double>();
    }
  }
  return calls;
}

// After a restart, the counters have begun again from zero.
const json& UnlessRestarted(const json& before, const json& now) {
  static const json nothing;
  constexpr char kUptime[] = "siglane_uptime_seconds";
  return Sum(now, kUptime) < Sum(before, kUptime) ? nothing : before;
}

}  // namespace

double Sum(const json& page, const std::string& name, const std::string& method,
           const std::string& result) {
  double sum = 0;
  for (const json& series : SeriesOf(page, name)) {
    if ((method.empty() || LabelOf(series, "method") == method) &&
        (result.empty() || LabelOf(series, "result") == result)) {
      sum += ValueOf(series);
    }
  }
  return sum;
}

Window::Window(const json& before, const json& now, double seconds)
    : before_(UnlessRestarted(before, now)), now_(now), seconds_(seconds) {}

std::set<std::string> Window::Methods() const {
  std::set<std::string> methods;
  for (const json& series : SeriesOf(now_, kCallsMetric)) {
    if (ValueOf(series) > 0) methods.insert(LabelOf(series, "method"));
  }
  return methods;
}

Traffic Window::TrafficOf(const std::string& method) const {
  const double call_rate = Rate(kCallsMetric, method);
  return {Sum(now_, kCallsMetric, method),
          call_rate,
          Rate("siglane_items_total", method),
          call_rate - Rate(kCallsMetric, method, "ok"),
          Latency(method, 0.5),
          Latency(method, 0.99)};
}

// Interpolated within its bucket, as Prometheus does.
double Window::Latency(const std::string& method, double quantile) const {
  std::map<double, double> buckets = Durations(now_, method);
  for (const auto& [bound, calls] : Durations(before_, method)) {
    buckets[bound] -= calls;
  }
  const double rank = quantile * buckets[INFINITY];
  if (rank <= 0) return std::nan("");
  double lower = 0;
  double below = 0;
  for (const auto& [upper, calls] : buckets) {
    if (std::isinf(upper)) break;
    if (calls >= rank) {
      return lower + (upper - lower) * (rank - below) / (calls - below);
    }
    lower = upper;
    below = calls;
  }
  return lower;
}

}  // namespace siglane::cli::status
