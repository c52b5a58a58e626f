#include "server/background/background_task.h"

#include <pthread.h>

#include <atomic>
#include <future>
#include <system_error>
#include <utility>

#include "crypto/secret/secret_memory.h"

namespace siglane::server {
namespace {

std::atomic<bool> any_step_abandoned = false;

}  // namespace

BackgroundTask::BackgroundTask(const char* thread_name, Function function)
    : thread_([this, thread_name,
               function = std::move(function)](const std::stop_token& stop) {
        pthread_setname_np(pthread_self(), thread_name);
        BlockSignals();
        const auto await_request = [&] {
          std::unique_lock lock(mutex_);
          wake_.wait(lock, stop, [this] { return requested_; });
          requested_ = false;
          return !stop.stop_requested();
        };
        while (await_request()) function(stop);
      }) {}

void BackgroundTask::Request() {
  const std::lock_guard lock(mutex_);
  requested_ = true;
  wake_.notify_one();
}

std::jthread Repeat(const char* thread_name, std::chrono::milliseconds interval,
                    BackgroundTask::Function step) {
  return std::jthread([=, step = std::move(step)](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), thread_name);
    while (Pause(stop, interval)) step(stop);
  });
}

bool Pause(const std::stop_token& stop, std::chrono::milliseconds time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time,
                                         [] { return false; });
  return !stop.stop_requested();
}

bool FinishBy(std::chrono::steady_clock::time_point deadline,
              std::function<void()> step) {
  const auto task =
      std::make_shared<std::packaged_task<void()>>(std::move(step));
  const std::future<void> done = task->get_future();
  std::thread thread;
  try {
    thread = std::thread([task] { (*task)(); });
  } catch (const std::system_error&) {
    (*task)();  // No thread is to be had, and the step is still needed.
    return true;
  }
  if (done.wait_until(deadline) == std::future_status::ready) {
    thread.join();
    return true;
  }
  thread.detach();
  any_step_abandoned = true;
  return false;
}

bool AnyStepAbandoned() { return any_step_abandoned; }

}  // namespace siglane::server
