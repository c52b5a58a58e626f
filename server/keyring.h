#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "crypto/backend.h"
#include "proto/address.h"
#include "server/key_store.h"
#include "server/metrics.h"
#include "server/options.h"
#include "server/policy.h"

namespace siglane::server {

// The keys and the policy that are in force. They only ever change together.
class Keyring {
 public:
  struct State {
    KeyStore keys;
    Policy policy;
  };

  // Empty until the first Load. `options` and `backend` outlive it.
  Keyring(const Options& options, const Backend& backend,
          std::vector<Address> listeners)
      : options_(options),
        backend_(backend),
        listeners_(std::move(listeners)) {}

  // Reads the files, puts them in force, and logs what changed. After an error
  // nothing has. For one thread at a time.
  absl::Status Load();

  // For any thread. A key is wiped when the last of its holders lets go.
  std::shared_ptr<const State> Current() const {
    const std::lock_guard lock(mutex_);
    return state_;
  }

  void Export(Metrics& metrics) const;

 private:
  absl::StatusOr<State> Read(const State& before) const;
  void WarnOfIdleGrants(const State& state) const;

  const Options& options_;
  const Backend& backend_;
  const std::vector<Address> listeners_;

  mutable std::mutex mutex_;
  std::shared_ptr<const State> state_ = std::make_shared<State>();
  std::vector<std::weak_ptr<const StoredKey>> retired_;
};

}  // namespace siglane::server
