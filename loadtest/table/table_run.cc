#include "loadtest/table/table_run.h"

#include <thread>
#include <utility>

#include "base/status_macros.h"
#include "loadtest/table/key_handover.h"
#include "loadtest/table/signed_table.h"
#include "loadtest/table/table_workloads.h"
#include "siglane/v1/bgpsec.pb.h"

namespace siglane::loadtest {
namespace {

// Asks with empty batches, which leave the key cache cold. UNAVAILABLE if the
// server refuses them, or has another set until `timeout`.
absl::Status AwaitKeySet(const Connection& connection, uint64_t key_set_id,
                         Seconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  v1::ValidatePathsRequest request;
  request.set_local_as(1);
  request.set_internal(true);

  std::string cause = "it did not answer";
  for (Seconds left = timeout; left > Seconds::zero();
       left = deadline - std::chrono::steady_clock::now()) {
    absl::StatusCode code{};
    const absl::StatusOr<std::string> answer = CallOnce(
        connection, kValidatePaths, request.SerializeAsString(), left, &code);
    if (v1::ValidatePathsResponse response; answer.ok()) {
      if (response.ParseFromString(*answer) &&
          response.key_set_id() == key_set_id) {
        return absl::OkStatus();
      }
      cause = "that file must be its only source of router keys";
    } else if (code == absl::StatusCode::kUnavailable) {
      cause = std::string(answer.status().message());
    } else if (code != absl::StatusCode::kDeadlineExceeded) {
      return answer.status();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return absl::UnavailableError(
      "the server has not loaded the keys written to --router-keys: " + cause);
}

// Returns the id of the set.
absl::StatusOr<uint64_t> HandOver(const Connection& connection,
                                  const TableKeys& keys,
                                  const TableOptions& options,
                                  TableReport& report) {
  ASSIGN_OR_RETURN(const auto set,
                   bgpsec::RouterKeySet::Create(keys.router_keys));
  const Seconds timeout = options.run.drive.timeout;
  const std::optional<ProcessClock>& clock = options.run.server_clock;
  const auto cpu_at_rest = [&] {
    return clock && clock->AwaitRest(timeout) ? clock->Read() : std::nullopt;
  };

  const std::optional<double> before = cpu_at_rest();
  RETURN_IF_ERROR(
      WriteRouterKeyFile(options.router_key_file, keys.router_keys));
  RETURN_IF_ERROR(AwaitKeySet(connection, set->id(), timeout));
  if (const auto after = before ? cpu_at_rest() : std::nullopt) {
    report.key_loading_cpu_seconds = *after - *before;
  }
  return set->id();
}

}  // namespace

absl::StatusOr<TableReport> RunTable(absl::Span<const Connection> connections,
                                     const AsPaths& paths,
                                     const TableOptions& options) {
  // The table is signed to an AS for documentation (RFC 5398).
  const uint32_t local_as = paths.local_as();
  const uint32_t target_as = local_as == 64511 ? 64510 : 64511;

  // Whatever the server can refuse comes before the long preparation.
  const Seconds timeout = options.run.drive.timeout;
  ASSIGN_OR_RETURN(const SigningKey key,
                   FindSigningKey(connections[0], options.key_id, timeout));
  v1::SignPathsRequest trial;  // The key may be bound to other ASes.
  trial.set_key_id(key.id);
  trial.set_local_as(local_as);
  trial.set_target_as(target_as);
  RETURN_IF_ERROR(
      CallOnce(connections[0], kSignPaths, trial.SerializeAsString(), timeout)
          .status());
  ASSIGN_OR_RETURN(const TableKeys keys, TableKeys::Make(paths.asns()));
  TableReport report = {.table = paths.facts()};
  ASSIGN_OR_RETURN(const uint64_t key_set_id,
                   HandOver(connections[0], keys, options, report));

  const auto on_progress = [&](uint64_t done, uint64_t total) {
    options.run.on_progress("preparing", "routes", done, total);
  };
  ASSIGN_OR_RETURN(std::vector<RouteBatch> batches,
                   SignTable(paths, keys, options.batch_size, on_progress));

  RunOptions run = options.run;
  run.time_openssl = true;
  run.from_rest_to_rest = true;
  run.drive.calls = batches.size();
  run.timed_stage = "validating";
  ASSIGN_OR_RETURN(
      report.validation,
      RunLoad(connections, *MakeTableValidation(batches, key_set_id), run));
  run.timed_stage = "signing";
  const auto signing =
      MakeTableSigning(std::move(batches), key, local_as, target_as);
  ASSIGN_OR_RETURN(report.signing, RunLoad(connections, *signing, run));
  return report;
}

}  // namespace siglane::loadtest
