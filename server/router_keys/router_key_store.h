#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "bgpsec/router_keys/router_keys.h"
#include "server/rpc/service.h"

namespace siglane::server {

using SharedKeySet = std::shared_ptr<const bgpsec::RouterKeySet>;

// The router keys in force, or why there are none. Any thread may read it, and
// one at a time may publish.
class RouterKeyStore {
 public:
  // Lists of changes that watchers have yet to take. While there are this many,
  // a further change is told as a reset, which is short.
  static constexpr size_t kMaxListsInFlight = 32;

  // `on_change` learns whether there is a set, after Current has changed.
  explicit RouterKeyStore(std::function<void(bool available)> on_change)
      : on_change_(std::move(on_change)) {}

  // False if the same keys, or the same error, were in force already.
  bool Publish(absl::StatusOr<SharedKeySet> keys);

  // FAILED_PRECONDITION until something is published.
  absl::StatusOr<SharedKeySet> Current() const { return state()->keys; }

  // Gives WatchRouterKeysResponse messages. Only the latest change is kept, so
  // a watcher that has missed one gets a reset. The store outlives the feed.
  Feed Watch() const;

 private:
  struct State {
    absl::StatusOr<SharedKeySet> keys = absl::FailedPreconditionError(
        "this server has no source of router keys; start it with --rtr or "
        "--router-keys");
    uint64_t version = 1;
    uint64_t available_since = 0;  // The first version after the last outage.
    SharedMessage change;          // The message that leads to this version.
  };

  std::shared_ptr<const State> state() const;

  const std::function<void(bool)> on_change_;
  std::vector<std::weak_ptr<const std::string>> lists_;  // The publisher's own.
  mutable std::mutex mutex_;
  std::shared_ptr<const State> state_ = std::make_shared<const State>();
};

}  // namespace siglane::server
