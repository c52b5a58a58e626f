// Decides when each batch is sent, sent again, or given up.

#pragma once

#include <array>
#include <list>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "client/lib/batch.h"
#include "client/lib/fleet.h"
#include "client/lib/key_watch.h"

namespace siglane::client {

// For one thread at a time. After an exception, only Abandon may be called.
class Queue {
 public:
  // Batches are moved to `finished` as they get their results, or fail.
  Queue(const Settings& settings, TlsContext* tls, Poller& poller,
        std::list<Batch>& finished)
      : settings_(settings),
        poller_(poller),
        watch_(settings.timeout),
        fleet_(settings, tls, poller),
        finished_(finished) {}

  // Sends nothing. Returns the item's batch.
  Batch& Add(const Item& item, Owner owner, Time now);
  // Sends what can go, and sets the poller's timer.
  void Advance(Time now);
  // Handles what the poller found, and what is overdue, and then advances.
  void Step(const Poller::Events& events, Time now);
  // Fails every batch. The queue must then be destroyed.
  void Abandon(siglane_status status) noexcept;

 private:
  Lane& LaneOf(const Batch& batch);
  void Enqueue(Batch& batch, Time from);
  void Dequeue(Batch& batch);
  void Seal(Batch& batch);
  void Finish(Batch& batch);
  bool has_work() const { return !batches_.empty() || watch_.wanted(); }
  void OnEnded(Call& call, Time now);
  void Expire(Time now);
  bool Reach(Time now);
  bool SendFirst(const Lane& lane, Time now);
  Time Send(Time now);

  const Settings& settings_;
  Poller& poller_;
  std::list<Batch> batches_;  // Waiting or in flight, by deadline.
  KeyWatch watch_;
  Fleet fleet_;
  std::list<Batch>& finished_;

  // For each method, its first attempts and its retries. They take turns, so
  // that a backlog in one is no delay to another.
  std::array<Lane, 2 * kMethodCount> lanes_;
  size_t next_lane_ = 0;

  absl::flat_hash_map<std::string, Batch*> open_;  // By group.
  Batch* last_used_ = nullptr;                     // One of those.
  std::vector<Call*> ended_;
  bool ever_answered_ = false;
  // Every address has been tried for the batches that now wait.
  bool tried_all_ = false;
};

}  // namespace siglane::client
