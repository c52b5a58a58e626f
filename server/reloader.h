#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>

#include "absl/status/status.h"
#include "server/metrics.h"

namespace siglane::server {

// Runs reloads on a thread of its own, since decrypting many keys takes long
// enough to fail a probe. It logs and counts how each went.
class Reloader {
 public:
  // `reload` changes nothing if it fails.
  explicit Reloader(std::function<absl::Status()> reload);

  // Requests that come during a reload share the next one.
  void Request();

  void Export(Metrics& metrics) const;

 private:
  void Run(const std::stop_token& stop);

  const std::function<absl::Status()> reload_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  bool requested_ = false;
  std::atomic<uint64_t> succeeded_ = 0;
  std::atomic<uint64_t> failed_ = 0;
  std::atomic<bool> last_succeeded_ = true;
  std::jthread thread_;
};

}  // namespace siglane::server
