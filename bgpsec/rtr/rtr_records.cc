#include "bgpsec/rtr/rtr_records.h"

#include "crypto/hash.h"

namespace siglane::bgpsec::rtr {

Records::Name Records::NameOf(const RouterKeyId& id, ByteView spki) {
  Name name{id, {}};
  Hasher(Hash::kSha256).Update(spki).Finish(name.second.data());
  return name;
}

void Records::Begin(bool replace) {
  Abort();
  replace_ = replace;
  size_ = replace ? 0 : held_.size();
}

Records::Outcome Records::Announce(const RouterKeyId& id, ByteView spki) {
  const Name name = NameOf(id, spki);
  const bool changed = changes_.contains(name);
  if (Had(name) != changed) return Outcome::kDuplicate;
  if (size_ == limit_) return Outcome::kFull;
  ++size_;
  if (changed) {
    changes_.erase(name);
  } else {
    changes_.emplace(name, ScreenedKey(id.ski, spki));
  }
  return Outcome::kDone;
}

Records::Outcome Records::Withdraw(const RouterKeyId& id, ByteView spki) {
  const Name name = NameOf(id, spki);
  if (Had(name) == changes_.contains(name)) return Outcome::kUnknown;
  --size_;
  if (changes_.erase(name) == 0) changes_.emplace(name, std::nullopt);
  return Outcome::kDone;
}

bool Records::Commit() {
  const bool changed = replace_ || !changes_.empty();
  if (replace_) held_.clear();
  for (const auto& [name, key] : changes_) {
    if (key) {
      held_.emplace(name, *key);
    } else {
      held_.erase(name);
    }
  }
  Abort();
  return changed;
}

RouterKeyList Records::List() const {
  RouterKeyList list;
  list.keys.reserve(held_.size());
  for (const auto& [name, key] : held_) list.Add(name.first, key);
  return list;
}

}  // namespace siglane::bgpsec::rtr
