#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <stop_token>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "base/file_stamp.h"

namespace siglane::server {

// A file that is read again, on a thread of its own, whenever it changes.
//
// It polls the path. Unlike inotify, that sees through any chain of symbolic
// links and works on network file systems.
class WatchedFile {
 public:
  // Parses the file. What it gives puts the contents in force, and is called
  // only if the file was not written to meanwhile.
  using Commit = std::function<void()>;
  using Parser = std::function<absl::StatusOr<Commit>(std::istream&)>;

  // `flag` goes before the path in messages.
  WatchedFile(const std::string& flag, std::filesystem::path path,
              Parser parse);

  // The first reading, on the caller's thread.
  absl::Status Load();
  // From now until destruction, which abandons a reading under way.
  void Watch();

  // For any thread.
  uint64_t failures() const { return failures_; }
  // Since the contents in force were written.
  double AgeSeconds() const;

 private:
  absl::Status Read(const std::stop_token& stop);
  void Poll(const std::stop_token& stop);

  const std::filesystem::path path_;
  const std::string name_;
  const Parser parse_;
  // Of the last reading, good or bad. Zeros if it did not open.
  FileStamp read_;
  absl::Status status_;
  FileStamp seen_;  // At the last poll.
  int unsettled_ = 0;
  std::atomic<int64_t> written_ns_ = 0;
  std::atomic<uint64_t> failures_ = 0;
  std::jthread thread_;
};

}  // namespace siglane::server
