#include "server/access/audit_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <fstream>
#include <system_error>

#include "base/errors.h"

namespace siglane::server {
namespace {

namespace fs = std::filesystem;

// By its path, it may be a socket or another user's pipe, which do not open.
bool IsStandardOutput(const fs::path& path) {
  return path == "-" || path == "/dev/stdout";
}

}  // namespace

absl::Status AuditFile::Failure(int error) const {
  return Invalid(
      "--audit-log: ", path_.string(), ": ",
      error == ENXIO ? "nothing reads from it" : SystemMessage(error));
}

absl::Status AuditFile::Check() const {
  if (IsStandardOutput(path_)) return absl::OkStatus();
  std::error_code ignored;
  if (fs::is_directory(path_, ignored)) return Failure(EISDIR);
  const bool allowed =
      eaccess(path_.c_str(), W_OK) == 0 ||
      (errno == ENOENT &&
       eaccess((path_.parent_path() / ".").c_str(), W_OK | X_OK) == 0);
  return allowed ? absl::OkStatus() : Failure(errno);
}

absl::Status AuditFile::Open() {
  const bool inherited = IsStandardOutput(path_);
  // The place of a pipe is left for its reader to fill.
  const int create = !file_ || regular_ || !deleted() ? O_CREAT : 0;
  OwnedDescriptor opened(inherited ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                   : open(path_.c_str(),
                                          O_WRONLY | O_APPEND | create |
                                              O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
                                          0600));
  if (!opened) return Failure(errno);
  struct stat now{};
  struct stat before{};
  fstat(opened.get(), &now);
  if (file_ && fstat(file_.get(), &before) == 0 &&
      now.st_dev == before.st_dev && now.st_ino == before.st_ino) {
    // As /dev/stderr may: whoever gave us such a file has it open still.
    nameless_ = now.st_nlink == 0;
    return absl::OkStatus();
  }
  Close().IgnoreError();  // The last Close reports it.
  file_ = std::move(opened);
  nameless_ = inherited || now.st_nlink == 0;
  broken_ = false;
  regular_ = S_ISREG(now.st_mode);
  needs_line_end_ = regular_ && !inherited && EndsMidLine();
  started_ = 0;
  return absl::OkStatus();
}

bool AuditFile::deleted() const {
  if (nameless_ || !(regular_ || broken_)) return false;
  struct stat info{};
  return fstat(file_.get(), &info) == 0 ? info.st_nlink == 0 : errno == ESTALE;
}

bool AuditFile::EndsMidLine() const {
  char last = '\n';
  std::ifstream(path_, std::ios::binary).seekg(-1, std::ios::end).get(last);
  return last != '\n';
}

ssize_t AuditFile::WriteSome(std::string_view bytes) const {
  if (!regular_) {
    constexpr int kWaitMs = 100;
    pollfd room{.fd = file_.get(), .events = POLLOUT};
    if (poll(&room, 1, kWaitMs) <= 0) return 0;
    // This much neither blocks nor mingles with what others write to the pipe.
    bytes = bytes.substr(0, PIPE_BUF);
    const size_t last = bytes.rfind('\n');
    if (last != std::string_view::npos) bytes = bytes.substr(0, last + 1);
  }
  const ssize_t size = write(file_.get(), bytes.data(), bytes.size());
  return size < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : size;
}

absl::Status AuditFile::Write(std::string& lines) {
  if (needs_line_end_ && !lines.empty()) {
    if (WriteSome("\n") != 1) return Failure(errno);
    needs_line_end_ = false;
  }
  absl::Status status;
  while (started_ < lines.size()) {
    const ssize_t size = WriteSome(std::string_view(lines).substr(started_));
    broken_ = size < 0;
    if (broken_) status = Failure(errno);
    if (size <= 0) break;
    started_ += size;
  }
  const size_t last =
      std::string_view(lines).substr(0, started_).find_last_of('\n');
  if (last != std::string_view::npos) {
    lines.erase(0, last + 1);
    started_ -= last + 1;
  }
  return status;
}

absl::Status AuditFile::Close() {
  if (!file_) return synced_;
  // EINVAL is a file system that has nothing to sync.
  if (regular_ && fdatasync(file_.get()) != 0 && errno != EINVAL &&
      !deleted()) {
    synced_.Update(Failure(errno));
  }
  file_ = {};
  return synced_;
}

}  // namespace siglane::server
