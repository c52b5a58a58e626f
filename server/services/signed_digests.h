// For --audit-digests: what a call has signed, found again from its request, so
// that a server without the option pays nothing for it.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "crypto/backend.h"
#include "server/keys/stored_key.h"

namespace siglane::server {

// Each takes a request that has been answered with OK. A digest is whole, even
// where the curve takes only its beginning.
std::vector<std::string> DigestsOfSignBatch(std::string_view request,
                                            const StoredKey& key);
std::vector<std::string> DigestsOfSignPaths(std::string_view request,
                                            const Backend& backend);

}  // namespace siglane::server
