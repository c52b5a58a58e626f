#include "server/access/audit_log.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "base/status_macros.h"
#include "server/background/background_task.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

// Between writes. Under load a write then takes many lines, and no call has to
// wake the writer.
constexpr auto kPause = std::chrono::milliseconds(10);

std::string Line(std::string_view members) {
  std::string line = absl::FormatTime(
      R"({"time":"%Y-%m-%dT%H:%M:%E6SZ",)",
      absl::FromChrono(std::chrono::system_clock::now()), absl::UTCTimeZone());
  return std::move(line.append(members).append("}\n"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<AuditLog>> AuditLog::Open(
    const std::filesystem::path& path) {
  std::unique_ptr<AuditLog> log(new AuditLog(path));
  RETURN_IF_ERROR(log->file_.Open());
  log->writer_ = std::jthread(
      [self = log.get()](const std::stop_token& stop) { self->Run(stop); });
  return log;
}

absl::Status AuditLog::Close(std::unique_ptr<AuditLog> log,
                             std::chrono::steady_clock::time_point deadline) {
  // A file system may never answer, and then the thread that waits for it keeps
  // these.
  const std::shared_ptr<AuditLog> self = std::move(log);
  const auto synced = std::make_shared<absl::Status>();
  const bool finished = FinishBy(deadline + 10 * kPause, [self, synced,
                                                          deadline] {
    self->writer_ = {};
    self->Flush(/*last=*/true);
    while (self->backlog_ > 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(kPause);
      self->Flush(/*last=*/true);
    }
    *synced = self->file_.Close();
  });
  if (const uint64_t lost = self->recorded_ - self->written_; lost > 0) {
    return absl::DataLossError(
        absl::StrCat("--audit-log: lines that could not be written: ", lost));
  }
  if (finished && synced->ok()) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(
      finished ? synced->message() : "--audit-log: the disk does not answer",
      "; the last lines may not have reached it"));
}

void AuditLog::RecordRefusal(std::string_view members) {
  bool allowed = false;
  {
    const std::lock_guard lock(mutex_);
    allowed = backlog_ < kMaxBacklogBytes / 2 && refusals_.Take();
    if (!allowed && omitted_++ == omitted_reported_) wake_.notify_one();
  }
  if (allowed) RecordUse(members);
}

void AuditLog::RecordChange(std::string_view members) {
  if (backlog_ < 4 * kMaxBacklogBytes) return RecordUse(members);
  const std::lock_guard lock(mutex_);
  ++omitted_;
}

void AuditLog::RecordUse(std::string_view members) {
  const std::string line = Line(members);
  const std::lock_guard lock(mutex_);
  queued_ += line;
  ++recorded_;
  if (backlog_.fetch_add(line.size()) == 0) wake_.notify_one();
}

void AuditLog::Reopen() {
  const std::lock_guard lock(mutex_);
  reopen_ = true;
  wake_.notify_one();
}

void AuditLog::Run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "audit-log");
  const auto await_work = [&] {
    std::unique_lock lock(mutex_);
    // It looks at the file now and then, even with nothing to write.
    wake_.wait_for(lock, stop, std::chrono::seconds(1), [this] {
      return backlog_ > 0 || reopen_ || omitted_ > omitted_reported_;
    });
    return !stop.stop_requested();
  };
  while (await_work()) {
    Flush(/*last=*/false);
    std::this_thread::sleep_for(kPause);
  }
}

void AuditLog::Flush(bool last) {
  bool reopen = false;
  {
    const std::lock_guard lock(mutex_);
    if (omitted_ > omitted_reported_ &&
        (last || (unwritten_.empty() && omission_lines_.Take()))) {
      const std::string line =
          Line(absl::StrCat("\"omitted\":", omitted_ - omitted_reported_));
      omitted_reported_ = omitted_;
      queued_ += line;
      ++recorded_;
      backlog_ += line.size();
    }
    if (unwritten_.empty()) unwritten_.swap(queued_);
    unwritten_ += queued_;
    queued_.clear();
    reopen = std::exchange(reopen_, false);
  }
  if (const absl::Status status = reopen ? file_.Open() : absl::OkStatus();
      !status.ok()) {
    LogError(status.message(), "; the earlier file stays in use");
  }

  const size_t bytes = unwritten_.size();
  const auto lines = std::ranges::count(unwritten_, '\n');
  absl::Status status = ReplaceDeletedFile();
  if (status.ok()) status = file_.Write(unwritten_);
  written_ += lines - std::ranges::count(unwritten_, '\n');
  backlog_ -= bytes - unwritten_.size();
  failing_ = !status.ok();
  Report(status);
}

absl::Status AuditLog::ReplaceDeletedFile() {
  if (!file_.deleted()) return absl::OkStatus();
  absl::Status status = file_.Open();
  if (status.ok()) {
    LogWarning("--audit-log: the file was deleted, and a new one is in use");
  }
  return status;
}

void AuditLog::Report(const absl::Status& status) {
  const bool now = writable();
  if (now == std::exchange(was_writable_, now)) return;
  if (now) return LogInfo("the audit log is being written again");
  LogError(
      status.ok() ? "--audit-log: writing has fallen behind" : status.message(),
      "; no key is used until its lines are written");
}

void AuditLog::Export(Metrics& metrics) const {
  metrics.AddGauge("siglane_audit_writable",
                   "0 while the audit log is failing or behind, and no key is "
                   "used.",
                   [this] { return writable(); });
  metrics.AddCounter("siglane_audit_lines_total",
                     "Lines written to the audit log.",
                     [this] { return written_.load(); });
  metrics.AddCounter("siglane_audit_omitted_total",
                     "Refused calls that got no line in the audit log.",
                     [this] { return omitted_.load(); });
}

}  // namespace siglane::server
