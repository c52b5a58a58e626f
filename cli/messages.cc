#include "cli/messages.h"

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/escape.h"

namespace siglane::cli {

std::string Counted(uint64_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string SkiText(std::string_view ski) {
  return absl::AsciiStrToUpper(absl::BytesToHexString(std::string(ski)));
}

std::string SpkiPem(std::string_view spki) {
  const std::string base64 = absl::Base64Escape(std::string(spki));
  return absl::StrCat(
      "-----BEGIN PUBLIC KEY-----\n",
      absl::StrJoin(absl::StrSplit(base64, absl::ByLength(64)), "\n"),
      "\n-----END PUBLIC KEY-----\n");
}

void PrintError(std::string_view message) {
  absl::FPrintF(stderr, "siglane: %s\n", EscapeControls(message));
}

ExitCode FailWithBadInput(const absl::Status& status) {
  PrintError(std::string(status.message()));
  return kBadInput;
}

ExitCode FailWith(const absl::Status& status) {
  const std::string message(status.message());
  const bool absent = message.starts_with("no server ") &&
                      message.find("TLS") == std::string::npos;
  PrintError(message + (absent ? "; start one with `siglane serve`, or name "
                                 "one with --server or SIGLANE_SERVER"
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

absl::Status FlushOutput() {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) {
    return absl::OkStatus();
  }
  return absl::DataLossError(
      absl::StrCat("cannot write the output: ", std::strerror(errno)));
}

}  // namespace siglane::cli
