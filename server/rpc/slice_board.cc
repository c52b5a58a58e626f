#include "server/rpc/slice_board.h"

#include <algorithm>

namespace siglane::server {

void SliceBoard::Post(Job& job, size_t slices) {
  const std::lock_guard lock(mutex_);
  job.slices_ = slices;
  jobs_.push_back(&job);
  has_work_ = true;
}

void SliceBoard::RunOne(size_t worker) {
  std::unique_lock lock(mutex_);
  if (jobs_.empty()) return;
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
