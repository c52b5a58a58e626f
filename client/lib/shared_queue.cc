#include "client/lib/shared_queue.h"

#include <pthread.h>
#include <semaphore.h>

#include <algorithm>
#include <set>
#include <utility>

#include "client/lib/results.h"

namespace siglane::client {

struct Waiter {
  Waiter() { sem_init(&wake, /*pshared=*/0, 0); }
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { sem_destroy(&wake); }

  size_t missing = 0;
  std::optional<std::list<Waiter*>::iterator> place;  // While it is a follower.
  // These two are set as it stops following, and are read without the lock.
  bool has_results = false;
  Waiter* next_to_wake = nullptr;
  sem_t wake;
};

// Wakes followers only once it has let go of the mutex. They would otherwise
// run into it, and each signature would cost a second sleep.
class SharedQueue::Lock {
 public:
  explicit Lock(SharedQueue& owner) : owner_(owner), lock_(owner.mutex_) {}
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() {
    if (lock_) Release();
  }

  void Take() { lock_.lock(); }
  void Release() {
    Waiter* next = std::exchange(owner_.to_wake_, nullptr);
    lock_.unlock();
    while (next != nullptr)
      sem_post(&std::exchange(next, next->next_to_wake)->wake);
  }

 private:
  SharedQueue& owner_;
  std::unique_lock<std::mutex> lock_;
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

void SharedQueue::Wake(Waiter& follower) noexcept {
  followers_.erase(*std::exchange(follower.place, std::nullopt));
  follower.has_results = follower.missing == 0;
  follower.next_to_wake = std::exchange(to_wake_, &follower);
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
      if (waiter == leader_) poller_.WakeBy(Time());
      if (waiter->place) Wake(*waiter);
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
  const Lock lock(*this);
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
  const Lock lock(*this);
  int descriptor = -1;
  Run([&] { descriptor = poller_.PublicDescriptor(); });
  return descriptor;
}

const siglane_result* SharedQueue::Next() {
  const Lock lock(*this);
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
  Lock lock(*this);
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
        self.place = followers_.insert(followers_.end(), &self);
        return;
      }
      leader_ = &self;
      Poller::Events events;
      lock.Release();
      poller_.Wait(/*block=*/true, events);
      lock.Take();
      leader_ = nullptr;
      if (queue_) queue_->Step(events, Clock::now());
    });
    if (!self.place) continue;
    lock.Release();
    while (sem_wait(&self.wake) != 0) continue;  // A signal has interrupted it.
    if (self.has_results) return;
    lock.Take();
  }
  if (leader_ == nullptr && !followers_.empty()) Wake(*followers_.front());
}

}  // namespace siglane::client
