// Gives a server the router keys of a table, through the file that it watches.

#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "bgpsec/router_keys/router_keys.h"
#include "loadtest/driver/connection.h"
#include "loadtest/driver/driver.h"

namespace siglane::loadtest {

// Replaces `file` in one step, with JSON like rpki-client's. INVALID_ARGUMENT
// if it cannot be written, or might be a real validator's: what is there must
// be empty, a short document without keys, or an earlier run's.
absl::Status WriteRouterKeyFile(const std::string& file,
                                absl::Span<const bgpsec::RouterKey> keys);

// Asks with empty batches, which leave the key cache cold. UNAVAILABLE if the
// server refuses them, or has another set until `timeout`.
absl::Status AwaitKeySet(const Connection& connection, uint64_t key_set_id,
                         Seconds timeout);

}  // namespace siglane::loadtest
