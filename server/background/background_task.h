// Work on other threads that may be slow, or hang on a file system.

#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>

namespace siglane::server {

// Runs a function on a thread of its own whenever it is asked to. Requests that
// come during a run share the next one. Destruction requests a stop, and waits.
class BackgroundTask {
 public:
  using Function = std::function<void(const std::stop_token&)>;

  BackgroundTask(const char* thread_name, Function function);

  // For any thread.
  void Request();
  void RequestStop() { thread_.request_stop(); }

 private:
  std::mutex mutex_;
  std::condition_variable_any wake_;
  bool requested_ = false;
  std::jthread thread_;
};

// Starts a thread that pauses for `interval` and runs `step`, until it is
// stopped.
std::jthread Repeat(const char* thread_name, std::chrono::milliseconds interval,
                    BackgroundTask::Function step);

// Sleeps. False once a stop is requested.
bool Pause(const std::stop_token& stop, std::chrono::milliseconds time);

// For the way out of the process. Runs `step`, but stops waiting for it at the
// deadline and gives false. From then on nothing that it may touch can be
// destroyed, and the process must end without running its destructors.
bool FinishBy(std::chrono::steady_clock::time_point deadline,
              std::function<void()> step);
bool AnyStepAbandoned();

}  // namespace siglane::server
