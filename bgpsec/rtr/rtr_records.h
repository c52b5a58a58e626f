#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "bgpsec/router_keys/router_keys.h"
#include "crypto/bytes.h"

namespace siglane::bgpsec::rtr {

// One cache's Router Key records, and the update that is on its way. Records
// with an unusable key are kept too, since the cache may withdraw them.
class Records {
 public:
  enum class Outcome { kDone, kDuplicate, kUnknown, kFull };

  // At no point of an update are there more than `limit` records.
  explicit Records(size_t limit) : limit_(limit) {}

  // Starts an update, which changes the records or replaces them.
  void Begin(bool replace);
  Outcome Announce(const RouterKeyId& id, ByteView spki);
  Outcome Withdraw(const RouterKeyId& id, ByteView spki);
  // Applies the update. False if it was an increment that changed nothing.
  bool Commit();
  // Drops the update.
  void Abort() { changes_.clear(); }
  // Drops the records. Only an update that replaces them can go on.
  void DropHeld() { held_.clear(); }

  RouterKeyList List() const;

 private:
  // The key's SHA-256 stands for it, so that a record's size is fixed.
  using Name = std::pair<RouterKeyId, std::array<uint8_t, 32>>;

  static Name NameOf(const RouterKeyId& id, ByteView spki);
  // Whether the update began with this record.
  bool Had(const Name& name) const { return !replace_ && held_.contains(name); }

  size_t limit_;
  absl::flat_hash_map<Name, ScreenedKey> held_;
  bool replace_ = false;
  size_t size_ = 0;  // With the changes so far.
  // Only what differs from the start: a new record, or nothing for one gone.
  absl::flat_hash_map<Name, std::optional<ScreenedKey>> changes_;
};

}  // namespace siglane::bgpsec::rtr
