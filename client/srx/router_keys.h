// The keys that the daemon has told the plugin about.

#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "bgpsec/path/attribute.h"
#include "crypto/keys/public_key.h"
#include "proto/limits.h"

namespace siglane::srx {

// An AS number in host order, and an SKI.
using KeyName = std::pair<uint32_t, Ski>;

Ski SkiAt(const uint8_t* bytes);
std::string SkiHex(const Ski& ski);  // In capitals.

// For any number of threads.
class RouterKeys {
 public:
  // With this many at every hop, the longest path still fits one batch.
  static constexpr size_t kMaxPerName = kMaxBatchItems / bgpsec::kMaxHops;

  // A key stays for as long as any source has it. False past kMaxPerName.
  bool Add(const KeyName& name, const PublicKey& key, uint8_t source);
  // Both say whether there was any to remove. Without `key`, all of the name
  // go.
  bool Remove(const KeyName& name, const std::optional<PublicKey>& key,
              uint8_t source);
  bool RemoveSource(uint8_t source);
  std::vector<PublicKey> Find(const KeyName& name) const;

  // The server holds the private keys, so the daemon need not register any. It
  // can still withdraw one or all, and register them again.
  void AllowSigning(const KeyName& name, bool allowed);
  void ForbidAllSigning();
  bool MaySign(const KeyName& name) const;

  void Reset();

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
