#include "server/router_keys/router_key_store.h"

#include <optional>
#include <vector>

#include "proto/limits.h"
#include "siglane/v1/bgpsec.pb.h"

namespace siglane::server {
namespace {

// A reset, unless there is a list of what `changed`.
SharedMessage Report(
    const bgpsec::RouterKeySet& keys,
    const std::optional<std::vector<bgpsec::RouterKeyId>>& changed) {
  v1::WatchRouterKeysResponse response;
  response.set_key_set_id(keys.id());
  response.set_all_changed(!changed);
  if (changed) {
    for (const bgpsec::RouterKeyId& id : *changed) {
      v1::RouterKeyId& entry = *response.add_changed();
      entry.set_asn(id.asn);
      entry.set_ski(std::string(AsChars(id.ski)));
    }
  }
  return std::make_shared<const std::string>(response.SerializeAsString());
}

}  // namespace

bool RouterKeyStore::Publish(absl::StatusOr<SharedKeySet> keys) {
  // Held to the end, so that the old set is not freed under the lock.
  const std::shared_ptr<const State> before = state();
  const auto next = std::make_shared<State>();
  next->version = next->available_since = before->version + 1;
  if (keys.ok() && before->keys.ok()) {
    const auto changed =
        bgpsec::ChangedIds(**before->keys, **keys, kMaxBatchItems);
    if (changed && changed->empty()) return false;
    std::erase_if(lists_, [](const auto& list) { return list.expired(); });
    if (changed && lists_.size() < kMaxListsInFlight) {
      lists_.push_back(next->change = Report(**keys, changed));
    } else {
      next->change = Report(**keys, std::nullopt);
    }
    next->available_since = before->available_since;
  } else if (keys.status() == before->keys.status()) {
    return false;
  }
  next->keys = std::move(keys);
  {
    const std::lock_guard lock(mutex_);
    state_ = next;
  }
  on_change_(next->keys.ok());
  return true;
}

Feed RouterKeyStore::Watch() const {
  return [this, sent = uint64_t{0}]() mutable -> absl::StatusOr<SharedMessage> {
    const std::shared_ptr<const State> now = state();
    if (!now->keys.ok()) return now->keys.status();
    const uint64_t last = std::exchange(sent, now->version);
    if (last == now->version) return nullptr;
    if (last != 0 && last < now->available_since) {
      return absl::UnavailableError(
          "the router keys were unavailable for a time; watch again");
    }
    if (last + 1 == now->version) return now->change;
    return Report(**now->keys, std::nullopt);
  };
}

std::shared_ptr<const RouterKeyStore::State> RouterKeyStore::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

}  // namespace siglane::server
