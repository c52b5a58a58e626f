// Sends a workload's calls and times them.

#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "loadtest/driver/connection.h"
#include "loadtest/driver/histogram.h"
#include "loadtest/driver/workload.h"

namespace siglane::loadtest {

using Seconds = std::chrono::duration<double>;

struct DriveOptions {
  // The most calls in flight, over all connections.
  size_t concurrency = 1;
  // Calls a second, for an open loop: call i is due at i / rate, and its
  // latency runs from then, however late it is sent. Without a rate, each
  // answer starts the next call.
  std::optional<double> rate;

  // No call starts after either limit, or after the workload's end.
  std::optional<uint64_t> calls;
  std::optional<Seconds> duration;

  // A call is cancelled, and fails, once it has been in flight for this long.
  Seconds timeout{30};

  // With the number of calls that have ended, on the calling thread.
  std::function<void(uint64_t calls)> on_progress;
};

struct KindResult {
  CallKind kind;
  uint64_t items = 0;
  Histogram latency;  // Of the calls that succeeded.
};

struct DriveResult {
  uint64_t items() const {
    uint64_t total = 0;
    for (const KindResult& kind : kinds) total += kind.items;
    return total;
  }

  Seconds elapsed{0};  // Until the last answer.
  std::vector<KindResult> kinds;
  std::map<std::string, uint64_t> failures;  // Calls, by status code.
  std::string first_failure;
  // Calls of an open loop that were due, and still waiting when time ran out.
  uint64_t unsent = 0;
};

// Failed calls are counted and the run goes on, unless the very first answer is
// a failure: then the server is absent or refuses the workload, and the result
// is UNAVAILABLE.
absl::StatusOr<DriveResult> Drive(absl::Span<const Connection> connections,
                                  Workload& workload,
                                  const DriveOptions& options);

// UNAVAILABLE unless the server can be reached.
absl::Status AwaitConnection(const Connection& connection, Seconds timeout);

// One call outside any timing, which also waits for the connection. Every error
// is UNAVAILABLE; `code` is given the call's own.
absl::StatusOr<std::string> CallOnce(const Connection& connection,
                                     const std::string& method,
                                     std::string_view message, Seconds timeout,
                                     absl::StatusCode* code = nullptr);

}  // namespace siglane::loadtest
