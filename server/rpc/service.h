// What a service gives the server in order to be served. Messages are bytes
// here, and nothing in a service depends on gRPC.

#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace siglane::server {

// Who made a call, as far as the transport can vouch for it.
struct Caller {
  enum class Via { kUnixSocket, kPlainTcp, kTls };

  Via via = Via::kPlainTcp;
  // "unix:PATH" for the listener that took the call; "dns:NAME" and
  // "spiffe://..." from a verified client certificate. Otherwise empty.
  std::vector<std::string> names;
  std::string peer;  // The remote address of a TCP connection.
};

// Items by result, in the order of Method::results.
using ResultCounts = std::array<uint32_t, 8>;
using ResultTotals = std::array<std::atomic<uint64_t>, ResultCounts().size()>;

struct SliceOutput {
  std::string bytes;  // This slice's part of the response.
  ResultCounts counts{};
};

// How a call will be answered: `head`, then each slice's bytes, then `tail`.
// Serialized messages merge when joined, so each part may be one.
struct Plan {
  std::string head;
  std::string tail;
  size_t slices = 0;
  // The costly part. Runs at most once for each slice, in any order and on
  // several workers at once. `worker` picks the thread's own scratch memory. An
  // error fails the whole call.
  absl::AnyInvocable<absl::Status(size_t slice, size_t worker, SliceOutput&)
                         const>
      work;
  // The most that the work and the slices' output will hold, in bytes.
  size_t memory = 0;
  // If set, runs once before the answer leaves, on any worker, even if the call
  // was not admitted. An error that it returns replaces the answer.
  std::function<absl::Status(const absl::Status& outcome, const ResultCounts&)>
      on_end;
  // Has the slices' output, and the response made of it, wiped after use.
  bool secret_response = false;
  // If set, the counts of a call that is answered are added to it.
  ResultTotals* totals = nullptr;
};

// Any number of streams send it without a copy. It is not admitted as a
// response is, so whoever makes large ones bounds how many are alive.
using SharedMessage = std::shared_ptr<const std::string>;

// Gives one stream its next message, or null if it is up to date; an error
// ends the stream. It is asked when the stream opens, when the last message has
// left, and after RpcServer::NotifyStreams, so nothing queues for a slow
// reader.
using Feed = std::function<absl::StatusOr<SharedMessage>()>;

struct Method {
  // Checks the request and does nothing costly. The caller and the request
  // outlive the plan. A large request that finds no room never gets here.
  using Unary =
      std::function<absl::StatusOr<Plan>(const Caller&, std::string_view)>;
  using Stream =
      std::function<absl::StatusOr<Feed>(const Caller&, std::string_view)>;
  // Answers each request of a stream in turn. An error ends the stream.
  using Dialogue = std::function<absl::StatusOr<std::string>(std::string_view)>;

  std::string name;
  std::variant<Unary, Stream, Dialogue> handler;
  // The labels of siglane_items_total, for a method that takes a batch.
  std::vector<std::string> results;
  bool answers_while_draining = false;
  // If set, a Unary method is also served under this name, as a stream whose
  // requests each count as a call.
  std::string stream_name;
};

struct Service {
  std::string name;  // With its package.
  std::vector<Method> methods;
};

// A batch's items, still encoded.
using EncodedItems = absl::Span<const std::string_view>;

// Hashing this much takes about as long as a slice's arithmetic.
inline constexpr size_t kSliceBytes = size_t{256} << 10;

// Cuts `items` into runs that end at `max_items` items or kSliceBytes bytes.
inline std::vector<EncodedItems> CutIntoSlices(EncodedItems items,
                                               size_t max_items) {
  std::vector<EncodedItems> slices;
  while (!items.empty()) {
    const size_t most = std::min(max_items, items.size());
    size_t size = 0;
    for (size_t bytes = 0; size < most && bytes < kSliceBytes; ++size) {
      bytes += items[size].size();
    }
    slices.push_back(items.first(size));
    items.remove_prefix(size);
  }
  return slices;
}

}  // namespace siglane::server
