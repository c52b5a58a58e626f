#include "loadtest/table/table_run.h"

#include <utility>

#include "base/status_macros.h"
#include "loadtest/table/key_handover.h"
#include "loadtest/table/signed_table.h"
#include "loadtest/table/table_workloads.h"
#include "siglane/v1/bgpsec.pb.h"

namespace siglane::loadtest {
namespace {

// The peer that the table is signed to: an AS for documentation (RFC 5398).
uint32_t TargetOf(uint32_t local_as) {
  return local_as == 64511 ? 64510 : 64511;
}

// The key may be bound to other ASes.
absl::Status TrySigning(const Connection& connection, const SigningKey& key,
                        uint32_t local_as, Seconds timeout) {
  v1::SignPathsRequest request;
  request.set_key_id(key.id);
  request.set_local_as(local_as);
  request.set_target_as(TargetOf(local_as));
  return CallOnce(connection, kSignPaths, request.SerializeAsString(), timeout)
      .status();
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
  // Whatever the server can refuse comes before the long preparation.
  ASSIGN_OR_RETURN(const SigningKey signing_key,
                   FindSigningKey(connections[0], options.key_id,
                                  options.run.drive.timeout));
  RETURN_IF_ERROR(TrySigning(connections[0], signing_key, paths.local_as(),
                             options.run.drive.timeout));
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
      MakeTableSigning(std::move(batches), signing_key, paths.local_as(),
                       TargetOf(paths.local_as()));
  ASSIGN_OR_RETURN(report.signing, RunLoad(connections, *signing, run));
  return report;
}

}  // namespace siglane::loadtest
