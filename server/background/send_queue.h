#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>

namespace siglane::server {

// Messages for a reader outside the process, which may stop reading at any
// time. A thread of its own sends them. For any thread.
class SendQueue {
 public:
  using Clock = std::chrono::steady_clock;
  // May block for ever. False if the message is lost.
  using Send = std::function<bool(const std::string& message)>;

  static constexpr size_t kMaxBytes = size_t{4} << 20;

  // Never destroyed, since its thread may never come back.
  static SendQueue* Start(const char* thread_name, Send send);

  // A prompt reader has the message when this returns, so that it comes before
  // its consequences. Any other reader delays all callers together by a quarter
  // of a second in ten at most, and a stalled one does so only once.
  void Add(std::string message);
  void AwaitEmpty(Clock::time_point deadline);

  // Messages that found the queue full, or that could not be sent.
  uint64_t lost() const { return lost_; }

 private:
  SendQueue() = default;

  [[noreturn]] void Run(const Send& send);

  std::mutex mutex_;
  std::condition_variable on_added_;
  std::condition_variable on_sent_;
  std::deque<std::string> messages_;  // The first may be on its way.
  size_t bytes_ = 0;
  uint64_t finished_ = 0;
  bool stalled_ = false;  // A caller has given up since the queue was empty.
  Clock::time_point period_end_;
  Clock::duration wait_left_{};  // In this period.
  std::atomic<uint64_t> lost_ = 0;
};

}  // namespace siglane::server
