#include "cli/status/status_report.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/escape.h"

namespace siglane::cli::status {
namespace {

// Takes `name="value"` from the front of `text`.
bool ConsumeLabel(absl::string_view& text, Scrape::Labels& labels) {
  const size_t equals = text.find("=\"");
  if (equals == absl::string_view::npos) return false;
  std::string& value = labels[std::string(text.substr(0, equals))];
  for (size_t i = equals + 2; i < text.size(); ++i) {
    if (text[i] == '"') {
      text.remove_prefix(i + 1);
      return true;
    }
    const bool escaped = text[i] == '\\' && i + 1 < text.size();
    if (escaped) ++i;
    value += escaped && text[i] == 'n' ? '\n' : text[i];
  }
  return false;
}

// `text` is what follows the metric's name.
std::optional<Scrape::Sample> ParseSample(absl::string_view text) {
  Scrape::Sample sample;
  if (absl::ConsumePrefix(&text, "{")) {
    while (!absl::ConsumePrefix(&text, "}")) {
      if (!ConsumeLabel(text, sample.labels)) return std::nullopt;
      absl::ConsumePrefix(&text, ",");
    }
  }
  if (!absl::SimpleAtod(text, &sample.value)) return std::nullopt;
  return sample;
}

// Safe to print.
std::string LabelOf(const Scrape::Sample& sample, const char* name) {
  const auto label = sample.labels.find(name);
  return label == sample.labels.end() ? "?" : EscapeControls(label->second);
}

std::string Info(const Scrape& scrape, const char* metric, const char* label) {
  const std::vector<Scrape::Sample> found = scrape.Find(metric);
  return found.empty() ? "?" : LabelOf(found[0], label);
}

std::string Count(double value) {
  std::string text = absl::StrFormat("%.0f", value);
  for (size_t end = text.size(); end > 3; end -= 3)
    text.insert(end - 3, 1, ',');
  return text;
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
  double Increase(const std::string& name,
                  const Scrape::Labels& labels = {}) const {
    return now.Sum(name, labels) - before.Sum(name, labels);
  }
  double Rate(const std::string& name,
              const Scrape::Labels& labels = {}) const {
    return Increase(name, labels) / seconds;
  }

  // Of a window on one method. Interpolated within its bucket, as Prometheus
  // does. NaN without calls.
  double Latency(double quantile) const {
    constexpr char kBuckets[] = "siglane_call_duration_seconds_bucket";
    const double rank = quantile * Increase(kBuckets, {{"le", "+Inf"}});
    std::map<std::string, Scrape> earlier = before.SplitBy("le");
    double lower = 0;
    double below = 0;
    for (const auto& bucket : now.Find(kBuckets)) {
      double upper = 0;
      if (rank <= 0 || !absl::SimpleAtod(LabelOf(bucket, "le"), &upper)) break;
      if (std::isinf(upper)) return lower;
      const double calls =
          bucket.value - earlier[LabelOf(bucket, "le")].Sum(kBuckets);
      if (calls >= rank) {
        return lower + (upper - lower) * (rank - below) / (calls - below);
      }
      lower = upper;
      below = calls;
    }
    return std::nan("");
  }

  const Scrape& before;
  const Scrape& now;
  double seconds;
};

std::string DescribeWorkers(const Window& window) {
  const double workers = window.now.Sum("siglane_workers");
  return absl::StrCat(
      Count(workers), ", ",
      Percent(window.Rate("siglane_worker_busy_seconds_total"), workers),
      " busy; calls in flight: ",
      Count(window.now.Sum("siglane_calls_in_flight")));
}

// `pool` is how its metrics' names begin.
std::string DescribePool(const Window& window, const std::string& pool) {
  const double capacity = window.now.Sum(pool + "_capacity");
  if (capacity == 0) return "not in use";
  return absl::StrCat(Count(window.now.Sum(pool + "_depth")), " of ",
                      Count(capacity), " ready; short by ",
                      Count(window.Rate(pool + "_shortfall_total")),
                      " a second");
}

std::string DescribeGuards(const Scrape& now) {
  std::string text;
  for (const auto& guard : now.Find("siglane_nonce_guard_active")) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", LabelOf(guard, "guard"),
                    guard.value == 0 ? " off" : " on");
  }
  return text.empty() ? "not in use" : text;
}

std::string DescribeCache(const Window& window) {
  constexpr char kHits[] = "siglane_key_cache_hits_total";
  constexpr char kMisses[] = "siglane_key_cache_misses_total";
  const Scrape& now = window.now;
  std::string text =
      absl::StrCat(Mebibytes(now.Sum("siglane_key_cache_bytes")), " of ",
                   Mebibytes(now.Sum("siglane_key_cache_capacity_bytes")),
                   "; keys: ", Count(now.Sum("siglane_key_cache_keys")));
  const double recent = window.Increase(kHits) + window.Increase(kMisses);
  const double ever = now.Sum(kHits) + now.Sum(kMisses);
  if (recent > 0) {
    absl::StrAppend(&text, "; hits: ", Percent(window.Increase(kHits), recent));
  } else if (ever > 0) {
    absl::StrAppend(&text,
                    "; hits since start: ", Percent(now.Sum(kHits), ever));
  }
  return text;
}

std::string DescribeRouterKeys(const Scrape& now) {
  if (now.Find("siglane_router_keys_available").empty()) return "no source";
  if (now.Sum("siglane_router_keys_available") == 0) return "unavailable";
  std::string text = Count(now.Sum("siglane_router_keys"));
  for (const auto& age : now.Find("siglane_router_keys_age_seconds")) {
    absl::StrAppend(&text, "; ", LabelOf(age, "source"), " ", Time(age.value),
                    " old");
  }
  return text;
}

// A row for each method that has ever been called.
std::string DescribeCalls(const Window& window) {
  constexpr char kCalls[] = "siglane_calls_total";
  constexpr char kRow[] = "%-16s %13s %8s %10s %8s %9s %9s\n";
  std::map<std::string, Scrape> before = window.before.SplitBy("method");
  std::string rows;
  for (const auto& [method, now] : window.now.SplitBy("method")) {
    if (now.Sum(kCalls) == 0) continue;
    const Window own{before[method], now, window.seconds};
    const double calls = own.Rate(kCalls);
    absl::StrAppendFormat(&rows, kRow, EscapeControls(method),
                          Count(now.Sum(kCalls)), Count(calls),
                          Count(own.Rate("siglane_items_total")),
                          Count(calls - own.Rate(kCalls, {{"result", "ok"}})),
                          Time(own.Latency(0.5)), Time(own.Latency(0.99)));
  }
  if (rows.empty()) return "No calls yet.\n";
  return absl::StrFormat(kRow, "METHOD", "CALLS", "CALLS/S", "ITEMS/S",
                         "ERRORS/S", "P50", "P99") +
         rows;
}

}  // namespace

absl::StatusOr<Scrape> Scrape::Parse(const std::string& page) {
  Scrape scrape;
  for (const absl::string_view line : absl::StrSplit(page, '\n')) {
    if (!absl::StartsWith(line, "siglane_")) continue;
    const absl::string_view name = line.substr(0, line.find_first_of("{ "));
    std::optional<Sample> sample = ParseSample(line.substr(name.size()));
    if (!sample) {
      return absl::UnavailableError("its page has an unreadable line: " +
                                    std::string(line.substr(0, 100)));
    }
    scrape.samples_.emplace(name, *std::move(sample));
  }
  if (scrape.Find("siglane_build_info").empty()) {
    return absl::UnavailableError("its page is not a Siglane server's");
  }
  return scrape;
}

std::vector<Scrape::Sample> Scrape::Find(const std::string& name,
                                         const Labels& labels) const {
  std::vector<Sample> found;
  for (auto [each, end] = samples_.equal_range(name); each != end; ++each) {
    const Labels& has = each->second.labels;
    if (std::includes(has.begin(), has.end(), labels.begin(), labels.end())) {
      found.push_back(each->second);
    }
  }
  return found;
}

std::map<std::string, Scrape> Scrape::SplitBy(const std::string& label) const {
  std::map<std::string, Scrape> parts;
  for (const auto& [name, sample] : samples_) {
    const auto value = sample.labels.find(label);
    if (value == sample.labels.end()) continue;
    parts[value->second].samples_.emplace(name, sample);
  }
  return parts;
}

double Scrape::Sum(const std::string& name, const Labels& labels) const {
  double sum = 0;
  for (const Sample& sample : Find(name, labels)) sum += sample.value;
  return sum;
}

std::string DescribeServer(const Scrape& before, const Scrape& now,
                           double seconds) {
  // After a restart, the counters have begun again from zero.
  const double uptime = now.Sum("siglane_uptime_seconds");
  const bool restarted = uptime < before.Sum("siglane_uptime_seconds");
  const Scrape nothing;
  const Window window{restarted ? nothing : before, now, seconds};

  const std::pair<const char*, std::string> rows[] = {
      {"Version", absl::StrCat(Info(now, "siglane_build_info", "version"),
                               ", up ", Time(uptime))},
      {"Back end", Info(now, "siglane_backend_info", "backend")},
      {"Workers", DescribeWorkers(window)},
      {"Memory", Mebibytes(now.Sum("siglane_resident_memory_bytes"))},
      {"Signing keys", Count(now.Sum("siglane_signing_keys"))},
      {"Agreement keys", Count(now.Sum("siglane_agreement_keys"))},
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

std::vector<std::string> FindProblems(const Scrape& now) {
  std::vector<std::string> problems;
  // Each of these gauges is absent where it does not apply.
  const auto below = [&](const char* gauge, double least, const char* problem) {
    if (!now.Find(gauge).empty() && now.Sum(gauge) < least) {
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
  for (const auto& cache : now.Find("siglane_rtr_synchronised")) {
    if (cache.value == 0) {
      problems.push_back("not synchronised with the RTR cache " +
                         LabelOf(cache, "cache"));
    }
  }
  if (now.Sum("siglane_sockets_lost") > 0) {
    problems.emplace_back("a Unix socket's path no longer leads to the server");
  }
  if (const double faults = now.Sum("siglane_nonce_faults_total"); faults > 0) {
    problems.push_back(
        "nonces that failed a check, which suggests faulty "
        "hardware: " +
        Count(faults));
  }
  return problems;
}

}  // namespace siglane::cli::status
