#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <vector>

#include "absl/status/status.h"

namespace siglane::server {

// A call of several slices.
class Job {
 public:
  virtual absl::Status RunSlice(size_t slice, size_t worker) = 0;
  // Called once, on any worker, when no slice is running and none will.
  virtual void Complete(const absl::Status& status) = 0;

 protected:
  ~Job() = default;

 private:
  friend class SliceBoard;
  size_t slices_ = 0;
  size_t started_ = 0;
  size_t running_ = 0;
  absl::Status status_;
};

// The slices that wait for a worker. It holds no more jobs than were admitted.
//
// Turns alternate between the oldest job and the one nearest its end. So a
// short batch overtakes long ones without starving them, and equal batches end
// one after another instead of all late.
class SliceBoard {
 public:
  using Seconds = std::chrono::duration<double>;

  // False, and the job is not taken, if at the recent pace the others would
  // hold it up for longer than `longest_wait`. Were all taken under overload,
  // each would get its turn just as its deadline passed, and none would end.
  // slices > 0.
  bool Post(Job& job, size_t slices, Seconds longest_wait = Seconds::max());

  // Runs one slice, if one waits, and completes its job if that was the last.
  void RunOne(size_t worker);

  // Drops the job's waiting slices, if any; it then completes with `status`.
  void Abandon(Job& job, const absl::Status& status);

  bool has_work() const { return has_work_; }

 private:
  using Clock = std::chrono::steady_clock;

  size_t SlicesAheadOf(size_t slices) const;
  void Withdraw(Job& job);

  std::mutex mutex_;
  std::vector<Job*> jobs_;  // Those with slices to start, oldest first.
  bool oldest_next_ = false;
  // The mean time from one turn to the next, on any worker, while jobs wait.
  Seconds pace_{0};
  Clock::time_point last_turn_;
  std::atomic<bool> has_work_ = false;
};

}  // namespace siglane::server
