#include "server/access/keyring.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "base/errors.h"
#include "base/status_macros.h"
#include "server/access/audit_changes.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

// The versions of `store` that `other` does not share.
std::vector<SharedKey> KeysOnlyIn(const KeyStore& store,
                                  const KeyStore& other) {
  std::vector<SharedKey> keys = store.AllVersions();
  std::erase_if(keys, [&](const SharedKey& key) {
    return other.FindVersion(key->id, key->ski) == key;
  });
  return keys;
}

}  // namespace

absl::StatusOr<Policy> Keyring::ReadPolicy() const {
  if (options_.policy.empty()) return Policy();
  absl::StatusOr<Policy> policy =
      Policy::Load(options_.policy, options_.insecure);
  return policy.ok() ? policy : About("--policy", policy.status());
}

absl::StatusOr<Keyring::State> Keyring::Read(
    const State& before, const std::stop_token& stop) const {
  ASSIGN_OR_RETURN(Policy policy, ReadPolicy());
  State state{.policy = std::move(policy)};
  if (options_.keys.empty()) return state;

  ASSIGN_OR_RETURN(
      KeyBindings bindings,
      ParseKeyBindings(options_.bind_key, options_.allow_raw_signing));
  ASSIGN_OR_RETURN(
      state.keys,
      KeyStore::Load(
          options_.keys, options_.passphrase_file, backend_,
          {std::move(bindings),
           {options_.agreement_key.begin(), options_.agreement_key.end()},
           options_.binary_curves},
          before.keys, stop));
  return state;
}

absl::Status Keyring::Load(uint64_t request, const std::stop_token& stop) {
  const absl::StatusOr<State> read = Read(*Current(), stop);
  std::unique_lock lock(change_mutex_);
  answered_ = request;
  if (!read.ok()) return read.status();
  loaded_ = request;
  Commit(*read, lock);

  if (read->policy.given()) {
    LogInfo("rules in the policy: ", read->policy.rules().size());
  }
  WarnOfIdleGrants(*read);
  return absl::OkStatus();
}

void Keyring::WithdrawKeys(uint64_t request) {
  KeyFolder names = ListKeyNames(options_.keys);
  std::unique_lock lock(change_mutex_);
  // An empty folder is more likely a lost mount, and Load refuses it too.
  if (CountVersions(names) == 0 || answered_ >= request) return;
  listed_names_ = {request, std::move(names)};
  Commit(*Current(), lock);
}

void Keyring::WithdrawGrants(uint64_t request) {
  absl::StatusOr<Policy> policy = ReadPolicy();
  std::unique_lock lock(change_mutex_);
  if (!policy.ok() || !policy->given() || answered_ >= request) return;
  newer_policy_ = {request, *std::move(policy)};
  Commit(*Current(), lock);
  LogInfo("the reload is slow; grants that the policy has lost are withdrawn");
}

bool Keyring::HasAnswered(uint64_t request) const {
  const std::lock_guard lock(change_mutex_);
  return answered_ >= request;
}

bool Keyring::partly_reloaded() const {
  const std::lock_guard lock(change_mutex_);
  return std::max(listed_names_.request, newer_policy_.request) > loaded_;
}

void Keyring::Commit(State state, std::unique_lock<std::mutex>& lock) {
  if (listed_names_.request > loaded_) {
    state.keys = state.keys.LimitedTo(listed_names_.contents);
  }
  if (newer_policy_.request > loaded_) {
    state.policy = state.policy.LimitedBy(newer_policy_.contents);
  }

  const std::shared_ptr<const State> before = Current();
  const auto now = std::make_shared<const State>(std::move(state));
  Record(*before, *now);
  const std::vector<SharedKey> gone = KeysOnlyIn(before->keys, now->keys);
  const auto successor = [&](const SharedKey& key) {
    return now->keys.FindVersion(key->id, key->ski);
  };
  {
    const std::lock_guard state_lock(mutex_);
    state_ = now;
    std::erase_if(withdrawn_, [](const auto& key) { return key.expired(); });
    for (const SharedKey& key : gone) {
      const SharedKey changed = successor(key);
      if (changed == nullptr || !changed->has_private_half()) {
        withdrawn_.push_back(key->secret());
      }
    }
  }
  lock.unlock();

  for (const SharedKey& key : gone) {
    if (successor(key) == nullptr) LogInfo("withdrew " + key->Describe());
  }
  for (const SharedKey& key : KeysOnlyIn(now->keys, before->keys)) {
    LogInfo(key->Describe());
  }
}

void Keyring::AuditTo(AuditLog* audit) {
  const std::lock_guard lock(change_mutex_);
  audit_ = audit;
  if (audit_ != nullptr) audit_->RecordChange(R"("event":"started")");
  Record(State(), *Current());
}

void Keyring::Record(const State& before, const State& now) const {
  if (audit_ == nullptr) return;
  RecordKeyChanges(before.keys, now.keys, *audit_);
  RecordPolicyChanges(before.policy, now.policy, *audit_);
}

// Not errors: one policy may serve several servers, or come before its keys.
void Keyring::WarnOfIdleGrants(const State& state) const {
  if (!state.policy.given() && !options_.keys.empty() &&
      !options_.tls_cert.empty()) {
    LogWarning("no --policy: TLS clients can only verify");
  }
  std::set<std::string> sockets;
  for (const Address& address : listeners_) sockets.insert(address.ToString());
  std::set<std::string> warnings;
  for (const Policy::Rule& rule : state.policy.rules()) {
    for (const std::string& name : rule.identities) {
      if (!name.starts_with("unix:") || sockets.contains(name)) continue;
      warnings.insert("no --listen address is " + Quoted(name));
    }
    for (const std::string& id : rule.key_ids) {
      if (state.keys.keys().contains(id)) continue;
      warnings.insert("no key has the id " + Quoted(id));
    }
  }
  for (const std::string& warning : warnings) {
    LogWarning("--policy: " + warning);
  }
}

void Keyring::Export(Metrics& metrics) const {
  const auto count = [this](bool for_agreement) {
    return [this, for_agreement] {
      const std::shared_ptr<const State> state = Current();
      return std::ranges::count_if(state->keys.keys(), [&](const auto& entry) {
        return entry.second->for_agreement() == for_agreement;
      });
    };
  };
  metrics.AddGauge("siglane_signing_keys", "Private keys for signing.",
                   count(false));
  metrics.AddGauge("siglane_agreement_keys", "Private keys for key agreement.",
                   count(true));
  metrics.AddGauge("siglane_retired_keys",
                   "Keys that a reload removed and calls still hold.", [this] {
                     const std::lock_guard lock(mutex_);
                     return std::ranges::count_if(
                         withdrawn_,
                         [](const auto& key) { return !key.expired(); });
                   });
}

}  // namespace siglane::server
