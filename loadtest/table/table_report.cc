#include "loadtest/table/table_report.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "loadtest/driver/report.h"

namespace siglane::loadtest {
namespace {

using Json = nlohmann::ordered_json;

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
  Json json = {{"signatures", pass.signatures()},
               {"seconds", report.timed.elapsed.count()},
               {"openssl_cpu_seconds", pass.openssl_seconds()}};
  if (report.server_cpu_seconds) {
    json["server_cpu_seconds"] = *report.server_cpu_seconds;
    json["server_rested"] = report.server_rested;
    json["vs_openssl"] = *pass.VersusOpenSsl();
  }
  const Json general = Json::parse(ReportJson(report));
  for (const char* name : {"failed_calls", "checks"}) {
    json[name] = general.at(name);
  }
  return json;
}

}  // namespace

std::string ReportText(const TableReport& report) {
  const TableFacts& table = report.table;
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
  const TableFacts& table = report.table;
  Json json = {{"routes", table.routes},
               {"hops", table.hops},
               {"ases", table.ases},
               {"looped_routes", table.looped_routes},
               {"routes_left_out", table.left_out},
               {"validate", PassAsJson(ValidationPass(report))},
               {"sign", PassAsJson(SigningPass(report))}};
  if (const auto ratio = RatioWithKeyLoading(report)) {
    json["validate"]["key_loading_cpu_seconds"] =
        *report.key_loading_cpu_seconds;
    json["validate"]["vs_openssl_with_key_loading"] = *ratio;
  }
  return json.dump(2) + '\n';
}

}  // namespace siglane::loadtest
