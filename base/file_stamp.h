#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>

namespace siglane {

// Tells one state of a file from another. All zeros if it cannot be seen.
struct FileStamp {
  static FileStamp Of(const struct stat& info) {
    const auto nanoseconds = [](const timespec& time) {
      return time.tv_sec * int64_t{1'000'000'000} + time.tv_nsec;
    };
    return {info.st_dev, info.st_ino, info.st_size, nanoseconds(info.st_mtim),
            nanoseconds(info.st_ctim)};
  }
  // Through any symbolic links.
  static FileStamp Of(const std::filesystem::path& path) {
    struct stat info{};
    return stat(path.c_str(), &info) == 0 ? Of(info) : FileStamp{};
  }

  bool operator==(const FileStamp&) const = default;

  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t written_ns = 0;
  int64_t changed_ns = 0;
};

}  // namespace siglane
