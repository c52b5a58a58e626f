#include "server/keyring.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/log.h"

namespace siglane::server {
namespace {

// The keys of `store` that `other` does not share.
std::vector<SharedKey> KeysOnlyIn(const KeyStore& store,
                                  const KeyStore& other) {
  std::vector<SharedKey> keys;
  for (const auto& [id, key] : store.keys()) {
    const auto found = other.keys().find(id);
    if (found == other.keys().end() || found->second != key) {
      keys.push_back(key);
    }
  }
  return keys;
}

}  // namespace

absl::StatusOr<Keyring::State> Keyring::Read(const State& before) const {
  State state;
  if (!options_.policy.empty()) {
    absl::StatusOr<Policy> policy =
        Policy::Load(options_.policy, options_.transport.insecure);
    if (!policy.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("--policy: ", policy.status().message()));
    }
    state.policy = *std::move(policy);
  }
  if (options_.keys.empty()) return state;

  absl::StatusOr<KeyBindings> bindings =
      ParseKeyBindings(options_.bind_key, options_.allow_raw_signing);
  if (!bindings.ok()) return bindings.status();
  absl::StatusOr<KeyStore> keys = KeyStore::Load(
      options_.keys, options_.passphrase_file, backend_,
      {*std::move(bindings),
       {options_.agreement_key.begin(), options_.agreement_key.end()}},
      before.keys);
  if (!keys.ok()) return keys.status();
  state.keys = *std::move(keys);
  return state;
}

absl::Status Keyring::Load() {
  const std::shared_ptr<const State> before = Current();
  absl::StatusOr<State> read = Read(*before);
  if (!read.ok()) return read.status();
  const auto state = std::make_shared<const State>(*std::move(read));
  const std::vector<SharedKey> retired = KeysOnlyIn(before->keys, state->keys);
  {
    const std::lock_guard lock(mutex_);
    state_ = state;
    std::erase_if(retired_, [](const auto& key) { return key.expired(); });
    retired_.insert(retired_.end(), retired.begin(), retired.end());
  }

  for (const SharedKey& key : retired) LogInfo("retired " + key->Describe());
  for (const SharedKey& key : KeysOnlyIn(state->keys, before->keys)) {
    LogInfo(key->Describe());
  }
  if (state->policy.given()) {
    LogInfo(
        absl::StrCat("rules in the policy: ", state->policy.rules().size()));
  }
  WarnOfIdleGrants(*state);
  return absl::OkStatus();
}

// Not errors: one policy may serve several servers, or come before its keys.
void Keyring::WarnOfIdleGrants(const State& state) const {
  if (!state.policy.given() && !options_.keys.empty() &&
      !options_.transport.tls_cert.empty()) {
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
    for (const std::string& id : rule.keys.ids) {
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
                         retired_,
                         [](const auto& key) { return !key.expired(); });
                   });
}

}  // namespace siglane::server
