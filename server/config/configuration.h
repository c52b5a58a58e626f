// Filling in Options from the flags, the environment and the --config file, in
// that order of precedence.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/config/options.h"

namespace siglane::server {

// The values of the flags that were given, by option name.
using Flags = std::map<std::string, std::vector<std::string>>;

// `environment` is as `environ`. A value that is overridden must be right too.
// An error names the option and its source; `options` still takes the values
// that were right, so that the error can be logged in the chosen format.
absl::Status Configure(const Flags& flags, const char* const* environment,
                       Options& options);

// `status`, and the source of each option that it names as a flag but that came
// from elsewhere.
absl::Status WithOrigins(const absl::Status& status, const Options& options);

}  // namespace siglane::server
