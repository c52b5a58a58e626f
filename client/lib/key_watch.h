// The stream of WatchRouterKeys, and the items that wait for its next message.

#pragma once

#include <list>
#include <optional>
#include <string_view>

#include "client/lib/batch.h"
#include "client/lib/fleet.h"

namespace siglane::client {

// The stream stays open from one item to the next. It keeps at most one message
// for them: a second makes the two into "all changed".
class KeyWatch {
 public:
  explicit KeyWatch(Clock::duration timeout);
  KeyWatch(const KeyWatch&) = delete;
  KeyWatch& operator=(const KeyWatch&) = delete;

  Batch& Add(const Item& item, Owner owner);
  bool wanted() const { return !waiting_.empty(); }

  // False if the call that has ended is not the stream.
  bool OnEnded(const Call& call);
  // Opens the stream if need be, and moves the items to `finished` once there
  // is something to tell. Returns when it must be called again.
  Time Advance(Fleet& fleet, Time now, std::list<Batch>& finished);
  std::list<Batch>& waiting() { return waiting_; }

 private:
  void Take(std::string_view message);

  const Clock::duration timeout_;  // For a stream's first message alone.
  std::optional<Time> first_due_;
  Call stream_;
  bool answered_ = false;  // The stream has given its first message.
  std::optional<KeyChange> unread_;
  Failure failure_;           // To be told after `unread_`.
  std::list<Batch> waiting_;  // At most one.
};

}  // namespace siglane::client
