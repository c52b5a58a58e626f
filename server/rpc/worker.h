#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "server/rpc/admission.h"
#include "server/rpc/slice_board.h"

namespace siglane::server {

// Every tag on a worker's completion queue points to one of these.
using Event = std::function<void(bool ok)>;

class Worker;

// What the workers share.
struct Crew {
  // Wakes up to `count` workers that have nothing to do.
  void WakeIdle(size_t count) const;

  Admission admission;
  SliceBoard board;
  std::atomic<bool> draining = false;
  std::vector<std::unique_ptr<Worker>> workers;
};

// One thread's loop. It serves the calls that arrive on its own completion
// queue, and between them runs the slices of anyone's long calls.
class Worker {
 public:
  Worker(Crew& crew, size_t index,
         std::unique_ptr<grpc::ServerCompletionQueue> queue);

  // Returns after Stop, once the worker's calls have ended.
  void Run();

  // These three may be called from any thread.
  bool WakeIfIdle();
  void NotifyStreams();
  void Stop();

  Crew& crew() const { return crew_; }
  size_t index() const { return index_; }
  grpc::ServerCompletionQueue* queue() const { return queue_.get(); }

  void AddCall() { ++calls_; }
  void RemoveCall() { --calls_; }
  // `on_notify` runs after each NotifyStreams. It must leave the set alone.
  void AddStream(Event* on_notify) { streams_.insert(on_notify); }
  void RemoveStream(Event* on_notify) { streams_.erase(on_notify); }

 private:
  void WaitForEvent();
  void ServeReadyEvents();
  void Wake();
  void OnWake();

  Crew& crew_;
  const size_t index_;
  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  size_t calls_ = 0;  // Those that wait for a caller too.
  absl::flat_hash_set<Event*> streams_;

  std::atomic<bool> idle_ = false;
  std::atomic<bool> streams_notified_ = false;
  std::atomic<bool> stopping_ = false;

  std::mutex alarm_mutex_;
  grpc::Alarm alarm_;
  bool alarm_available_ = true;  // Not while it is set, nor after Run.
  Event woken_ = [this](bool) { OnWake(); };
};

}  // namespace siglane::server
