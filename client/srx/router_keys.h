// The keys that the daemon has told the plugin about.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "bgpsec/path/attribute.h"
#include "crypto/keys/public_key.h"
#include "proto/limits.h"

namespace siglane::srx {

// An AS number in host order, and an SKI.
using KeyName = std::pair<uint32_t, Ski>;

inline Ski SkiAt(const uint8_t* bytes) {
  Ski ski;
  std::copy_n(bytes, ski.size(), ski.begin());
  return ski;
}

// For any number of threads.
class RouterKeys {
 public:
  // With this many at every hop, the longest path still fits one batch.
  static constexpr size_t kMaxPerName = kMaxBatchItems / bgpsec::kMaxHops;

  // A key stays for as long as any source has it. False past kMaxPerName.
  bool Add(const KeyName& name, const PublicKey& key, uint8_t source) {
    const std::lock_guard lock(mutex_);
    std::vector<Registered>& known = keys_[name];
    const Registered added{key, source};
    if (std::ranges::find(known, added) != known.end()) return true;
    if (known.size() == kMaxPerName) return false;
    known.push_back(added);
    return true;
  }

  // This and the next say whether there was any to remove. Without `key`, all
  // of the name go.
  bool Remove(const KeyName& name, const std::optional<PublicKey>& key,
              uint8_t source) {
    const std::lock_guard lock(mutex_);
    const auto found = keys_.find(name);
    if (found == keys_.end()) return false;
    const size_t removed =
        std::erase_if(found->second, [&](const Registered& known) {
          return known.source == source && (!key || known.key == *key);
        });
    if (found->second.empty()) keys_.erase(found);
    return removed > 0;
  }

  bool RemoveSource(uint8_t source) {
    const std::lock_guard lock(mutex_);
    size_t removed = 0;
    for (auto& [name, known] : keys_) {
      removed += std::erase_if(
          known, [&](const Registered& key) { return key.source == source; });
    }
    absl::erase_if(keys_,
                   [](const auto& entry) { return entry.second.empty(); });
    return removed > 0;
  }

  std::vector<PublicKey> Find(const KeyName& name) const {
    const std::lock_guard lock(mutex_);
    std::vector<PublicKey> keys;
    if (const auto found = keys_.find(name); found != keys_.end()) {
      for (const Registered& known : found->second) {
        if (std::ranges::find(keys, known.key) == keys.end())
          keys.push_back(known.key);
      }
    }
    return keys;
  }

  // The server holds the private keys, so the daemon need not register any. It
  // can still withdraw one or all, and register them again.
  void AllowSigning(const KeyName& name, bool allowed) {
    const std::lock_guard lock(mutex_);
    may_sign_[name] = allowed;
  }

  void ForbidAllSigning() {
    const std::lock_guard lock(mutex_);
    may_sign_.clear();
    others_may_sign_ = false;
  }

  bool MaySign(const KeyName& name) const {
    const std::lock_guard lock(mutex_);
    const auto found = may_sign_.find(name);
    return found == may_sign_.end() ? others_may_sign_ : found->second;
  }

  void Reset() {
    const std::lock_guard lock(mutex_);
    keys_.clear();
    may_sign_.clear();
    others_may_sign_ = true;
  }

 private:
  struct Registered {
    bool operator==(const Registered&) const = default;

    PublicKey key;
    uint8_t source;
  };

  mutable std::mutex mutex_;
  absl::flat_hash_map<KeyName, std::vector<Registered>> keys_;
  absl::flat_hash_map<KeyName, bool> may_sign_;
  bool others_may_sign_ = true;
};

}  // namespace siglane::srx
