#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "crypto/backend.h"
#include "proto/address.h"
#include "server/access/audit_log.h"
#include "server/access/policy.h"
#include "server/config/options.h"
#include "server/keys/key_store.h"
#include "server/monitoring/metrics.h"

namespace siglane::server {

// The keys and the policy that are in force. A load changes them together.
//
// Requests to reload are numbered, and each reading of files names the latest
// request before it. So a slow reading cannot undo what a later one withdrew.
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
  // it has changed nothing. For one thread at a time.
  absl::Status Load(uint64_t request = 0, const std::stop_token& stop = {});

  // For while a Load is slow. They take away the keys whose files have gone,
  // and the grants that the policy's file no longer has, and add nothing.
  // Neither reads what the other does. Each for one thread at a time.
  void WithdrawKeys(uint64_t request);
  void WithdrawGrants(uint64_t request);
  // Whether a Load for that request, or a later one, has ended.
  bool HasAnswered(uint64_t request) const;
  // Whether a withdrawal has had a say since the last good Load.
  bool partly_reloaded() const;

  // Records what is in force, and from then on each change before it takes
  // effect. Null ends that.
  void AuditTo(AuditLog* audit);

  // For any thread. A key is wiped when the last of its holders lets go.
  std::shared_ptr<const State> Current() const {
    const std::lock_guard lock(mutex_);
    return state_;
  }

  void Export(Metrics& metrics) const;

 private:
  template <class Contents>
  struct Reading {
    uint64_t request = 0;
    Contents contents;
  };

  absl::StatusOr<Policy> ReadPolicy() const;
  absl::StatusOr<State> Read(const State& before,
                             const std::stop_token& stop) const;
  // Puts `state` in force, less what was withdrawn after the last Load. `lock`
  // holds `change_mutex_`, and is released.
  void Commit(State state, std::unique_lock<std::mutex>& lock);
  void Record(const State& before, const State& now) const;
  void WarnOfIdleGrants(const State& state) const;

  const Options& options_;
  const Backend& backend_;
  const std::vector<Address> listeners_;

  mutable std::mutex change_mutex_;
  AuditLog* audit_ = nullptr;
  uint64_t loaded_ = 0;    // The request of the last good Load,
  uint64_t answered_ = 0;  // and of the last one, good or bad.
  Reading<KeyFolder> listed_names_;
  Reading<Policy> newer_policy_;

  // Apart, since every call takes it.
  mutable std::mutex mutex_;
  std::shared_ptr<const State> state_ = std::make_shared<State>();
  std::vector<std::weak_ptr<const PrivateKey>> withdrawn_;
};

}  // namespace siglane::server
