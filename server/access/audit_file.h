#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "base/owned_descriptor.h"

namespace siglane::server {

// Where the audit log's lines go: a file, a pipe, or standard output for "-".
// Whatever fails, no two lines run together. For one thread at a time.
class AuditFile {
 public:
  explicit AuditFile(std::filesystem::path path) : path_(std::move(path)) {}
  AuditFile(const AuditFile&) = delete;
  AuditFile& operator=(const AuditFile&) = delete;
  ~AuditFile() { Close().IgnoreError(); }

  // Whether Open is likely to work. It creates nothing.
  absl::Status Check() const;

  // Moves to the file that the path names now, which is created if need be. On
  // failure the earlier one stays in use.
  absl::Status Open();

  // Whether the file has been deleted, so that what is written to it is lost.
  // A deleted pipe counts only once it has lost its reader.
  bool deleted() const;

  // Writes `lines`, and removes from them those that are out whole. After an
  // error, call it again with what is left. A full pipe is not an error, and is
  // only waited for briefly.
  absl::Status Write(std::string& lines);

  // Fails if this file, or an earlier one, may not have reached its disk.
  absl::Status Close();

 private:
  absl::Status Failure(int error) const;
  bool EndsMidLine() const;
  // Writes some of `bytes`, or none if a pipe is full. Negative on error.
  ssize_t WriteSome(std::string_view bytes) const;

  const std::filesystem::path path_;
  OwnedDescriptor file_;
  bool regular_ = false;
  bool nameless_ = false;  // It was never ours to open by name.
  bool broken_ = false;    // The last write failed.
  absl::Status synced_;
  bool needs_line_end_ = false;  // An earlier writer left a line unfinished.
  size_t started_ = 0;           // Bytes of the first line that are out.
};

}  // namespace siglane::server
