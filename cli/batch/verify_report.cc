#include "cli/batch/verify_report.h"

#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/escape.h"
#include "cli/items/json_lines.h"
#include "cli/messages.h"

namespace siglane::cli {
namespace {

constexpr const char* kOutcomeNames[] = {
    "valid", "invalid", "malformed_signature", "bad_public_key", "bad_input"};

}  // namespace

void VerifyReport::Add(const Item& item, Outcome outcome) {
  const char* name = kOutcomeNames[static_cast<size_t>(outcome)];
  const std::string& error = item.error;
  ++counts_[static_cast<size_t>(outcome)];
  of_files_ = !item.file.empty();
  const bool valid = outcome == Outcome::kValid;
  tally_.Add(item, valid ? "" : error.empty() ? name : error);
  if (valid && style_.quiet) return;
  if (of_files_ && !style_.json) {
    absl::PrintF("%s: %s%s\n", EscapeControls(item.file), name,
                 error.empty() ? "" : " (" + EscapeControls(error) + ")");
    return;
  }
  absl::PrintF("%s,\"verdict\":\"%s\"%s}\n",
               of_files_ ? "{\"file\":" + JsonString(item.file) : item.json,
               name, error.empty() ? "" : JsonMember("error", error));
}

void VerifyReport::PrintSummary(bool complete) const {
  if (total() == 0) return;
  if (complete) tally_.PrintSummary("not valid");
  if (style_.json) {
    absl::PrintF(R"({"summary":{"items":%d)", total());
    for (size_t i = 0; i < counts_.size(); ++i) {
      absl::PrintF(R"(,"%s":%d)", kOutcomeNames[i], counts_[i]);
    }
    absl::PrintF(",\"passed_over\":%d,\"complete\":%s}}\n", passed_over_,
                 complete ? "true" : "false");
    return;
  }
  // One file's line is its own summary.
  if (!of_files_ || total() + passed_over_ == 1 ||
      (style_.quiet && !tally_.any_failed())) {
    return;
  }
  const size_t not_valid =
      Count(Outcome::kInvalid) + Count(Outcome::kMalformed);
  std::string text = absl::StrCat(
      Counted(total(), "file"), ": ", Count(Outcome::kValid), " valid, ",
      not_valid, " not valid, ", total() - Count(Outcome::kValid) - not_valid,
      " not checked");
  if (passed_over_ > 0) {
    absl::StrAppend(&text, "; passed over ",
                    Counted(passed_over_, "signature file"));
  }
  PrintError(complete ? text : text + "; stopped early");
}

ExitCode VerifyReport::exit_code() const {
  if (Count(Outcome::kBadInput) + Count(Outcome::kBadPublicKey) > 0) {
    return kBadInput;
  }
  return tally_.any_failed() ? kNotValid : kSuccess;
}

size_t VerifyReport::total() const {
  return std::reduce(counts_.begin(), counts_.end());
}

}  // namespace siglane::cli
