// One pass over a signed table, with ValidatePaths or with SignPaths.

#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "loadtest/driver/workload.h"
#include "loadtest/signatures/signature_workload.h"
#include "loadtest/table/signed_table.h"

namespace siglane::loadtest {

inline constexpr char kValidatePaths[] =
    "/siglane.v1.BgpsecService/ValidatePaths";
inline constexpr char kSignPaths[] = "/siglane.v1.BgpsecService/SignPaths";

// Every verdict must be the known one, under the key set of that id. `batches`
// must outlive the workload.
std::unique_ptr<Workload> MakeTableValidation(
    absl::Span<const RouteBatch> batches, uint64_t key_set_id);

// Every result must be the path that was sent, with one more hop by `key`. The
// new signatures of an even sample are verified. The requests take the place of
// those in `batches`, so that the table is never in memory twice.
std::unique_ptr<Workload> MakeTableSigning(std::vector<RouteBatch> batches,
                                           const SigningKey& key,
                                           uint32_t local_as,
                                           uint32_t target_as);

}  // namespace siglane::loadtest
