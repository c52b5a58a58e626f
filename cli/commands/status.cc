// siglane status: how a server is doing, from its metrics address.

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/status_macros.h"
#include "cli/command.h"
#include "cli/commands/flags.h"
#include "cli/progress.h"
#include "cli/status/screen.h"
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
  bool json = false;
  bool watch = false;
  std::optional<uint32_t> count;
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

std::string NoStatus(const Address& address, const absl::Status& cause) {
  return absl::StrCat("no status from ", address.ToString(), " (",
                      cause.message(), ")");
}

ExitCode FailWithoutStatus(const Address& address, const absl::Status& cause) {
  PrintError(NoStatus(address, cause) +
             "; start a server, or give its --metrics-listen address as "
             "--metrics");
  return kUnavailable;
}

ExitCode Probe(const Address& address, const StatusFlags& flags) {
  const absl::StatusOr<bool> ready = IsReady(address, flags.timeout);
  if (!ready.ok()) return FailWithoutStatus(address, ready.status());
  if (*ready) return kSuccess;
  PrintError(absl::StrCat("the server at ", address.ToString(),
                          " is not taking calls"));
  return kUnavailable;
}

// One interval, in each form that it may be printed in.
struct StatusReport {
  StatusReport(const Address& address, const char* health, ExitCode exit_code,
               const std::vector<std::string>& problems)
      : code(exit_code),
        heading(absl::StrFormat("Metrics at      %s\nHealth          %s\n",
                                EscapeControls(address.ToString()), health)),
        members{{"time", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(),
                                          absl::UTCTimeZone())},
                {"metrics", address.ToString()},
                {"ready", code != kUnavailable},
                {"problems", problems}} {
    for (const std::string& problem : problems) {
      absl::StrAppend(&heading, "Problem         ", EscapeControls(problem),
                      "\n");
    }
  }

  ExitCode code;
  std::string heading;
  std::string parts;
  std::string calls;  // Empty for a gateway, as is `traffic`.
  std::optional<status::Traffic> traffic;
  nlohmann::ordered_json members;
};

// Each interval begins with the reading that ended the one before.
class StatusReader {
 public:
  StatusReader(const Address& address, const StatusFlags& flags)
      : address_(address), flags_(flags) {}

  absl::StatusOr<StatusReport> Next() try {
    nlohmann::json before = std::exchange(page_, nullptr);
    const bool first = before.is_null();
    if (first) {
      ASSIGN_OR_RETURN(before, Read());
    }
    const Clock::time_point start = read_at_;
    // A gateway has no rates to show.
    if (!first || !IsGateway(before)) {
      std::this_thread::sleep_until(start + flags_.interval);
    }
    ASSIGN_OR_RETURN(page_, Read());
    const std::chrono::duration<double> between = read_at_ - start;
    ASSIGN_OR_RETURN(const bool ready, IsReady(address_, flags_.timeout));
    return Describe(status::Window(before, page_, between.count()), ready);
  } catch (const nlohmann::json::exception& error) {
    return absl::UnavailableError(absl::StrCat(
        "its page is unreadable: ", absl::ClippedSubstr(error.what(), 0, 200)));
  }

 private:
  absl::StatusOr<nlohmann::json> Read() {
    absl::StatusOr<nlohmann::json> page = ReadStatus(address_, flags_.timeout);
    read_at_ = Clock::now();
    return page;
  }

  StatusReport Describe(const status::Window& window, bool ready) const {
    const std::vector<std::string> problems =
        (IsGateway(page_) ? status::FindGatewayProblems
                          : status::FindProblems)(page_);
    StatusReport report =
        !ready
            ? StatusReport(address_, "not taking calls", kUnavailable, problems)
        : problems.empty() ? StatusReport(address_, "ready", kSuccess, problems)
                           : StatusReport(address_, "ready, but degraded",
                                          kNotValid, problems);
    if (IsGateway(page_)) {
      report.parts = status::DescribeGateway(page_);
      report.members.update(status::GatewayAsJson(page_));
    } else {
      report.parts = status::DescribeServer(window);
      report.calls = status::DescribeCalls(window);
      report.traffic = window.TrafficOf();
      report.members.update(status::ServerAsJson(window));
    }
    return report;
  }

  const Address& address_;
  const StatusFlags& flags_;
  nlohmann::json page_;
  Clock::time_point read_at_;
};

void PrintReport(const StatusReport& report, const StatusFlags& flags) {
  if (flags.json) {
    absl::PrintF("%s\n",
                 report.members.dump(-1, ' ', /*ensure_ascii=*/true,
                                     nlohmann::json::error_handler_t::replace));
    return;
  }
  absl::PrintF("%s%s%s%s%s", report.heading, report.parts,
               report.calls.empty() ? "" : "\n", report.calls,
               flags.watch ? "\n" : "");
}

// Goes on while the server is away.
absl::StatusOr<ExitCode> WatchStatus(const Address& address,
                                     const StatusFlags& flags) {
  const bool drawing = !flags.json && IsCapableTerminal(STDOUT_FILENO);
  StatusReader reader(address, flags);
  status::Screen screen;
  for (uint64_t shown = 1;; ++shown) {
    const Clock::time_point start = Clock::now();
    const absl::StatusOr<StatusReport> read = reader.Next();
    const StatusReport report =
        read.ok() ? *read
                  : StatusReport(address, "unreachable", kUnavailable,
                                 {NoStatus(address, read.status())});
    if (drawing) {
      screen.Add(report.traffic);
      screen.Draw(report.heading, report.calls.empty()
                                      ? report.parts
                                      : report.calls + "\n" + report.parts);
    } else {
      PrintReport(report, flags);
    }
    RETURN_IF_ERROR(FlushOutput());
    if (shown == flags.count) return report.code;
    if (!read.ok()) std::this_thread::sleep_until(start + flags.interval);
  }
}

absl::StatusOr<ExitCode> RunStatus(const StatusFlags& flags) {
  ASSIGN_OR_RETURN(const Address address, ChooseAddress(flags.metrics));
  if (flags.quiet) return Probe(address, flags);
  if (flags.watch) return WatchStatus(address, flags);
  const absl::StatusOr<StatusReport> report =
      StatusReader(address, flags).Next();
  if (!report.ok()) return FailWithoutStatus(address, report.status());
  PrintReport(*report, flags);
  RETURN_IF_ERROR(FlushOutput());
  return report->code;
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
  CLI::Option* as_json =
      app.add_flag("--json", flags->json, "Write the report as a line of JSON");
  CLI::Option* watch = app.add_flag(
      "--watch", flags->watch,
      "Report after every interval; a terminal also gets plots of the rates "
      "and latency");
  const auto parse_count = [](const std::string& text) {
    uint32_t count = 0;
    return absl::SimpleAtoi(text, &count) && count > 0 ? std::optional(count)
                                                       : std::nullopt;
  };
  DeclareParsed(app, "--count", "N", flags->count, parse_count,
                "a whole number from 1", "Stop watching after so many reports")
      ->needs(watch);
  app.add_flag("-q,--quiet", flags->quiet,
               "Only ask whether the server takes calls, for a health check")
      ->excludes(interval, as_json, watch);
  app.footer(
      "Exit codes: 0 ready, 1 ready but degraded, 2 bad input, 3 unreachable "
      "or not taking calls.");
  return [flags] { return RunStatus(*flags); };
}

}  // namespace siglane::cli
