#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <atomic>
#include <boost/intrusive/list.hpp>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "server/rpc/credentials.h"
#include "server/rpc/overload/admission.h"
#include "server/rpc/slice_board.h"

namespace siglane::server {

// Every tag on a worker's completion queue points to one of these.
using Event = std::function<void(bool ok)>;

// A call that has arrived, as its worker sees it. No method may delete it.
class OpenCall
    : public boost::intrusive::list_base_hook<
          boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  virtual void OnTick() = 0;
  virtual void OnStreamsNotified() {}
  // Whether it waits for a request, or for the rest of one.
  virtual bool arriving() const = 0;
  virtual void Shed() = 0;

 protected:
  ~OpenCall() = default;
};

class Worker;

// What a worker is told from other threads. Repeats may count once.
enum Notice {
  kStreamsChanged = 1,
  kTicked = 2,
  // It refuses the newer half of its arriving calls, so that the oldest may
  // end.
  kShedArrivals = 4,
  kStop = 8,
};

// What the workers share.
struct WorkerGroup {
  void TellAll(Notice notice) const;
  // Wakes up to `count` workers that have nothing to do.
  void WakeIdle(size_t count) const;

  Admission admission;
  SliceBoard board;
  std::atomic<bool> draining = false;
  std::atomic<uint64_t> stalled_calls = 0;
  std::vector<std::unique_ptr<Worker>> workers;
};

// One thread's loop. It serves the calls that arrive on its own completion
// queue, and between them runs the slices of anyone's long calls.
class Worker {
 public:
  Worker(WorkerGroup& group, size_t index, const Credentials& credentials,
         std::unique_ptr<grpc::ServerCompletionQueue> queue);

  // Returns after kStop, once the worker's calls have ended.
  void Run();

  // These three may be called from any thread.
  bool WakeIfIdle();
  void Tell(Notice notice);
  // The time that it has run, or waited for a CPU to run on.
  double BusySeconds() const;

  WorkerGroup& group() const { return group_; }
  size_t index() const { return index_; }
  grpc::ServerCompletionQueue* queue() const { return queue_.get(); }
  Credentials::PeerCache& peers() { return peers_; }

  void AddCall() { ++calls_; }
  void RemoveCall() { --calls_; }
  // Until the call is deleted.
  void Track(OpenCall& call) { open_.push_back(call); }

 private:
  void WaitForEvent();
  void ServeReadyEvents();
  void Wake();
  void OnWake();

  WorkerGroup& group_;
  const size_t index_;
  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  size_t calls_ = 0;  // Those that wait for a caller too.
  boost::intrusive::list<OpenCall, boost::intrusive::constant_time_size<false>>
      open_;
  Credentials::PeerCache peers_;
  std::atomic<pid_t> thread_id_ = 0;
  std::atomic<clockid_t> cpu_clock_ = 0;  // Set before the id.
  mutable std::atomic<double> waited_ns_ = 0;

  std::atomic<bool> idle_ = false;
  std::atomic<int> notices_ = 0;
  bool stopping_ = false;

  std::mutex alarm_mutex_;
  grpc::Alarm alarm_;
  bool alarm_available_ = true;  // Not while it is set, nor after Run.
  Event woken_ = [this](bool) { OnWake(); };
};

}  // namespace siglane::server
