// Who judges routes for `siglane bgpsec`: a server, or this process.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "bgpsec/path/explain.h"
#include "client/call_options.h"

namespace siglane::cli {

struct ReceivedRoute {
  bgpsec::ValidationOptions session;
  bgpsec::Route route;
};

// The options have passed their Check.
class Judge {
 public:
  virtual ~Judge() = default;

  // Sessions differ at most in their two ASes.
  virtual absl::StatusOr<std::vector<bgpsec::PathResult>> Validate(
      absl::Span<const ReceivedRoute> routes) = 0;
  virtual absl::StatusOr<bgpsec::Explanation> Explain(
      const bgpsec::ValidationOptions& options, const bgpsec::Route& route) = 0;
};

// Warns of the records that it skips. `slurm_file` may be empty.
absl::StatusOr<std::unique_ptr<Judge>> MakeLocalJudge(
    const std::string& router_keys_file, const std::string& slurm_file);

// Its explanations leave a hop not checked where ValidatePaths cannot tell.
absl::StatusOr<std::unique_ptr<Judge>> MakeServerJudge(
    const client::CallOptions& options);

}  // namespace siglane::cli
