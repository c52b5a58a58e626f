// What a siglane_client is: a queue, shared among threads and kept across fork.
//
// There is no thread of our own. Of the threads that wait for results, one
// leads: it waits for the sockets, and does the work for all. When its own
// results have come, it wakes another to lead. With no leader, Next does that
// work.

#pragma once

#include <siglane/siglane.h>

#include <list>
#include <mutex>
#include <optional>

#include "absl/functional/function_ref.h"
#include "client/lib/queue.h"

namespace siglane::client {

class SharedQueue {
 public:
  // Fills in the item of that index, or returns what is wrong with it.
  using Encoder = absl::FunctionRef<const char*(size_t index, Item& item)>;

  SharedQueue(Settings settings, std::optional<TlsContext> tls);
  SharedQueue(const SharedQueue&) = delete;
  SharedQueue& operator=(const SharedQueue&) = delete;
  ~SharedQueue();

  // Sets `error` unless it returns SIGLANE_OK.
  siglane_status Submit(Encoder encode, void* tag, const char*& error);
  // From now on, a batch that is not full leaves only with Next.
  void HoldUntilNext() { holding_ = true; }
  int Descriptor();
  const siglane_result* Next();
  void Wait(Encoder encode, size_t count, const siglane_result** results);

 private:
  friend class ForkHandlers;
  class Lock;

  // With the lock held. Runs `work` on an open queue, and hands out the
  // results. If resources run out, every pending item fails.
  void Run(absl::FunctionRef<void()> work) noexcept;
  void Poll();
  void RecoverFromFork();
  void HandOut() noexcept;
  // To return with its results, or else to lead.
  void Wake(Waiter& follower) noexcept;

  const Settings settings_;
  std::optional<TlsContext> tls_;

  std::mutex mutex_;
  Poller poller_;
  std::list<Batch> finished_;  // Until they are handed out.
  std::list<Batch> ready_;     // With results for Next.
  std::optional<Queue> queue_;
  Item item_;

  bool holding_ = false;
  size_t submitted_items_ = 0;
  size_t submitted_bytes_ = 0;
  std::list<Batch> lent_;  // Whose last result Next has returned.
  siglane_result current_{};

  Waiter* leader_ = nullptr;
  std::list<Waiter*> followers_;
  Waiter* to_wake_ =
      nullptr;  // A chain, which is empty while the lock is free.
};

}  // namespace siglane::client
