#include "cli/command.h"

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/escape.h"

namespace siglane::cli {

std::string Counted(uint64_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

absl::Status InFile(const std::string& name, const absl::Status& fault) {
  return Invalid(name == "-" ? "standard input" : name, ": ", fault.message());
}

void PrintError(std::string_view message) {
  absl::FPrintF(stderr, "siglane: %s\n", EscapeControls(message));
}

ExitCode FailWith(const absl::Status& status) {
  PrintError(
      absl::StrCat(status.message(),
                   absl::IsUnavailable(status)
                       ? "; if no server is running, start one with `siglane "
                         "serve`, or name one with --server or SIGLANE_SERVER"
                       : ""));
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
      return kBadInput;
    case absl::StatusCode::kInternal:
    case absl::StatusCode::kDataLoss:
      return kFailure;
    default:
      return kUnavailable;
  }
}

ExitCode ExitCodeOfDaemon(const absl::Status& status) {
  if (status.ok()) return kSuccess;
  const bool ours = absl::IsUnavailable(status) || absl::IsInternal(status) ||
                    absl::IsResourceExhausted(status) ||
                    absl::IsDataLoss(status);
  return ours ? kFailure : kBadInput;
}

absl::Status FlushOutput() {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) {
    return absl::OkStatus();
  }
  return absl::DataLossError("cannot write the output: " + SystemMessage());
}

}  // namespace siglane::cli
