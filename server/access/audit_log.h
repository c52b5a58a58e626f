#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "absl/status/statusor.h"
#include "base/token_bucket.h"
#include "server/access/audit_file.h"
#include "server/monitoring/metrics.h"

namespace siglane::server {

// JSON Lines, queued by any thread and written by one of its own, so that no
// worker waits for a disk.
//
// No line of a call that used a key is dropped. Instead such calls are refused
// while the log is failing or behind, which also bounds the queue.
class AuditLog {
 public:
  static constexpr size_t kMaxBacklogBytes = size_t{4} << 20;

  static absl::StatusOr<std::unique_ptr<AuditLog>> Open(
      const std::filesystem::path& path);
  // Once no more lines can come. Waits until `deadline` for those that are left
  // to be written, and fails if any is not.
  static absl::Status Close(std::unique_ptr<AuditLog> log,
                            std::chrono::steady_clock::time_point deadline);

  // Whether a call may use a key now.
  bool writable() const { return !failing_ && backlog_ < kMaxBacklogBytes; }

  // `members` are those of a JSON object, less its time.
  void RecordUse(std::string_view members);
  // Any caller can cause these, and must not fill the disk or the queue with
  // them. Beyond a rate they are only counted, in a line of their own.
  void RecordRefusal(std::string_view members);
  // Of keys or the policy. A reload is not refused for a failing log, so these
  // too are only counted once the queue is four times its limit.
  void RecordChange(std::string_view members);

  // Soon after, lines go to the file that the path names then.
  void Reopen();

  void Export(Metrics& metrics) const;

 private:
  explicit AuditLog(const std::filesystem::path& path) : file_(path) {}

  void Run(const std::stop_token& stop);
  // Moves what is queued to `unwritten_`, and writes.
  void Flush(bool last);
  absl::Status ReplaceDeletedFile();
  void Report(const absl::Status& status);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::string queued_;
  bool reopen_ = false;
  uint64_t omitted_reported_ = 0;
  TokenBucket refusals_{10000, 100};

  std::atomic<size_t> backlog_ = 0;  // Bytes queued or unwritten.
  std::atomic<bool> failing_ = false;
  std::atomic<uint64_t> recorded_ = 0;  // Lines.
  std::atomic<uint64_t> written_ = 0;
  std::atomic<uint64_t> omitted_ = 0;

  // The writer's own.
  AuditFile file_;
  std::string unwritten_;
  TokenBucket omission_lines_{1, 1};
  bool was_writable_ = true;

  std::jthread writer_;
};

}  // namespace siglane::server
