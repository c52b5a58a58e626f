// siglane bgpsec validate: every route of an MRT update dump.

#include <filesystem>
#include <istream>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "base/unpacked_file.h"
#include "bgpsec/bgp/mrt_reader.h"
#include "cli/bgpsec/commands.h"
#include "cli/bgpsec/verdict.h"
#include "cli/items/json_lines.h"
#include "cli/progress.h"

namespace siglane::cli {
namespace {

using bgpsec::PathResult;
using bgpsec::PathState;
using bgpsec::Route;

// How far the input is read ahead: to the record that reaches either.
constexpr size_t kBatchRoutes = 4096;
constexpr size_t kDumpBytesInABatch = size_t{4} << 20;

// A record that has routes or an error. Its routes share one result, as an
// UPDATE with several is unsigned or faulty.
struct Entry {
  bgpsec::MrtUpdate record;
  bgpsec::ValidationOptions session;
  std::optional<PathResult> result;

  uint32_t peer_as() const {
    return session.peer_as.value_or(session.local_as);
  }
};

Entry MakeEntry(bgpsec::MrtUpdate record, bgpsec::ValidationOptions session) {
  if (session.local_as == 0) session.local_as = record.receiver_as;
  if (!session.internal && !session.peer_as) session.peer_as = record.sender_as;
  SettleInternal(session);

  Entry entry{std::move(record), session, std::nullopt};
  absl::StatusOr<bgpsec::Update>& update = entry.record.update;
  if (!update.ok()) return entry;
  if (!update->fault.empty()) {
    entry.result = kFaultyUpdate;
  } else if (update->routes.front().bgpsec_path.empty()) {
    entry.result = {PathState::kUnsigned, bgpsec::PathReason::kNoPath};
  } else if (!session.Check().ok()) {
    update = Invalid(session.local_as == 0
                         ? "the record's local AS is 0; give --local-as"
                         : "the record's peer AS is 0; give --peer-as");
  }
  return entry;
}

// 0 if it is not known.
uint64_t SizeInKib(const std::string& file) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(file, error);
  return file == "-" || error ? 0 : size >> 10;
}

class DumpValidation {
 public:
  DumpValidation(const BgpsecFlags& flags, Judge& judge)
      : flags_(flags), judge_(judge) {}

  absl::StatusOr<ExitCode> Run() {
    absl::Status failure = ReadAll();
    progress_.Clear();
    const absl::Status fault = InputFault();
    if (routes() + bad_records_ > 0) {
      PrintSummary(failure.ok() && fault.ok());
      WarnOfUnreadRecords();
    }
    failure.Update(FlushOutput());
    RETURN_IF_ERROR(failure);
    if (!fault.ok()) return InFile(flags_.file, fault);
    if (bad_records_ > 0) return kBadInput;
    return any_failed_ ? kNotValid : kSuccess;
  }

 private:
  absl::Status ReadAll() {
    size_t routes = 0;
    while (std::optional<bgpsec::MrtUpdate> record = reader_.Next()) {
      progress_.Update(file_.bytes_read() >> 10);
      if (const size_t count =
              record->update.ok() ? record->update->routes.size() : 1;
          count > 0) {
        routes += count;
        batch_.push_back(MakeEntry(*std::move(record), flags_.session));
      }
      if (batch_.empty()) continue;
      if (routes >= kBatchRoutes ||
          reader_.counts().bytes - batch_[0].record.offset >=
              kDumpBytesInABatch ||
          file_.ReadWouldWait()) {
        RETURN_IF_ERROR(FinishBatch());
        routes = 0;
      }
    }
    return FinishBatch();
  }

  absl::Status FinishBatch() {
    const auto awaits_result = [](const Entry& entry) {
      return entry.record.update.ok() && !entry.result;
    };
    std::vector<ReceivedRoute> routes;
    for (const Entry& entry : batch_) {
      if (!awaits_result(entry)) continue;
      routes.push_back({entry.session, entry.record.update->routes.front()});
    }
    ASSIGN_OR_RETURN(const auto results, judge_.Validate(routes));
    auto next = results.begin();
    for (Entry& entry : batch_) {
      if (awaits_result(entry)) entry.result = *next++;
      Report(entry);
    }
    batch_.clear();
    return FlushOutput();
  }

  void Report(const Entry& entry) {
    const absl::StatusOr<bgpsec::Update>& update = entry.record.update;
    if (!update.ok()) {
      ++bad_records_;
      const std::string error(update.status().message());
      PrintLine(entry, flags_.json ? JsonMember("error", error)
                                   : "bad record: " + error);
      return;
    }
    const PathResult& result = *entry.result;
    counts_[result.state] += update->routes.size();
    const bool failed = result.state == PathState::kUnsigned
                            ? flags_.require_signed
                            : result.state != PathState::kValid;
    any_failed_ |= failed;
    if (!failed && !flags_.all) return;
    for (const Route& route : update->routes) {
      PrintLine(
          entry,
          flags_.json
              ? absl::StrCat(",\"peer_as\":", entry.peer_as(),
                             ",\"local_as\":", entry.session.local_as,
                             JsonMember("prefix", PrefixText(route)),
                             VerdictJson(route, result, update->fault))
              : absl::StrCat(PrefixText(route), " from AS", entry.peer_as(),
                             " to AS", entry.session.local_as, ": ",
                             VerdictText(route, result, update->fault)));
    }
  }

  void PrintLine(const Entry& entry, const std::string& rest) {
    progress_.Clear();
    const std::string time = absl::FormatTime(
        "%Y-%m-%dT%H:%M:%SZ", absl::FromUnixSeconds(entry.record.timestamp),
        absl::UTCTimeZone());
    if (flags_.json) {
      absl::PrintF("{\"offset\":%d,\"time\":\"%s\"%s}\n", entry.record.offset,
                   time, rest);
    } else {
      absl::PrintF("%s offset %d: %s\n", time, entry.record.offset, rest);
    }
  }

  void PrintSummary(bool complete) {
    const uint64_t valid = counts_[PathState::kValid];
    const uint64_t not_valid = counts_[PathState::kNotValid];
    const uint64_t malformed = counts_[PathState::kMalformed];
    const uint64_t not_signed = counts_[PathState::kUnsigned];
    if (flags_.json) {
      absl::PrintF(R"({"summary":{"routes":%d,"valid":%d,"not_valid":%d,)"
                   R"("malformed":%d,"unsigned":%d,"bad_records":%d,)"
                   R"("complete":%s}})"
                   "\n",
                   routes(), valid, not_valid, malformed, not_signed,
                   bad_records_, complete ? "true" : "false");
      return;
    }
    absl::PrintF(
        "%s: %d valid, %d not valid, %d malformed, %d unsigned%s%s\n",
        Counted(routes(), "route"), valid, not_valid, malformed, not_signed,
        bad_records_ == 0 ? "" : "; " + Counted(bad_records_, "bad record"),
        complete ? "" : "; stopped early");
  }

  absl::Status InputFault() const {
    if (!file_.status().ok()) return file_.status();
    if (!reader_.status().ok()) return reader_.status();
    if (routes() + bad_records_ > 0) return absl::OkStatus();
    // Otherwise `false | siglane bgpsec validate -` would succeed.
    if (reader_.counts().table_records > 0) {
      return Invalid(
          "is a table dump, which does not say to which AS a route was sent; "
          "give an update dump");
    }
    return Invalid(
        reader_.counts().unread_records == 0
            ? "announces no routes"
            : "has records of " + UnreadType() +
                  ", which are not read; give an update dump of type 16 or 17 "
                  "(BGP4MP)");
  }

  std::string UnreadType() const {
    return absl::StrCat("MRT type ", reader_.counts().first_unread_type,
                        ", subtype ", reader_.counts().first_unread_subtype);
  }

  // They may have routes, which the summary does not count.
  void WarnOfUnreadRecords() const {
    if (const uint64_t count = reader_.counts().table_records; count > 0) {
      PrintError("passed over " + Counted(count, "record") +
                 " of a table dump");
    }
    if (const uint64_t count = reader_.counts().unread_records; count > 0) {
      PrintError("passed over " + Counted(count, "record") +
                 " of other kinds than BGP4MP messages; the first is of " +
                 UnreadType());
    }
  }

  uint64_t routes() const {
    uint64_t sum = 0;
    for (const auto& [state, count] : counts_) sum += count;
    return sum;
  }

  const BgpsecFlags& flags_;
  Judge& judge_;
  UnpackedFile file_{flags_.file};
  std::istream stream_{&file_};
  bgpsec::MrtReader reader_{stream_, flags_.add_path};
  Progress progress_{"validating", "KiB", SizeInKib(flags_.file)};

  std::vector<Entry> batch_;
  std::map<PathState, uint64_t> counts_;
  uint64_t bad_records_ = 0;
  bool any_failed_ = false;
};

}  // namespace

absl::StatusOr<ExitCode> ValidateDump(const BgpsecFlags& flags, Judge& judge) {
  return DumpValidation(flags, judge).Run();
}

}  // namespace siglane::cli
