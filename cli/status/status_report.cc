#include "cli/status/status_report.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/status/series.h"

namespace siglane::cli::status {
namespace {

// An empty `method` or `result` stands for any.
double Sum(const json& page, const std::string& name,
           const std::string& method = "", const std::string& result = "") {
  double sum = 0;
  for (const json& series : SeriesOf(page, name)) {
    if ((method.empty() || LabelOf(series, "method") == method) &&
        (result.empty() || LabelOf(series, "result") == result)) {
      sum += ValueOf(series);
    }
  }
  return sum;
}

// The method's calls so far, by each bound on their duration.
std::map<double, double> Durations(const json& page,
                                   const std::string& method) {
  std::map<double, double> calls;
  for (const json& series : SeriesOf(page, "siglane_call_duration_seconds")) {
    if (LabelOf(series, "method") != method) continue;
    for (const json& bucket : series.at("buckets")) {
      const json& bound = bucket.at(0);
      calls[bound.is_null() ? INFINITY : bound.get<double>()] = bucket.at(1);
    }
  }
  return calls;
}

std::string Percent(double part, double whole) {
  return absl::StrFormat("%.1f%%", 100 * std::min(part / whole, 1.0));
}

std::string Mebibytes(double bytes) {
  return absl::StrFormat("%.1f MiB", bytes / (1 << 20));
}

std::string Time(double seconds) {
  if (std::isnan(seconds)) return "-";
  if (seconds < 1e-3) return absl::StrFormat("%.0f us", seconds * 1e6);
  if (seconds < 1) return absl::StrFormat("%.1f ms", seconds * 1e3);
  if (seconds < 120) return absl::StrFormat("%.1f s", seconds);
  if (seconds < 7200) return absl::StrFormat("%.0f min", seconds / 60);
  if (seconds < 172800) return absl::StrFormat("%.0f hours", seconds / 3600);
  return absl::StrFormat("%.0f days", seconds / 86400);
}

// What changed between two readings.
struct Window {
  // These two take the arguments of Sum.
  double Increase(const auto&... series) const {
    return Sum(now, series...) - Sum(before, series...);
  }
  double Rate(const auto&... series) const {
    return Increase(series...) / seconds;
  }

  // Interpolated within its bucket, as Prometheus does. NaN without calls.
  double Latency(const std::string& method, double quantile) const {
    std::map<double, double> buckets = Durations(now, method);
    for (const auto& [bound, calls] : Durations(before, method)) {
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

  const json& before;
  const json& now;
  double seconds;
};

std::string DescribeWorkers(const Window& window) {
  const double workers = Sum(window.now, "siglane_workers");
  return absl::StrCat(
      Count(workers), ", ",
      Percent(window.Rate("siglane_worker_busy_seconds_total"), workers),
      " busy; calls in flight: ",
      Count(Sum(window.now, "siglane_calls_in_flight")));
}

// `pool` is how its metrics' names begin.
std::string DescribePool(const Window& window, const std::string& pool) {
  const double capacity = Sum(window.now, pool + "_capacity");
  if (capacity == 0) return "not in use";
  return absl::StrCat(Count(Sum(window.now, pool + "_depth")), " of ",
                      Count(capacity), " ready; short by ",
                      Count(window.Rate(pool + "_shortfall_total")),
                      " a second");
}

std::string DescribeGuards(const json& now) {
  std::string text;
  for (const auto& guard : SeriesOf(now, "siglane_nonce_guard_active")) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", LabelOf(guard, "guard"),
                    ValueOf(guard) == 0 ? " off" : " on");
  }
  return text.empty() ? "not in use" : text;
}

std::string DescribeCache(const Window& window) {
  constexpr char kHits[] = "siglane_key_cache_hits_total";
  constexpr char kMisses[] = "siglane_key_cache_misses_total";
  const json& now = window.now;
  std::string text =
      absl::StrCat(Mebibytes(Sum(now, "siglane_key_cache_bytes")), " of ",
                   Mebibytes(Sum(now, "siglane_key_cache_capacity_bytes")),
                   "; keys: ", Count(Sum(now, "siglane_key_cache_keys")));
  const double recent = window.Increase(kHits) + window.Increase(kMisses);
  const double ever = Sum(now, kHits) + Sum(now, kMisses);
  if (recent > 0) {
    absl::StrAppend(&text, "; hits: ", Percent(window.Increase(kHits), recent));
  } else if (ever > 0) {
    absl::StrAppend(&text,
                    "; hits since start: ", Percent(Sum(now, kHits), ever));
  }
  return text;
}

std::string DescribeRouterKeys(const json& now) {
  if (SeriesOf(now, "siglane_router_keys_available").empty())
    return "no source";
  if (Sum(now, "siglane_router_keys_available") == 0) return "unavailable";
  std::string text = Count(Sum(now, "siglane_router_keys"));
  for (const auto& age : SeriesOf(now, "siglane_router_keys_age_seconds")) {
    absl::StrAppend(&text, "; ", LabelOf(age, "source"), " ",
                    Time(ValueOf(age)), " old");
  }
  return text;
}

// A row for each method that has ever been called.
std::string DescribeCalls(const Window& window) {
  constexpr char kCalls[] = "siglane_calls_total";
  constexpr char kRow[] = "%-16s %13s %8s %10s %8s %9s %9s\n";
  std::set<std::string> methods;
  for (const json& series : SeriesOf(window.now, kCalls)) {
    if (ValueOf(series) > 0) methods.insert(LabelOf(series, "method"));
  }
  std::string rows;
  for (const std::string& method : methods) {
    const double calls = window.Rate(kCalls, method);
    absl::StrAppendFormat(
        &rows, kRow, method, Count(Sum(window.now, kCalls, method)),
        Count(calls), Count(window.Rate("siglane_items_total", method)),
        Count(calls - window.Rate(kCalls, method, "ok")),
        Time(window.Latency(method, 0.5)), Time(window.Latency(method, 0.99)));
  }
  if (rows.empty()) return "No calls yet.\n";
  return absl::StrFormat(kRow, "METHOD", "CALLS", "CALLS/S", "ITEMS/S",
                         "ERRORS/S", "P50", "P99") +
         rows;
}

}  // namespace

std::string DescribeServer(const json& before, const json& now,
                           double seconds) {
  // After a restart, the counters have begun again from zero.
  const double uptime = Sum(now, "siglane_uptime_seconds");
  const bool restarted = uptime < Sum(before, "siglane_uptime_seconds");
  const json nothing;
  const Window window{restarted ? nothing : before, now, seconds};

  const std::pair<const char*, std::string> rows[] = {
      {"Version", absl::StrCat(Info(now, "siglane_build_info", "version"),
                               ", up ", Time(uptime))},
      {"Back end", Info(now, "siglane_backend_info", "backend")},
      {"Workers", DescribeWorkers(window)},
      {"Memory", Mebibytes(Sum(now, "siglane_resident_memory_bytes"))},
      {"Signing keys", Count(Sum(now, "siglane_signing_keys"))},
      {"Agreement keys", Count(Sum(now, "siglane_agreement_keys"))},
      {"Nonce pool", DescribePool(window, "siglane_nonce_pool")},
      {"Ephemeral pool", DescribePool(window, "siglane_ephemeral_pool")},
      {"Guards", DescribeGuards(now)},
      {"Key cache", DescribeCache(window)},
      {"Router keys", DescribeRouterKeys(now)},
  };
  std::string text;
  for (const auto& [name, value] : rows) {
    absl::StrAppendFormat(&text, "%-15s %s\n", name, value);
  }
  return absl::StrCat(text, "\n", DescribeCalls(window));
}

std::vector<std::string> FindProblems(const json& now) {
  std::vector<std::string> problems;
  // Each of these gauges is absent where it does not apply.
  const auto below = [&](const char* gauge, double least, const char* problem) {
    if (!SeriesOf(now, gauge).empty() && Sum(now, gauge) < least) {
      problems.emplace_back(problem);
    }
  };
  below("siglane_audit_writable", 1,
        "the audit log cannot be written, so no key may be used");
  below("siglane_last_reload_successful", 1,
        "the last reload of keys and policy was refused");
  below("siglane_tls_certificate_expiry_timestamp_seconds", std::time(nullptr),
        "the TLS certificate has expired");
  below("siglane_router_keys_available", 1,
        "no router keys, so paths cannot be validated");
  for (const auto& cache : SeriesOf(now, "siglane_rtr_synchronised")) {
    if (ValueOf(cache) == 0) {
      problems.push_back("not synchronised with the RTR cache " +
                         LabelOf(cache, "cache"));
    }
  }
  if (Sum(now, "siglane_sockets_lost") > 0) {
    problems.emplace_back("a Unix socket's path no longer leads to the server");
  }
  if (const double faults = Sum(now, "siglane_nonce_faults_total");
      faults > 0) {
    problems.push_back(
        "nonces that failed a check, which suggests faulty "
        "hardware: " +
        Count(faults));
  }
  return problems;
}

}  // namespace siglane::cli::status
