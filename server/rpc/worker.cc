#include "server/rpc/worker.h"

#include <grpc/support/time.h>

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

void Crew::WakeIdle(size_t count) const {
  for (size_t i = 0; i < workers.size() && count > 0; ++i) {
    if (workers[i]->WakeIfIdle()) --count;
  }
}

Worker::Worker(Crew& crew, size_t index,
               std::unique_ptr<grpc::ServerCompletionQueue> queue)
    : crew_(crew), index_(index), queue_(std::move(queue)) {}

void Worker::Run() {
  while (!stopping_ || calls_ > 0) {
    if (!crew_.board.has_work()) {
      WaitForEvent();
      continue;
    }
    crew_.board.RunOne(index_);
    if (crew_.board.has_work()) ServeReadyEvents();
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
  const bool got_event = !crew_.board.has_work() && queue_->Next(&tag, &ok);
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

void Worker::NotifyStreams() {
  streams_notified_ = true;
  Wake();
}

void Worker::Stop() {
  stopping_ = true;
  Wake();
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
  if (!streams_notified_.exchange(false)) return;
  for (Event* on_notify : streams_) (*on_notify)(true);
}

}  // namespace siglane::server
