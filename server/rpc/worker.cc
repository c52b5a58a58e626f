#include "server/rpc/worker.h"

#include <grpc/support/time.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <utility>

namespace siglane::server {
namespace {

// Between two slices. The bound keeps short calls from starving long ones.
constexpr int kMaxEventsPerTurn = 64;
// A poll attends to one socket, and comes back empty if that gave only a part
// of a request, so one empty poll does not show that no call is waiting.
constexpr int kEmptyPollsPerTurn = 3;

gpr_timespec AtOnce() { return gpr_inf_past(GPR_CLOCK_MONOTONIC); }

void Dispatch(void* tag, bool ok) { (*static_cast<Event*>(tag))(ok); }

}  // namespace

void WorkerGroup::TellAll(Notice notice) const {
  for (const auto& worker : workers) worker->Tell(notice);
}

void WorkerGroup::WakeIdle(size_t count) const {
  for (size_t i = 0; i < workers.size() && count > 0; ++i) {
    if (workers[i]->WakeIfIdle()) --count;
  }
}

Worker::Worker(WorkerGroup& group, size_t index, const Credentials& credentials,
               std::unique_ptr<grpc::ServerCompletionQueue> queue)
    : group_(group),
      index_(index),
      queue_(std::move(queue)),
      peers_(credentials) {}

void Worker::Run() {
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  cpu_clock_ = clock;
  thread_id_ = gettid();

  while (!stopping_ || calls_ > 0) {
    if (!group_.board.has_work()) {
      WaitForEvent();
      continue;
    }
    group_.board.RunOne(index_);
    if (group_.board.has_work()) ServeReadyEvents();
  }

  {
    const std::lock_guard lock(alarm_mutex_);
    alarm_available_ = false;
  }
  queue_->Shutdown();
  void* tag = nullptr;
  bool ok = false;
  while (queue_->Next(&tag, &ok)) {
  }
}

void Worker::WaitForEvent() {
  // Whoever posts a job looks for idle workers afterwards, so either it sees
  // this flag or we see its job.
  idle_ = true;
  void* tag = nullptr;
  bool ok = false;
  const bool got_event = !group_.board.has_work() && queue_->Next(&tag, &ok);
  idle_ = false;
  if (got_event) Dispatch(tag, ok);
}

void Worker::ServeReadyEvents() {
  int events = 0;
  int empty_polls = 0;
  while (events < kMaxEventsPerTurn && empty_polls < kEmptyPollsPerTurn) {
    void* tag = nullptr;
    bool ok = false;
    if (queue_->AsyncNext(&tag, &ok, AtOnce()) ==
        grpc::CompletionQueue::GOT_EVENT) {
      ++events;
      Dispatch(tag, ok);
    } else {
      ++empty_polls;
    }
  }
}

bool Worker::WakeIfIdle() {
  if (!idle_ || !idle_.exchange(false)) return false;
  Wake();
  return true;
}

void Worker::Tell(Notice notice) {
  notices_ |= notice;
  Wake();
}

// The kernel's account costs a call nothing, and takes in the reading and
// writing that gRPC does while the worker seems to wait for an event.
double Worker::BusySeconds() const {
  if (thread_id_ == 0) return 0;
  timespec ran{};
  clock_gettime(cpu_clock_, &ran);
  double skipped = 0;
  double waited_ns = 0;
  std::ifstream("/proc/self/task/" + std::to_string(thread_id_) +
                "/schedstat") >>
      skipped >> waited_ns;
  // A reading that fails for want of a descriptor must not look like a reset.
  if (waited_ns > waited_ns_) waited_ns_ = waited_ns;
  return static_cast<double>(ran.tv_sec) +
         (static_cast<double>(ran.tv_nsec) + waited_ns_) / 1e9;
}

void Worker::Wake() {
  const std::lock_guard lock(alarm_mutex_);
  if (std::exchange(alarm_available_, false)) {
    alarm_.Set(queue_.get(), AtOnce(), &woken_);
  }
}

void Worker::OnWake() {
  {
    const std::lock_guard lock(alarm_mutex_);
    alarm_available_ = true;
  }
  const int notices = notices_.exchange(0);
  if (notices & kStop) stopping_ = true;
  if (notices & kStreamsChanged) {
    for (OpenCall& call : open_) call.OnStreamsNotified();
  }
  if (notices & kShedArrivals) {
    auto spared = std::ranges::count_if(open_, &OpenCall::arriving) / 2;
    for (OpenCall& call : open_) {
      if (call.arriving() && spared-- <= 0) call.Shed();
    }
  }
  if (notices & kTicked) {
    for (OpenCall& call : open_) call.OnTick();
    peers_.Clear();
  }
}

}  // namespace siglane::server
