#include "crypto/key_file/new_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "crypto/key_file/secret_bytes.h"

namespace siglane::key_file {

absl::Status WriteNewFile(const std::filesystem::path& file,
                          std::string_view content, mode_t mode) {
  const int descriptor =
      open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0) {
    return InFile(file, errno == EEXIST
                            ? absl::AlreadyExistsError(
                                  "already exists, and is never overwritten")
                            : absl::ErrnoToStatus(errno, "cannot create it"));
  }
  int error = 0;
  while (!content.empty() && error == 0) {
    const ssize_t count = write(descriptor, content.data(), content.size());
    if (count >= 0) content.remove_prefix(count);
    if (count < 0 && errno != EINTR) error = errno;
  }
  if (error == 0 && fsync(descriptor) != 0) error = errno;
  if (close(descriptor) != 0 && error == 0) error = errno;
  if (error == 0) return absl::OkStatus();
  unlink(file.c_str());
  return InFile(file, absl::ErrnoToStatus(error, "cannot write it"));
}

}  // namespace siglane::key_file
