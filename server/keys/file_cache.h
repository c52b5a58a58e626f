#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/file_stamp.h"
#include "base/owned_descriptor.h"

namespace siglane::server {

// What has been read from files, so that a reload need not decrypt or parse
// those that have not changed.
template <class Contents>
class FileCache {
 public:
  // Calls `read` unless the file is sure to be as it was.
  absl::StatusOr<Contents> Get(const std::filesystem::path& file,
                               const auto& read) {
    const std::optional<FileStamp> stamp = SettledStampOf(file);
    if (const auto known = entries_.find(file); known != entries_.end()) {
      if (known->second.stamp == stamp) {
        known->second.wanted = true;
        return known->second.contents;
      }
      entries_.erase(known);
    }
    absl::StatusOr<Contents> contents = read(file);
    if (stamp && contents.ok())
      entries_.emplace(file, Entry{*stamp, *contents});
    return contents;
  }

  // Forgets the files that Get has not been asked for since the last sweep.
  void Sweep() {
    std::erase_if(entries_, [](const auto& at) { return !at.second.wanted; });
    for (auto& [file, entry] : entries_) entry.wanted = false;
  }
  void ForgetIf(const auto& unwanted) {
    std::erase_if(entries_,
                  [&](const auto& at) { return unwanted(at.second.contents); });
  }

 private:
  struct Entry {
    FileStamp stamp;
    Contents contents;
    bool wanted = true;
  };

  // Nothing for a file so new that a further write might leave its times as
  // they are. Opening it makes a network file system ask its server.
  static std::optional<FileStamp> SettledStampOf(
      const std::filesystem::path& file) {
    const auto settled =
        std::chrono::system_clock::now() - std::chrono::seconds(2);
    const OwnedDescriptor opened(
        open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat info{};
    if (!opened || fstat(opened.get(), &info) != 0) return std::nullopt;
    const FileStamp stamp = FileStamp::Of(info);
    if (std::chrono::nanoseconds(stamp.changed_ns) >
        settled.time_since_epoch()) {
      return std::nullopt;
    }
    return stamp;
  }

  std::map<std::string, Entry> entries_;
};

}  // namespace siglane::server
