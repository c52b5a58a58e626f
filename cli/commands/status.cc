// siglane status: how a server is doing, from its metrics address.

#include <chrono>
#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/status_macros.h"
#include "cli/command.h"
#include "cli/commands/flags.h"
#include "cli/status/status_report.h"
#include "server/config/options.h"
#include "server/transport/http_client.h"

namespace siglane::cli {
namespace {

using Clock = std::chrono::steady_clock;
using server::HttpPage;
using std::chrono::milliseconds;

struct StatusFlags {
  std::optional<std::string> metrics;
  milliseconds interval{1000};
  milliseconds timeout{5000};
  bool quiet = false;
};

// The server's own variable counts, so that a container's health check follows
// the container's settings.
absl::StatusOr<Address> ChooseAddress(std::optional<std::string> text) {
  const char* source = "--metrics";
  for (const char* name : {"SIGLANE_METRICS", "SIGLANE_SERVE_METRICS_LISTEN"}) {
    const char* value = std::getenv(name);
    if (text || value == nullptr || value[0] == '\0') continue;
    source = name;
    text = value;
  }
  absl::StatusOr<Address> address =
      text == "none"
          ? Invalid("a server without a metrics address has no status")
          : Address::Parse(text.value_or(server::Options().metrics_listen));
  if (!address.ok()) return About(source, address.status());
  if (address->host == "0.0.0.0") address->host = "127.0.0.1";
  if (address->host == "::") address->host = "::1";
  return address;
}

absl::Status UnexpectedAnswer(const HttpPage& page, const char* path) {
  return absl::UnavailableError(
      absl::StrCat("it answers ", path, " with status ", page.status));
}

absl::StatusOr<bool> IsReady(const Address& address, milliseconds timeout) {
  ASSIGN_OR_RETURN(const HttpPage page,
                   server::HttpGet(address, "/readyz", timeout));
  if (page.status == 200 || page.status == 503) return page.status == 200;
  return UnexpectedAnswer(page, "/readyz");
}

bool IsGateway(const nlohmann::json& reading) {
  return reading.contains("siglane_gateway_info");
}

absl::StatusOr<nlohmann::json> ReadStatus(const Address& address,
                                          milliseconds timeout) {
  ASSIGN_OR_RETURN(const HttpPage page,
                   server::HttpGet(address, "/status", timeout));
  if (page.status != 200) return UnexpectedAnswer(page, "/status");
  auto reading = nlohmann::json::parse(page.body);
  if (reading.contains("siglane_build_info") || IsGateway(reading))
    return reading;
  return absl::UnavailableError("its page is not a Siglane server's");
}

absl::StatusOr<ExitCode> Probe(const Address& address,
                               const StatusFlags& flags) {
  ASSIGN_OR_RETURN(const bool ready, IsReady(address, flags.timeout));
  if (ready) return kSuccess;
  PrintError(absl::StrCat("the server at ", address.ToString(),
                          " is not taking calls"));
  return kUnavailable;
}

absl::StatusOr<ExitCode> PrintStatus(const Address& address,
                                     const StatusFlags& flags) try {
  ASSIGN_OR_RETURN(const auto before, ReadStatus(address, flags.timeout));
  const Clock::time_point start = Clock::now();
  // A gateway has no rates to show.
  if (!IsGateway(before)) std::this_thread::sleep_for(flags.interval);
  ASSIGN_OR_RETURN(const auto now, ReadStatus(address, flags.timeout));
  const std::chrono::duration<double> between = Clock::now() - start;
  ASSIGN_OR_RETURN(const bool ready, IsReady(address, flags.timeout));

  const std::vector<std::string> problems =
      (IsGateway(now) ? status::FindGatewayProblems
                      : status::FindProblems)(now);
  const char* health = problems.empty() ? "ready" : "ready, but degraded";
  absl::PrintF("Metrics at      %s\nHealth          %s\n",
               EscapeControls(address.ToString()),
               ready ? health : "not taking calls");
  for (const std::string& problem : problems) {
    absl::PrintF("Problem         %s\n", problem);
  }
  absl::PrintF("%s", IsGateway(now) ? status::DescribeGateway(now)
                                    : status::DescribeServer(before, now,
                                                             between.count()));
  if (const absl::Status status = FlushOutput(); !status.ok()) {
    return FailWith(status);
  }
  if (!ready) return kUnavailable;
  return problems.empty() ? kSuccess : kNotValid;
} catch (const nlohmann::json::exception& error) {
  return absl::UnavailableError(absl::StrCat(
      "its page is unreadable: ", absl::ClippedSubstr(error.what(), 0, 200)));
}

absl::StatusOr<ExitCode> RunStatus(const StatusFlags& flags) {
  ASSIGN_OR_RETURN(const Address address, ChooseAddress(flags.metrics));
  const absl::StatusOr<ExitCode> code =
      (flags.quiet ? Probe : PrintStatus)(address, flags);
  if (code.ok()) return *code;
  PrintError(absl::StrCat(
      "no status from ", address.ToString(), " (", code.status().message(),
      "); start a server, or give its --metrics-listen address as --metrics"));
  return kUnavailable;
}

}  // namespace

Action DeclareStatus(CLI::App& app) {
  auto flags = std::make_shared<StatusFlags>();
  app.add_option_function<std::string>(
         "--metrics",
         [flags](const std::string& text) { flags->metrics = text; },
         "A server's or gateway's --metrics-listen address (default: "
         "$SIGLANE_METRICS, "
         "$SIGLANE_SERVE_METRICS_LISTEN, or " +
             server::Options().metrics_listen + ")")
      ->type_name("ADDR");
  CLI::Option* interval =
      DeclareSeconds(app, "--interval", flags->interval, 0.01, 3600,
                     "How long to measure the rates (default: 1)");
  DeclareSeconds(app, "--timeout", flags->timeout, 0.01, 3600,
                 "The time for each request (default: 5)");
  app.add_flag("-q,--quiet", flags->quiet,
               "Only ask whether the server takes calls, for a health check")
      ->excludes(interval);
  app.footer(
      "Exit codes: 0 ready, 1 ready but degraded, 2 bad input, 3 unreachable "
      "or not taking calls.");
  return [flags] { return RunStatus(*flags); };
}

}  // namespace siglane::cli
