// What changed between two readings of /status.

#pragma once

#include <map>
#include <set>
#include <string>

#include "cli/status/series.h"

namespace siglane::cli::status {

// An empty `method` or `result` stands for any.
double Sum(const json& page, const std::string& name,
           const std::string& method = "", const std::string& result = "");

// Of one method's calls, or of all. Rates are by the second.
struct Traffic {
  double calls;  // Since the start.
  double call_rate;
  double item_rate;
  double error_rate;
  double p50_seconds;  // NaN without calls.
  double p99_seconds;
};

class Window {
 public:
  // Both pages outlive it.
  Window(const json& before, const json& now, double seconds);

  const json& now() const { return now_; }
  double seconds() const { return seconds_; }

  // These two take the arguments of Sum.
  double Increase(const auto&... series) const {
    return Sum(now_, series...) - Sum(before_, series...);
  }
  double Rate(const auto&... series) const {
    return Increase(series...) / seconds_;
  }

  // Those that have ever been called.
  std::set<std::string> Methods() const;
  Traffic TrafficOf(const std::string& method = "") const;

 private:
  double Latency(const std::string& method, double quantile) const;

  const json& before_;
  const json& now_;
  double seconds_;
};

}  // namespace siglane::cli::status
