#include "loadtest/driver/report.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"

namespace siglane::loadtest {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::pair<const char*, double> kPercentiles[] = {
    {"p50", 50}, {"p90", 90}, {"p99", 99}, {"p99.9", 99.9}, {"max", 100}};

double Microseconds(const KindResult& kind, double percent) {
  return kind.latency.Percentile(percent).count() / 1e3;
}

std::string MethodName(const CallKind& kind) {
  return kind.method.substr(kind.method.rfind('/') + 1);
}

// Nothing for a run of empty batches.
std::optional<double> PerItem(const Report& report,
                              std::optional<double> seconds) {
  if (!seconds || report.timed.items() == 0) return std::nullopt;
  return *seconds / report.timed.items();
}

// The CPU time that OpenSSL would need for the same items, over the server's.
std::optional<double> VersusOpenSsl(const Report& report) {
  if (!report.openssl || !PerItem(report, report.server_cpu_seconds)) {
    return std::nullopt;
  }
  double seconds = 0;
  for (const KindResult& kind : report.timed.kinds) {
    seconds += kind.items * (kind.kind.operation == Operation::kSign
                                 ? report.openssl->sign
                                 : report.openssl->verify);
  }
  return seconds / *report.server_cpu_seconds;
}

void AppendCosts(const Report& report, std::string& text) {
  if (const auto client = PerItem(report, report.client_cpu_seconds)) {
    absl::StrAppendFormat(&text, "Client:   %.2f us of CPU an item\n",
                          *client * 1e6);
  }
  if (const auto server = PerItem(report, report.server_cpu_seconds)) {
    absl::StrAppendFormat(
        &text, "Server:   %.2f us of CPU an item, %.0f items/s a core",
        *server * 1e6, 1 / *server);
    if (const auto ratio = VersusOpenSsl(report)) {
      absl::StrAppendFormat(&text, ", %.2f times OpenSSL", *ratio);
    }
    text += '\n';
  }
  if (report.openssl) {
    absl::StrAppendFormat(&text,
                          "OpenSSL:  signs %.0f/s and verifies %.0f/s a core\n",
                          1 / report.openssl->sign, 1 / report.openssl->verify);
  }
}

}  // namespace

void AppendOutcome(const Report& report, std::string& text) {
  const Checks& checks = report.checks;
  if (checks.verdicts > 0) {
    absl::StrAppendFormat(&text,
                          "Checked:  %d verdicts, %d tampered items caught\n",
                          checks.verdicts, checks.tampered_caught);
  }
  if (checks.signatures > 0) {
    absl::StrAppendFormat(&text, "Checked:  %d signatures, %d by OpenSSL too\n",
                          checks.signatures, checks.signatures_by_openssl);
  }
  if (checks.wrong > 0) {
    absl::StrAppendFormat(&text, "WRONG:    %d results; first, %s\n",
                          checks.wrong, checks.first_wrong);
  }
  for (const auto& [code, calls] : report.timed.failures) {
    absl::StrAppendFormat(&text, "FAILED:   %d calls with %s\n", calls, code);
  }
  if (report.timed.unsent > 0) {
    absl::StrAppendFormat(
        &text, "Unsent:   %d calls, which the percentiles leave out\n",
        report.timed.unsent);
  }
}

std::string ReportText(const Report& report) {
  const double seconds = report.timed.elapsed.count();
  std::string text = absl::StrFormat("%-13s %5s %8s %9s", "Method", "Batch",
                                     "Calls", "Items/s");
  for (const auto& [name, percent] : kPercentiles) {
    absl::StrAppendFormat(&text, " %8s", name);
  }
  text += " (ms)\n";
  for (const KindResult& kind : report.timed.kinds) {
    absl::StrAppendFormat(&text, "%-13s %5d %8d %9.0f", MethodName(kind.kind),
                          kind.kind.batch_size, kind.latency.count(),
                          kind.items / seconds);
    for (const auto& [name, percent] : kPercentiles) {
      absl::StrAppendFormat(&text, " %8.3f", Microseconds(kind, percent) / 1e3);
    }
    text += '\n';
  }
  absl::StrAppendFormat(&text, "\nTotal:    %d items in %.2f s\n",
                        report.timed.items(), seconds);
  AppendCosts(report, text);
  AppendOutcome(report, text);
  return text;
}

std::string ReportJson(const Report& report) {
  const double seconds = report.timed.elapsed.count();
  Json json = {{"seconds", seconds},
               {"items", report.timed.items()},
               {"items_per_second", report.timed.items() / seconds},
               {"methods", Json::array()}};
  for (const KindResult& kind : report.timed.kinds) {
    Json latency;
    if (kind.latency.count() > 0) {
      for (const auto& [name, percent] : kPercentiles) {
        latency[name] = Microseconds(kind, percent);
      }
    }
    json["methods"].push_back({{"method", MethodName(kind.kind)},
                               {"batch_size", kind.kind.batch_size},
                               {"calls", kind.latency.count()},
                               {"items", kind.items},
                               {"latency_us", latency}});
  }
  json["failed_calls"] = report.timed.failures;
  json["unsent_calls"] = report.timed.unsent;
  const Checks& checks = report.checks;
  json["checks"] = {{"verdicts", checks.verdicts},
                    {"tampered_caught", checks.tampered_caught},
                    {"signatures", checks.signatures},
                    {"signatures_by_openssl", checks.signatures_by_openssl},
                    {"wrong", checks.wrong}};
  if (const auto client = PerItem(report, report.client_cpu_seconds)) {
    json["client_cpu_us_per_item"] = *client * 1e6;
  }
  if (const auto server = PerItem(report, report.server_cpu_seconds)) {
    json["server_cpu_us_per_item"] = *server * 1e6;
  }
  if (report.openssl) {
    json["openssl_cpu_us_per_item"] = {
        {"sign", report.openssl->sign * 1e6},
        {"verify", report.openssl->verify * 1e6}};
  }
  if (const auto ratio = VersusOpenSsl(report)) json["vs_openssl"] = *ratio;
  return json.dump(2) + '\n';
}

}  // namespace siglane::loadtest
