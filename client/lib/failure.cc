#include "client/lib/failure.h"

#include <algorithm>
#include <random>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/escape.h"

namespace siglane::client {

Failure NoAnswerInTime(const std::string& server) {
  return {SIGLANE_TIMED_OUT,
          "the server at " + server + " did not answer in time"};
}

Failure Refusal(const std::string& server, int grpc_code,
                std::string_view detail) {
  const std::string who = "the server at " + server;
  const std::string why = detail.empty() ? "" : ": " + EscapeControls(detail);
  // Abseil's codes have the same numbers.
  const auto code = static_cast<absl::StatusCode>(grpc_code);
  const std::string refused = absl::StrCat(
      who, " refused the call (", absl::StatusCodeToString(code), ")", why);
  switch (code) {
    case absl::StatusCode::kCancelled:  // By a server that is stopping.
    case absl::StatusCode::kUnavailable:
      return {SIGLANE_UNAVAILABLE, who + " is unavailable" + why};
    case absl::StatusCode::kDeadlineExceeded:
      return NoAnswerInTime(server);
    case absl::StatusCode::kUnimplemented:
      return {SIGLANE_REFUSED, who + " does not offer this call" + why};
    case absl::StatusCode::kInvalidArgument:
      return {SIGLANE_BAD_INPUT, refused};
    case absl::StatusCode::kNotFound:
      return {SIGLANE_NO_SUCH_KEY, refused};
    case absl::StatusCode::kPermissionDenied:
    case absl::StatusCode::kUnauthenticated:
      return {SIGLANE_DENIED, refused};
    case absl::StatusCode::kResourceExhausted:
      return {SIGLANE_UNAVAILABLE, refused};
    default:
      return {SIGLANE_REFUSED, refused};
  }
}

Clock::duration Backoff(unsigned failures) {
  const std::chrono::microseconds most(
      std::min(10'000 << std::min(failures, 7U), 1'000'000));
  std::minstd_rand random(Clock::now().time_since_epoch().count());
  return most - std::chrono::microseconds(random() % (most.count() / 2));
}

}  // namespace siglane::client
