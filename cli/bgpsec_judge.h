// Who judges routes for `siglane bgpsec`: a server, or this process.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "bgpsec/explain.h"

namespace siglane::client {
struct CallOptions;
}

namespace siglane::cli {

// The options have passed their Check, and the routes fit one request.
class Judge {
 public:
  virtual ~Judge() = default;

  virtual absl::StatusOr<std::vector<bgpsec::PathResult>> Validate(
      const bgpsec::ValidationOptions& options,
      absl::Span<const bgpsec::Route> routes) = 0;
  virtual absl::StatusOr<bgpsec::Explanation> Explain(
      const bgpsec::ValidationOptions& options, const bgpsec::Route& route) = 0;
};

// Warns of the records that it skips. `slurm_file` may be empty.
absl::StatusOr<std::unique_ptr<Judge>> MakeLocalJudge(
    const std::string& router_keys_file, const std::string& slurm_file);

// Its explanations leave a hop not checked where ValidatePaths cannot tell.
std::unique_ptr<Judge> MakeServerJudge(const client::CallOptions& options);

}  // namespace siglane::cli
