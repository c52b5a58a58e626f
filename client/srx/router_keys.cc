#include "client/srx/router_keys.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"

namespace siglane::srx {

Ski SkiAt(const uint8_t* bytes) {
  Ski ski;
  std::copy_n(bytes, ski.size(), ski.begin());
  return ski;
}

std::string SkiHex(const Ski& ski) {
  return absl::AsciiStrToUpper(
      absl::BytesToHexString(std::string(AsChars(ski))));
}

bool RouterKeys::Add(const KeyName& name, const PublicKey& key,
                     uint8_t source) {
  const std::lock_guard lock(mutex_);
  std::vector<Registered>& known = keys_[name];
  const Registered added{key, source};
  if (std::ranges::find(known, added) != known.end()) return true;
  if (known.size() == kMaxPerName) return false;
  known.push_back(added);
  return true;
}

bool RouterKeys::Remove(const KeyName& name,
                        const std::optional<PublicKey>& key, uint8_t source) {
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

bool RouterKeys::RemoveSource(uint8_t source) {
  const std::lock_guard lock(mutex_);
  size_t removed = 0;
  for (auto& [name, known] : keys_) {
    removed += std::erase_if(
        known, [&](const Registered& key) { return key.source == source; });
  }
  absl::erase_if(keys_, [](const auto& entry) { return entry.second.empty(); });
  return removed > 0;
}

std::vector<PublicKey> RouterKeys::Find(const KeyName& name) const {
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

void RouterKeys::AllowSigning(const KeyName& name, bool allowed) {
  const std::lock_guard lock(mutex_);
  may_sign_[name] = allowed;
}

void RouterKeys::ForbidAllSigning() {
  const std::lock_guard lock(mutex_);
  may_sign_.clear();
  others_may_sign_ = false;
}

bool RouterKeys::MaySign(const KeyName& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = may_sign_.find(name);
  return found == may_sign_.end() ? others_may_sign_ : found->second;
}

void RouterKeys::Reset() {
  const std::lock_guard lock(mutex_);
  keys_.clear();
  may_sign_.clear();
  others_may_sign_ = true;
}

}  // namespace siglane::srx
