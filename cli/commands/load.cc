#include <cmath>
#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/errors.h"
#include "base/status_macros.h"
#include "cli/calls/curves.h"
#include "cli/command.h"
#include "cli/commands/flags.h"
#include "cli/load/report.h"
#include "cli/progress.h"
#include "crypto/secret/secret_memory.h"
#include "loadtest/driver/run.h"
#include "loadtest/signatures/signature_workload.h"
#include "proto/limits.h"

namespace siglane::cli {
namespace {

using loadtest::Connection;
using loadtest::Popularity;
using loadtest::Seconds;
using loadtest::SignatureMix;

constexpr double kDefaultSeconds = 10;
constexpr uint64_t kMaxCalls = 1'000'000'000'000;

struct Flags {
  client::CallOptions call;
  size_t connections = 0;  // One for each address.
  std::optional<size_t> concurrency;
  std::optional<double> rate;
  std::optional<double> duration;
  std::optional<uint64_t> calls;
  uint64_t warmup_calls = 0;
  double timeout = 30;

  std::vector<size_t> batch_sizes = {1024};
  unsigned sign_percent = 0;
  std::string key;
  std::string curve;
  std::optional<size_t> key_count;
  std::string popularity = "uniform";

  bool table = false;
  std::string router_keys;
  std::optional<std::string> paths;
  size_t routes = loadtest::kFullTableRoutes;
  std::optional<size_t> ases;
  uint32_t local_as = 64496;

  std::optional<pid_t> server_pid;
  bool openssl = false;
  bool json = false;
};

const std::map<std::string, Popularity>& Popularities() {
  static const std::map<std::string, Popularity> names = {
      {"uniform", Popularity::kUniform},
      {"skewed", Popularity::kSkewed},
      {"new", Popularity::kNew}};
  return names;
}

absl::StatusOr<loadtest::Report> Measure(
    const Flags& flags, absl::Span<const Connection> connections,
    loadtest::RunOptions options) {
  SignatureMix mix = {.batch_sizes = flags.batch_sizes,
                      .sign_percent = flags.sign_percent,
                      .popularity = Popularities().at(flags.popularity)};
  if (flags.calls) mix.calls = *flags.calls + flags.warmup_calls;
  if (mix.popularity == Popularity::kNew) {
    mix.keys = flags.calls ? SignatureMix::kMaxKeys : 100'000;
  }
  mix.keys = flags.key_count.value_or(mix.keys);
  const Curve* curve = nullptr;
  if (!flags.curve.empty()) {
    ASSIGN_OR_RETURN(Client client, client::Open(flags.call));
    ASSIGN_OR_RETURN(curve, ChooseCurve(flags.curve, &client));
    if (!curve->signs()) {
      return Invalid("--curve: ", curve->name, " is only for key agreement");
    }
  }
  if (flags.sign_percent > 0) {
    ASSIGN_OR_RETURN(mix.signing_key,
                     loadtest::FindSigningKey(connections[0], flags.key,
                                              Seconds(flags.timeout), curve));
    curve = &mix.signing_key->public_key.curve();
  }
  if (curve != nullptr) options.curve = mix.curve = curve;
  const auto on_progress = [&](uint64_t done, uint64_t total) {
    options.on_progress("preparing", "items", done, total);
  };
  ASSIGN_OR_RETURN(const auto workload,
                   MakeSignatureWorkload(mix, on_progress));
  return RunLoad(connections, *workload, options);
}

absl::StatusOr<loadtest::RunOptions> RunOptionsOf(const Flags& flags,
                                                  size_t connections) {
  loadtest::RunOptions options = {
      .drive = {.concurrency = flags.concurrency.value_or(
                    connections * (flags.rate ? 256 : 4)),
                .rate = flags.rate,
                .calls = flags.calls,
                .timeout = Seconds(flags.timeout)},
      .warmup_calls = flags.warmup_calls,
      .time_openssl = flags.openssl};
  if (flags.duration || !(flags.calls || flags.table)) {
    options.drive.duration = Seconds(flags.duration.value_or(kDefaultSeconds));
  }
  if (flags.server_pid) {
    ASSIGN_OR_RETURN(options.server_clock,
                     loadtest::ProcessClock::Of(*flags.server_pid));
  }
  return options;
}

absl::StatusOr<loadtest::TableReport> MeasureTable(
    const Flags& flags, absl::Span<const Connection> connections,
    const loadtest::RunOptions& options) {
  using loadtest::AsPaths;
  if (flags.batch_sizes.size() != 1 || flags.batch_sizes[0] == 0) {
    return Invalid("--table takes one --batch-size, of at least 1");
  }
  const size_t ases = flags.ases.value_or(std::max<size_t>(
      2, flags.routes * loadtest::kFullTableAses / loadtest::kFullTableRoutes));
  ASSIGN_OR_RETURN(
      const AsPaths paths,
      flags.paths ? AsPaths::Read(*flags.paths, flags.local_as, flags.routes)
                  : AsPaths::Model(flags.local_as, flags.routes, ases));
  return RunTable(connections, paths,
                  {.router_key_file = flags.router_keys,
                   .key_id = flags.key,
                   .batch_size = flags.batch_sizes[0],
                   .run = options});
}

ExitCode Refuse(const absl::Status& status) {
  const ExitCode code = FailWith(status);
  const bool of_a_call =
      absl::IsUnavailable(status) || absl::IsPermissionDenied(status);
  return code == kUnavailable && !of_a_call ? kFailure : code;
}

// A wrong result in any of `passes` outranks a failed call.
ExitCode Conclude(const std::string& text,
                  std::initializer_list<const loadtest::Report*> passes) {
  std::cout << text << std::flush;
  for (const loadtest::Report* pass : passes) {
    if (pass->checks.wrong == 0) continue;
    PrintError(pass->checks.first_wrong);
    return kNotValid;
  }
  for (const loadtest::Report* pass : passes) {
    if (pass->timed.failures.empty()) continue;
    PrintError(pass->timed.first_failure);
    return kUnavailable;
  }
  return std::cout ? kSuccess : kFailure;
}

absl::StatusOr<ExitCode> Run(const Flags& flags) {
  ASSIGN_OR_RETURN(const auto connections,
                   Connection::Open(flags.call, flags.connections));
  ASSIGN_OR_RETURN(auto options, RunOptionsOf(flags, connections.size()));
  // No timed call should pay for connecting.
  for (const Connection& connection : connections) {
    RETURN_IF_ERROR(AwaitConnection(connection, Seconds(flags.timeout)));
  }
  AllowUnlockedSecrets();  // This process has only throwaway keys.

  std::string shown;
  std::optional<Progress> progress;
  options.on_progress = [&](const char* stage, const char* unit, uint64_t done,
                            uint64_t total) {
    if (stage != shown) progress.emplace(shown = stage, unit, total);
    progress->Update(done);
  };
  const auto format = [&](const auto& report) {
    return flags.json ? ReportJson(report) : ReportText(report);
  };
  if (flags.table) {
    const auto report = MeasureTable(flags, connections, options);
    progress.reset();
    if (!report.ok()) return Refuse(report.status());
    return Conclude(format(*report), {&report->validation, &report->signing});
  }
  const auto report = Measure(flags, connections, options);
  progress.reset();
  if (!report.ok()) return Refuse(report.status());
  return Conclude(format(*report), {&*report});
}

// CLI::Range lets "nan" through.
CLI::Validator Between(double least, double most) {
  const CLI::Validator number(
      [](const std::string& text) -> std::string {
        return std::isnan(std::strtod(text.c_str(), nullptr)) ? "not a number"
                                                              : "";
      },
      "");
  return (CLI::Range(least, most) & number).description("");
}

CLI::Option* DeclareCount(CLI::App& app, const char* flag, auto& value,
                          uint64_t least, uint64_t most, const char* help) {
  return app.add_option(flag, value, help)
      ->check(CLI::Range(least, most).description(""));
}

void DeclareWorkload(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("Workload");
  DeclareCount(app, "--batch-size", flags.batch_sizes, 0, kMaxBatchItems,
               "Items in a call, 0 to 16384; several take turns (default: "
               "1024)")
      ->delimiter(',')
      ->expected(1, 16);
  DeclareCount(app, "--sign-percent", flags.sign_percent, 0, 100,
               "Calls that sign; the rest verify (default: 0)");
  app.add_option(
      "--key", flags.key,
      "The id of the key to sign with (default: the server's first)");
  DeclareText(app, "--curve", "NAME[=FILE]", flags.curve,
              "The curve of every key; FILE has a generic curve's parameters "
              "(default: the signing key's, or P-256)");
  DeclareCount(app, "--key-count", flags.key_count, 1, SignatureMix::kMaxKeys,
               "Keys to verify with, up to 1000000 (default: 1000, or more "
               "if each is new)");
  app.add_option("--popularity", flags.popularity,
                 "How keys are drawn: evenly (the default), as in a BGP table, "
                 "or each once")
      ->check(CLI::IsMember(Popularities()));
}

// After the flags that it excludes.
void DeclareTable(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("A full BGP table");
  CLI::Option* table = app.add_flag(
      "--table", flags.table,
      "Validate a table of BGPsec routes once, then sign it onward");
  for (const char* other :
       {"--sign-percent", "--key-count", "--popularity", "--rate", "--duration",
        "--calls", "--warmup-calls", "--curve"}) {
    table->excludes(other);
  }
  table->needs(app.add_option("--router-keys", flags.router_keys,
                              "The file to write the table's keys to, which "
                              "the server watches")
                   ->needs(table));
  CLI::Option* paths =
      app.add_option(
             "--paths", flags.paths,
             "A file of AS paths, plain or compressed (default: a model)")
          ->needs(table);
  DeclareCount(app, "--routes", flags.routes, 2, loadtest::kFullTableRoutes,
               "Routes in the model, or the most to take from the file "
               "(default and limit: 1260000)")
      ->needs(table);
  DeclareCount(app, "--ases", flags.ases, 2, loadtest::kFullTableAses,
               "ASes in the model (default: 79000, or fewer in proportion "
               "to --routes)")
      ->needs(table)
      ->excludes(paths);
  DeclareCount(app, "--local-as", flags.local_as, 1, UINT32_MAX,
               "The AS that receives and signs the table (default: 64496)")
      ->needs(table);
}

void DeclarePace(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("Pace");
  DeclareCount(
      app, "--connections", flags.connections, 1, 256,
      "Connections to spread the calls over (default: one for each address)");
  DeclareCount(app, "--concurrency", flags.concurrency, 1, 65536,
               "Most calls in flight (default: 4 a connection; 256 with "
               "--rate)");
  app.add_option("--rate", flags.rate,
                 "Calls a second, timed from when each is due (default: each "
                 "answer starts a call)")
      ->check(Between(0.01, 1e7));
  app.add_option("--duration", flags.duration,
                 "Stop after this many seconds (default: 10, without --calls)")
      ->check(Between(0.001, 1e7));
  DeclareCount(app, "--calls", flags.calls, 1, kMaxCalls,
               "Stop after this many calls");
  DeclareCount(app, "--warmup-calls", flags.warmup_calls, 0, kMaxCalls,
               "Calls to send before the timing starts (default: 0)");
  app.add_option("--timeout", flags.timeout,
                 "Seconds after which a call fails (default: 30)")
      ->check(Between(0.001, 1e7));
}

}  // namespace

Action DeclareLoad(CLI::App& app) {
  auto flags = std::make_shared<Flags>();
  DeclareServerFlags(app, flags->call);
  DeclareWorkload(app, *flags);
  DeclarePace(app, *flags);
  DeclareTable(app, *flags);
  app.option_defaults()->group("Report");
  app.add_option("--server-pid", flags->server_pid,
                 "Report this process's CPU time for each item")
      ->check(CLI::Range(1, 1 << 22).description(""));
  app.add_flag("--openssl", flags->openssl,
               "Time OpenSSL beside the load, on a tenth of one core");
  app.add_flag("--json", flags->json, "Report in JSON");
  return [flags] { return Run(*flags); };
}

}  // namespace siglane::cli
