#include "client/lib/shared_queue.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <set>

#include "client/lib/results.h"

namespace siglane::client {

struct Waiter {
  size_t missing = 0;
  std::condition_variable wake;
};

// Holds every queue still across fork, so that the child's copies are whole.
class ForkHandlers {
 public:
  // Never destroyed, since a client may outlive main.
  static ForkHandlers& Get() {
    static ForkHandlers& handlers = *new ForkHandlers;
    return handlers;
  }

  std::mutex mutex;
  std::set<SharedQueue*> shared_queues;

 private:
  ForkHandlers() {
    if (pthread_atfork([] { Get().Lock(); }, [] { Get().Unlock(false); },
                       [] { Get().Unlock(true); }) != 0) {
      throw std::bad_alloc();
    }
  }

  void Lock() {
    mutex.lock();
    for (SharedQueue* one : shared_queues) one->mutex_.lock();
  }

  void Unlock(bool in_child) {
    for (SharedQueue* one : shared_queues) {
      if (in_child) one->poller_.Disown();
      one->mutex_.unlock();
    }
    mutex.unlock();
  }
};

SharedQueue::SharedQueue(Settings settings, std::optional<TlsContext> tls)
    : settings_(std::move(settings)), tls_(std::move(tls)) {
  const std::lock_guard lock(ForkHandlers::Get().mutex);
  ForkHandlers::Get().shared_queues.insert(this);
}

SharedQueue::~SharedQueue() {
  const std::lock_guard lock(ForkHandlers::Get().mutex);
  ForkHandlers::Get().shared_queues.erase(this);
}

// The threads that were waiting do not exist here, and nor may their stacks.
void SharedQueue::RecoverFromFork() {
  leader_ = nullptr;
  followers_.clear();
  if (queue_) queue_->Abandon(SIGLANE_FORKED);
  queue_.reset();
  finished_.remove_if([](const auto& one) { return one.submitted_items == 0; });
  ready_.splice(ready_.end(), finished_);
  // Even what has its answer: two processes must not share an ephemeral key.
  for (Batch& batch : ready_) batch.failure.status = SIGLANE_FORKED;
}

void SharedQueue::HandOut() noexcept {
  while (!finished_.empty()) {
    const Batch& batch = finished_.front();
    for (size_t i = 0;
         batch.submitted_items < batch.owners.size() && i < batch.owners.size();
         ++i) {
      const auto [place, waiter] = batch.owners[i];
      if (waiter == nullptr) continue;
      *static_cast<const siglane_result**>(place) =
          CopyResult(batch.ResultOf(i));
      if (--waiter->missing > 0) continue;
      waiter == leader_ ? poller_.WakeBy(Time()) : waiter->wake.notify_one();
    }
    if (batch.submitted_items == 0) {
      finished_.pop_front();
    } else {
      ready_.splice(ready_.end(), finished_, finished_.begin());
    }
  }
  poller_.Announce(!ready_.empty());
}

void SharedQueue::Run(absl::FunctionRef<void()> work) noexcept {
  try {
    if (poller_.disowned()) RecoverFromFork();
    poller_.Open();
    if (!queue_) {
      queue_.emplace(settings_, tls_ ? &*tls_ : nullptr, poller_, finished_);
    }
    work();
  } catch (const std::exception&) {
    if (queue_) queue_->Abandon(SIGLANE_NO_RESOURCES);
    queue_.reset();
  }
  HandOut();
}

// Only the leader reads, or it could sleep on with its results taken.
void SharedQueue::Poll() {
  if (leader_ != nullptr) return queue_->Advance(Clock::now());
  Poller::Events events;
  poller_.Wait(/*block=*/false, events);
  queue_->Step(events, Clock::now());
}

siglane_status SharedQueue::Submit(Encoder encode, void* tag,
                                   const char*& error) {
  const std::lock_guard lock(mutex_);
  if (submitted_items_ >= settings_.max_items ||
      submitted_bytes_ >= settings_.max_bytes) {
    error = "the queue is full until some results are collected";
    return SIGLANE_FULL;
  }
  siglane_status status = SIGLANE_NO_RESOURCES;
  error = kNoResources.error;
  Run([&] {
    if (const char* fault = encode(0, item_)) {
      status = SIGLANE_BAD_INPUT;
      error = fault;
      return;
    }
    const Time now = Clock::now();
    Batch& batch = queue_->Add(item_, {tag, nullptr}, now);
    const size_t bytes =
        item_.group.size() + item_.public_key.size() + item_.body.size();
    ++batch.submitted_items;
    ++submitted_items_;
    batch.submitted_bytes += bytes;
    submitted_bytes_ += bytes;
    status = SIGLANE_OK;
    if (batch.full()) {
      // The sockets are kept fed even by a caller that submits without pause.
      Poll();
    } else if (batch.owners.size() == 1 && !holding_) {
      queue_->Advance(now);
    }
  });
  return status;
}

int SharedQueue::Descriptor() {
  const std::lock_guard lock(mutex_);
  int descriptor = -1;
  Run([&] { descriptor = poller_.PublicDescriptor(); });
  return descriptor;
}

const siglane_result* SharedQueue::Next() {
  const std::lock_guard lock(mutex_);
  if (ready_.empty() || !lent_.empty() || poller_.disowned()) {
    lent_.clear();
    Run([this] { Poll(); });
    if (ready_.empty()) return nullptr;
  }
  Batch& batch = ready_.front();
  while (batch.owners[batch.next_owner].waiter != nullptr) ++batch.next_owner;
  current_ = batch.ResultOf(batch.next_owner);
  current_.tag = batch.owners[batch.next_owner++].tag;
  --submitted_items_;
  if (--batch.submitted_items == 0) {
    submitted_bytes_ -= batch.submitted_bytes;
    lent_.splice(lent_.end(), ready_, ready_.begin());
  }
  return &current_;
}

void SharedQueue::Wait(Encoder encode, size_t count,
                       const siglane_result** results) {
  std::fill_n(results, count, &kNoResources);
  Waiter self;
  std::unique_lock lock(mutex_);
  Run([&] {
    const Time now = Clock::now();
    for (size_t i = 0; i < count; ++i) {
      if (const char* fault = encode(i, item_)) {
        results[i] = CopyResult({.status = SIGLANE_BAD_INPUT, .error = fault});
      } else {
        queue_->Add(item_, {static_cast<void*>(&results[i]), &self}, now);
        ++self.missing;
      }
    }
    queue_->Advance(now);
  });

  while (self.missing > 0) {
    Run([&] {
      if (leader_ != nullptr) {
        const auto place = followers_.insert(followers_.end(), &self);
        self.wake.wait(lock);
        followers_.erase(place);
        return;
      }
      leader_ = &self;
      Poller::Events events;
      lock.unlock();
      poller_.Wait(/*block=*/true, events);
      lock.lock();
      leader_ = nullptr;
      if (queue_) queue_->Step(events, Clock::now());
    });
  }
  if (leader_ != nullptr) return;
  const auto next = std::ranges::find_if(
      followers_, [](const Waiter* waiter) { return waiter->missing > 0; });
  if (next != followers_.end()) (*next)->wake.notify_one();
}

}  // namespace siglane::client
