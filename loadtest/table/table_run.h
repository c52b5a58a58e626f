// A full table's replay: its keys, one validation from cold, and one signing.

#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "loadtest/driver/run.h"
#include "loadtest/table/as_paths.h"

namespace siglane::loadtest {

struct TableOptions {
  std::string router_key_file;
  std::string key_id;  // Empty for the server's first.
  size_t batch_size = 1024;
  // For each of the two passes, so without limits or a warm-up.
  RunOptions run;
};

// A pass's items are signatures.
struct TableReport {
  TableFacts table;
  std::optional<double> key_loading_cpu_seconds;  // The server's.
  Report validation;
  Report signing;
};

absl::StatusOr<TableReport> RunTable(absl::Span<const Connection> connections,
                                     const AsPaths& paths,
                                     const TableOptions& options);

}  // namespace siglane::loadtest
