#include "server/rpc/slice_board.h"

#include <algorithm>
#include <utility>

namespace siglane::server {

bool SliceBoard::Post(Job& job, size_t slices, Seconds longest_wait) {
  const std::lock_guard lock(mutex_);
  if (jobs_.empty()) {
    last_turn_ = Clock::now();
  } else if (pace_ * SlicesAheadOf(slices) > longest_wait) {
    return false;
  }
  job.slices_ = slices;
  job.started_ = 0;
  jobs_.push_back(&job);
  has_work_ = true;
  return true;
}

// A new job waits either for all the others, or for those no longer than
// itself, which get every second turn.
size_t SliceBoard::SlicesAheadOf(size_t slices) const {
  size_t all = 0;
  size_t shorter = 0;
  for (const Job* other : jobs_) {
    const size_t left = other->slices_ - other->started_;
    all += left;
    if (left <= slices) shorter += left;
  }
  return std::min(all, 2 * shorter + slices);
}

void SliceBoard::RunOne(size_t worker) {
  std::unique_lock lock(mutex_);
  if (jobs_.empty()) return;
  const Clock::time_point now = Clock::now();
  pace_ += (now - std::exchange(last_turn_, now) - pace_) / 16;
  oldest_next_ = !oldest_next_;
  Job& job = oldest_next_
                 ? *jobs_.front()
                 : **std::ranges::min_element(jobs_, {}, [](const Job* other) {
                     return other->slices_ - other->started_;
                   });
  const size_t slice = job.started_++;
  ++job.running_;
  if (job.started_ == job.slices_) Withdraw(job);

  lock.unlock();
  const absl::Status status = job.RunSlice(slice, worker);
  lock.lock();

  if (!status.ok()) {
    job.status_.Update(status);
    Withdraw(job);
  }
  if (--job.running_ > 0 || job.started_ < job.slices_) return;
  lock.unlock();
  job.Complete(absl::Status(job.status_));
}

void SliceBoard::Abandon(Job& job, const absl::Status& status) {
  std::unique_lock lock(mutex_);
  if (job.started_ == job.slices_) return;
  job.status_ = status;
  Withdraw(job);
  if (job.running_ > 0) return;
  lock.unlock();
  job.Complete(status);
}

void SliceBoard::Withdraw(Job& job) {
  job.started_ = job.slices_;
  std::erase(jobs_, &job);
  has_work_ = !jobs_.empty();
}

}  // namespace siglane::server
