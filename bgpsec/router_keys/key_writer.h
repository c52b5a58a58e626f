// Router keys, in the forms that key_files.h reads.

#pragma once

#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "bgpsec/router_keys/router_keys.h"

namespace siglane::bgpsec {

// As rpki-client writes them. `generator` needs no escaping, and comes first.
std::string RouterKeysAsJson(absl::Span<const RouterKey> keys,
                             std::string_view generator);

// A SLURM file (RFC 8416) that asserts them, and does nothing else.
std::string RouterKeysAsSlurm(absl::Span<const RouterKey> keys);

}  // namespace siglane::bgpsec
