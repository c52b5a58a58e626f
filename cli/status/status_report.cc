#include "cli/status/status_report.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/status/series.h"

namespace siglane::cli::status {
namespace {

std::string Percent(double part, double whole) {
  return absl::StrFormat("%.1f%%", 100 * std::min(part / whole, 1.0));
}

std::string Mebibytes(double bytes) {
  return absl::StrFormat("%.1f MiB", bytes / (1 << 20));
}

std::string DescribeWorkers(const Window& window) {
  const double workers = Sum(window.now(), "siglane_workers");
  return absl::StrCat(
      Count(workers), ", ",
      Percent(window.Rate("siglane_worker_busy_seconds_total"), workers),
      " busy; calls in flight: ",
      Count(Sum(window.now(), "siglane_calls_in_flight")));
}

// `pool` is how its metrics' names begin.
std::string DescribePool(const Window& window, const std::string& pool) {
  const double capacity = Sum(window.now(), pool + "_capacity");
  if (capacity == 0) return "not in use";
  return absl::StrCat(Count(Sum(window.now(), pool + "_depth")), " of ",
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
  const json& now = window.now();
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

}  // namespace

std::string DescribeCalls(const Window& window) {
  constexpr char kRow[] = "%-16s %13s %8s %10s %8s %9s %9s\n";
  std::string rows;
  for (const std::string& method : window.Methods()) {
    const Traffic traffic = window.TrafficOf(method);
    absl::StrAppendFormat(&rows, kRow, method, Count(traffic.calls),
                          Count(traffic.call_rate), Count(traffic.item_rate),
                          Count(traffic.error_rate), Time(traffic.p50_seconds),
                          Time(traffic.p99_seconds));
  }
  if (rows.empty()) return "No calls yet.\n";
  return absl::StrFormat(kRow, "METHOD", "CALLS", "CALLS/S", "ITEMS/S",
                         "ERRORS/S", "P50", "P99") +
         rows;
}

std::string DescribeServer(const Window& window) {
  const json& now = window.now();
  const double uptime = Sum(now, "siglane_uptime_seconds");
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
  return text;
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
