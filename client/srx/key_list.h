// The init string, and the lists of public keys that it names.

#pragma once

#include <cstdint>
#include <string_view>

#include "client/srx/router_keys.h"

namespace siglane::srx {

// Reads "PUB:file;PRIV:file" and adds the public keys. A list or a key that
// cannot be read is logged and passed over. Returns the status bits.
uint32_t LoadKeyLists(std::string_view init_string, RouterKeys& keys);

}  // namespace siglane::srx
