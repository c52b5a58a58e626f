#include "server/router_keys/watched_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <istream>
#include <streambuf>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/owned_descriptor.h"
#include "base/status_macros.h"
#include "server/background/background_task.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

constexpr auto kPollInterval = std::chrono::milliseconds(200);
// A file that is being written gets this many polls to come to rest.
constexpr int kMaxPollsToSettle = 10;

// An open file, which ends early once a stop is requested.
class StoppableFile : public std::streambuf {
 public:
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  StoppableFile(const std::filesystem::path& path, std::stop_token stop)
      : stop_(std::move(stop)),
        descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)),
        error_(descriptor_ ? 0 : errno) {}

  // Fails if anything has failed so far.
  absl::Status Stat(struct stat& info) const {
    if (error_ != 0) return Invalid(SystemMessage(error_));
    return fstat(descriptor_.get(), &info) == 0 ? absl::OkStatus()
                                                : Invalid(SystemMessage());
  }

 private:
  int_type underflow() override {
    if (stop_.stop_requested()) error_ = ECANCELED;
    if (error_ != 0) return traits_type::eof();
    chunk_.resize(size_t{64} << 10);
    const ssize_t size = TEMP_FAILURE_RETRY(
        read(descriptor_.get(), chunk_.data(), chunk_.size()));
    if (size < 0) error_ = errno;
    if (size <= 0) return traits_type::eof();
    setg(chunk_.data(), chunk_.data(), chunk_.data() + size);
    return traits_type::to_int_type(chunk_[0]);
  }

  const std::stop_token stop_;
  const OwnedDescriptor descriptor_;
  int error_;
  std::vector<char> chunk_;
};

}  // namespace

WatchedFile::WatchedFile(const std::string& flag, std::filesystem::path path,
                         Parser parse)
    : path_(std::move(path)),
      name_(flag + " " + path_.string()),
      parse_(std::move(parse)) {}

absl::Status WatchedFile::Load() {
  const absl::Status status = Read({});
  return status.ok() ? status : Invalid(name_, ": ", status.message());
}

void WatchedFile::Watch() {
  seen_ = read_;
  thread_ = Repeat("file-watcher", kPollInterval,
                   std::bind_front(&WatchedFile::Poll, this));
}

double WatchedFile::AgeSeconds() const {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration<double>(
             now - std::chrono::nanoseconds(written_ns_.load()))
      .count();
}

absl::Status WatchedFile::Read(const std::stop_token& stop) {
  read_ = {};
  StoppableFile file(path_, stop);
  struct stat info{};
  RETURN_IF_ERROR(file.Stat(info));
  read_ = FileStamp::Of(info);
  if (!S_ISREG(info.st_mode)) {
    return Invalid("not a regular file");
  }

  std::istream in(&file);
  const absl::StatusOr<Commit> commit = parse_(in);
  RETURN_IF_ERROR(file.Stat(info));
  // The start of one version and the end of another could parse.
  const FileStamp after = FileStamp::Of(info);
  if (after.written_ns != read_.written_ns || after.size != read_.size) {
    return absl::AbortedError("the file was written to while it was read");
  }
  if (!commit.ok()) return commit.status();
  written_ns_ = read_.written_ns;
  (*commit)();
  return absl::OkStatus();
}

void WatchedFile::Poll(const std::stop_token& stop) {
  const FileStamp before = std::exchange(seen_, FileStamp::Of(path_));
  if (seen_ == read_ && seen_ != FileStamp{}) return;
  if (seen_ != before && ++unsettled_ < kMaxPollsToSettle) return;
  unsettled_ = 0;

  const absl::Status last = std::exchange(status_, Read(stop));
  // A file that does not open is tried at every poll, and reported once.
  const bool repeated = read_ == FileStamp{} && status_ == last;
  if (status_.ok() || repeated || stop.stop_requested()) return;
  LogError(name_, ": ", status_.message(),
           "; its last good contents stay in force");
  ++failures_;
}

}  // namespace siglane::server
