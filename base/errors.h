// Short ways to word an error.

#pragma once

#include <cerrno>
#include <string>
#include <system_error>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace siglane {

// INVALID_ARGUMENT, with the parts joined as its message.
template <class... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// The same error, with `subject` and a colon in front. OK stays so.
inline absl::Status About(const std::string& subject,
                          const absl::Status& status) {
  return {status.code(), absl::StrCat(subject, ": ", status.message())};
}

inline std::string SystemMessage(int error = errno) {
  return std::generic_category().message(error);
}

}  // namespace siglane
