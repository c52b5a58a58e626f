#include "cli/load/report.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace siglane::cli {
namespace {

using Json = nlohmann::ordered_json;
using loadtest::KindResult;
using loadtest::Report;
using loadtest::TableReport;

constexpr std::pair<const char*, double> kPercentiles[] = {
    {"p50", 50}, {"p90", 90}, {"p99", 99}, {"p99.9", 99.9}, {"max", 100}};

double Microseconds(const KindResult& kind, double percent) {
  return kind.latency.Percentile(percent).count() / 1e3;
}

std::string MethodName(const loadtest::CallKind& kind) {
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
    seconds += kind.items * (kind.kind.operation == loadtest::Operation::kSign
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

// The lines on checked results and failed calls.
void AppendOutcome(const Report& report, std::string& text) {
  const loadtest::Checks& checks = report.checks;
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

Json ChecksAsJson(const loadtest::Checks& checks) {
  return {{"verdicts", checks.verdicts},
          {"tampered_caught", checks.tampered_caught},
          {"signatures", checks.signatures},
          {"signatures_by_openssl", checks.signatures_by_openssl},
          {"wrong", checks.wrong}};
}

struct Pass {
  uint64_t signatures() const { return report.timed.items(); }
  double openssl_seconds() const { return signatures() * openssl_cost; }

  std::optional<double> VersusOpenSsl(double other_seconds = 0) const {
    if (!report.server_cpu_seconds) return std::nullopt;
    return openssl_seconds() / (*report.server_cpu_seconds + other_seconds);
  }

  const Report& report;
  double openssl_cost;
};

Pass ValidationPass(const TableReport& report) {
  return {report.validation, report.validation.openssl->verify};
}

Pass SigningPass(const TableReport& report) {
  return {report.signing, report.signing.openssl->sign};
}

std::optional<double> RatioWithKeyLoading(const TableReport& report) {
  if (!report.key_loading_cpu_seconds) return std::nullopt;
  return ValidationPass(report).VersusOpenSsl(*report.key_loading_cpu_seconds);
}

void AppendPass(const char* title, const Pass& pass, std::string& text) {
  absl::StrAppendFormat(&text, "\n%-9s %d signatures in %.2f s\n", title,
                        pass.signatures(), pass.report.timed.elapsed.count());
  if (const auto server = pass.report.server_cpu_seconds) {
    absl::StrAppendFormat(&text,
                          "Server:   %.2f s of CPU, %.2f us a signature, %.2f "
                          "times OpenSSL's rate%s\n",
                          *server, *server * 1e6 / pass.signatures(),
                          *pass.VersusOpenSsl(),
                          pass.report.server_rested
                              ? ""
                              : " (unreliable: the server never came to rest)");
  }
  absl::StrAppendFormat(
      &text, "OpenSSL:  would need %.2f s of CPU, %.2f us a signature\n",
      pass.openssl_seconds(), pass.openssl_cost * 1e6);
  AppendOutcome(pass.report, text);
}

Json PassAsJson(const Pass& pass) {
  const Report& report = pass.report;
  Json object = {{"signatures", pass.signatures()},
                 {"seconds", report.timed.elapsed.count()},
                 {"openssl_cpu_seconds", pass.openssl_seconds()}};
  if (report.server_cpu_seconds) {
    object["server_cpu_seconds"] = *report.server_cpu_seconds;
    object["server_rested"] = report.server_rested;
    object["vs_openssl"] = *pass.VersusOpenSsl();
  }
  object["failed_calls"] = report.timed.failures;
  object["checks"] = ChecksAsJson(report.checks);
  return object;
}

}  // namespace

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
  Json object = {{"seconds", seconds},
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
    object["methods"].push_back({{"method", MethodName(kind.kind)},
                                 {"batch_size", kind.kind.batch_size},
                                 {"calls", kind.latency.count()},
                                 {"items", kind.items},
                                 {"latency_us", latency}});
  }
  object["failed_calls"] = report.timed.failures;
  object["unsent_calls"] = report.timed.unsent;
  object["checks"] = ChecksAsJson(report.checks);
  if (const auto client = PerItem(report, report.client_cpu_seconds)) {
    object["client_cpu_us_per_item"] = *client * 1e6;
  }
  if (const auto server = PerItem(report, report.server_cpu_seconds)) {
    object["server_cpu_us_per_item"] = *server * 1e6;
  }
  if (report.openssl) {
    object["openssl_cpu_us_per_item"] = {
        {"sign", report.openssl->sign * 1e6},
        {"verify", report.openssl->verify * 1e6}};
  }
  if (const auto ratio = VersusOpenSsl(report)) object["vs_openssl"] = *ratio;
  return object.dump(2) + '\n';
}

std::string ReportText(const TableReport& report) {
  const loadtest::TableFacts& table = report.table;
  std::string text = absl::StrFormat(
      "Table:    %d routes (%d with a loop), %d hops, %d ASes\n"
      "Left out: %s\n",
      table.routes, table.looped_routes, table.hops, table.ases,
      table.left_out.empty()
          ? "no route"
          : absl::StrJoin(table.left_out, ", ", absl::PairFormatter(" ")));
  AppendPass("Validate:", ValidationPass(report), text);
  if (const auto ratio = RatioWithKeyLoading(report)) {
    absl::StrAppendFormat(&text,
                          "Keys:     %.2f s more of CPU to load them; with "
                          "that, %.2f times OpenSSL's rate\n",
                          *report.key_loading_cpu_seconds, *ratio);
  }
  AppendPass("Sign:", SigningPass(report), text);
  return text;
}

std::string ReportJson(const TableReport& report) {
  const loadtest::TableFacts& table = report.table;
  Json object = {{"routes", table.routes},
                 {"hops", table.hops},
                 {"ases", table.ases},
                 {"looped_routes", table.looped_routes},
                 {"routes_left_out", table.left_out},
                 {"validate", PassAsJson(ValidationPass(report))},
                 {"sign", PassAsJson(SigningPass(report))}};
  if (const auto ratio = RatioWithKeyLoading(report)) {
    object["validate"]["key_loading_cpu_seconds"] =
        *report.key_loading_cpu_seconds;
    object["validate"]["vs_openssl_with_key_loading"] = *ratio;
  }
  return object.dump(2) + '\n';
}

}  // namespace siglane::cli
