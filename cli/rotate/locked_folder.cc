#include "cli/rotate/locked_folder.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <openssl/crypto.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <string>

#include "base/errors.h"
#include "base/status_macros.h"
#include "cli/command.h"
#include "crypto/key_file/new_file.h"
#include "crypto/key_file/secret_bytes.h"

namespace siglane::cli {
namespace {

absl::Status Cannot(const char* deed, const std::filesystem::path& file) {
  const std::string cause = SystemMessage();
  return Invalid(file.string(), ": cannot ", deed, ": ", cause);
}

// The draft may have inherited a list that the model lacks.
bool CopyAccessList(const std::filesystem::path& model, int draft) {
  constexpr char kName[] = "system.posix_acl_access";
  const auto has_none = [] { return errno == ENODATA || errno == ENOTSUP; };
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = getxattr(model.c_str(), kName, list.data(), list.size());
  if (size >= 0) return fsetxattr(draft, kName, list.data(), size, 0) == 0;
  return has_none() && (fremovexattr(draft, kName) == 0 || has_none());
}

}  // namespace

absl::StatusOr<LockedFolder> LockedFolder::Lock(const Path& path) {
  OwnedDescriptor folder(
      open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder) return Cannot("open it as a folder", path);
  if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return Cannot("lock it", path);
    PrintError("waiting for another rotation in " + path.string());
    if (flock(folder.get(), LOCK_EX) != 0) return Cannot("lock it", path);
  }
  if (eaccess(path.c_str(), W_OK) != 0) return Cannot("write in it", path);
  LockedFolder locked(path, std::move(folder));
  RETURN_IF_ERROR(locked.RemoveDrafts());
  return locked;
}

absl::Status LockedFolder::RemoveDrafts() const {
  if (!folder_) return absl::OkStatus();  // It has been moved.
  RETURN_IF_ERROR(Remove(key_draft()));
  return Remove(file_draft());
}

absl::Status LockedFolder::CopyPermissions(const Path& model,
                                           const Path& draft) {
  struct stat wanted{};
  if (stat(model.c_str(), &wanted) != 0) return Cannot("see it", model);
  // Root must not hand over a file that the folder's owner has linked here.
  const OwnedDescriptor file(
      open(draft.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat made{};
  if (!file || fstat(file.get(), &made) != 0) return Cannot("open it", draft);
  if (made.st_nlink != 1)
    return Invalid(draft.string(), ": it has been linked");
  if (fchown(file.get(), wanted.st_uid, wanted.st_gid) != 0) {
    return Cannot("give a new file its owner and group", model);
  }
  if (!CopyAccessList(model, file.get()) ||
      fchmod(file.get(), wanted.st_mode & ACCESSPERMS) != 0) {
    return Cannot("give a new file its permissions", model);
  }
  return fsync(file.get()) == 0 ? absl::OkStatus() : Cannot("write it", draft);
}

absl::Status LockedFolder::Write(const Path& file, std::string_view content,
                                 const Path& model) const {
  const absl::Status written =
      key_file::WriteNewFile(file_draft(), content, 0600);
  if (!written.ok()) return Invalid(written.message());
  RETURN_IF_ERROR(CopyPermissions(model, file_draft()));
  return Rename(file_draft(), file);
}

absl::Status LockedFolder::Copy(const Path& from, const Path& to) const {
  const SecretScope scope;
  const auto content = key_file::ReadSecretFile(from);
  if (!content.ok()) return InFile(from, content.status());
  return Write(to, key_file::View(*content), from);
}

absl::Status LockedFolder::Rename(const Path& from, const Path& to) const {
  if (std::rename(from.c_str(), to.c_str()) == 0) return Sync();
  return Cannot("give a file this name", to);
}

absl::Status LockedFolder::Remove(const Path& file) const {
  if (unlink(file.c_str()) == 0) return Sync();
  return errno == ENOENT ? absl::OkStatus() : Cannot("remove it", file);
}

absl::Status LockedFolder::Sync() const {
  // EINVAL is a file system that has nothing to sync.
  if (fsync(folder_.get()) == 0 || errno == EINVAL) return absl::OkStatus();
  return Cannot("write it to the disk", path_);
}

bool HaveSameContent(const std::filesystem::path& a,
                     const std::filesystem::path& b) {
  const SecretScope scope;
  const auto first = key_file::ReadSecretFile(a);
  const auto second = key_file::ReadSecretFile(b);
  return first.ok() && second.ok() && first->size() == second->size() &&
         CRYPTO_memcmp(first->data(), second->data(), first->size()) == 0;
}

}  // namespace siglane::cli
