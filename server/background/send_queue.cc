#include "server/background/send_queue.h"

#include <pthread.h>

#include <thread>
#include <utility>

#include "crypto/secret/secret_memory.h"

namespace siglane::server {

SendQueue* SendQueue::Start(const char* thread_name, Send send) {
  auto* const queue = new SendQueue;
  std::thread([queue, thread_name, send = std::move(send)] {
    pthread_setname_np(pthread_self(), thread_name);
    BlockSignals();  // A terminal could stop the process with SIGTTOU.
    queue->Run(send);
  }).detach();
  return queue;
}

void SendQueue::Add(std::string message) {
  constexpr auto kPeriod = std::chrono::seconds(10);
  constexpr auto kWaitInPeriod = std::chrono::milliseconds(250);

  std::unique_lock lock(mutex_);
  if (bytes_ + message.size() > kMaxBytes) {
    ++lost_;
    return;
  }
  bytes_ += message.size();
  messages_.push_back(std::move(message));
  on_added_.notify_one();
  if (stalled_) return;

  const Clock::time_point start = Clock::now();
  if (start >= period_end_) {
    period_end_ = start + kPeriod;
    wait_left_ = kWaitInPeriod;
  }
  const uint64_t place = finished_ + messages_.size();
  if (!on_sent_.wait_until(lock, start + wait_left_,
                           [&] { return finished_ >= place; })) {
    stalled_ = true;
  }
  wait_left_ -= Clock::now() - start;
}

void SendQueue::AwaitEmpty(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  on_sent_.wait_until(lock, deadline, [this] { return messages_.empty(); });
}

void SendQueue::Run(const Send& send) {
  std::unique_lock lock(mutex_);
  while (true) {
    on_added_.wait(lock, [this] { return !messages_.empty(); });
    const std::string& message = messages_.front();
    lock.unlock();
    if (!send(message)) ++lost_;
    lock.lock();
    bytes_ -= message.size();
    messages_.pop_front();
    ++finished_;
    if (messages_.empty()) stalled_ = false;
    on_sent_.notify_all();
  }
}

}  // namespace siglane::server
