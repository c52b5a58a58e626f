#pragma once

#include <filesystem>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "base/owned_descriptor.h"

namespace siglane::cli {

// A key folder that no other rotation is changing. Each change is atomic, and
// is on the disk before the next begins. Errors are INVALID_ARGUMENT.
class LockedFolder {
 public:
  using Path = std::filesystem::path;

  // Waits for whoever has the lock, and removes the drafts that a crash left.
  static absl::StatusOr<LockedFolder> Lock(const Path& path);
  LockedFolder(LockedFolder&&) = default;
  ~LockedFolder() { RemoveDrafts().IgnoreError(); }

  const Path& path() const { return path_; }
  // Where a new key may wait to be renamed. Servers pass over it.
  Path key_draft() const { return path_ / ".siglane-rotate-key"; }

  // Gives `draft` the owner, group, mode and access list of `model`.
  static absl::Status CopyPermissions(const Path& model, const Path& draft);

  // With the permissions of `model`.
  absl::Status Write(const Path& file, std::string_view content,
                     const Path& model) const;
  absl::Status Copy(const Path& from, const Path& to) const;
  absl::Status Rename(const Path& from, const Path& to) const;
  absl::Status Remove(const Path& file) const;

 private:
  LockedFolder(Path path, OwnedDescriptor folder)
      : path_(std::move(path)), folder_(std::move(folder)) {}

  Path file_draft() const { return path_ / ".siglane-rotate-file"; }
  absl::Status RemoveDrafts() const;
  absl::Status Sync() const;

  Path path_;
  OwnedDescriptor folder_;
};

// False if either cannot be read.
bool HaveSameContent(const std::filesystem::path& a,
                     const std::filesystem::path& b);

}  // namespace siglane::cli
