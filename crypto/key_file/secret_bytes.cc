#include "crypto/key_file/secret_bytes.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "base/escape.h"
#include "base/owned_descriptor.h"

namespace siglane::key_file {

absl::StatusOr<SecretBytes> ReadSecretFile(const std::filesystem::path& file) {
  // O_NONBLOCK keeps a named pipe that nobody writes to from hanging a server.
  const OwnedDescriptor descriptor(
      open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  if (!descriptor) return absl::ErrnoToStatus(errno, "cannot open it");
  fcntl(descriptor.get(), F_SETFL, 0);

  constexpr size_t kStep = 4096;
  SecretBytes bytes;
  while (bytes.size() <= kMaxFileSize) {
    const size_t size = bytes.size();
    bytes.resize(size + kStep);
    const ssize_t count = read(descriptor.get(), bytes.data() + size, kStep);
    if (count < 0 && errno != EINTR) {
      return absl::ErrnoToStatus(errno, "cannot read it");
    }
    bytes.resize(size + (count < 0 ? 0 : count));
    if (count == 0) return bytes;
  }
  return TooLarge();
}

absl::Status TooLarge() {
  return absl::InvalidArgumentError(
      absl::StrCat("is larger than the limit of ", kMaxFileSize >> 20, " MiB"));
}

absl::Status InFile(const std::filesystem::path& file,
                    const absl::Status& status) {
  return {status.code(),
          absl::StrCat(EscapeControls(file.string()), ": ", status.message())};
}

}  // namespace siglane::key_file
