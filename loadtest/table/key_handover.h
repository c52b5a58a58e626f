// Gives a server the router keys of a table, through the file that it watches.

#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "bgpsec/router_keys/router_keys.h"

namespace siglane::loadtest {

// Replaces `file` in one step, with JSON like rpki-client's. INVALID_ARGUMENT
// if it cannot be written, or might be a real validator's: what is there must
// be empty, a short document without keys, or an earlier run's.
absl::Status WriteRouterKeyFile(const std::string& file,
                                absl::Span<const bgpsec::RouterKey> keys);

}  // namespace siglane::loadtest
