// The server's keys and enums, as the commands need them.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "cli/items.h"
#include "client/client.h"

namespace siglane::cli {

// An empty `id` stands for the server's only key. An error names those it has.
absl::StatusOr<v1::KeyInfo> FindServerKey(client::Client& client,
                                          const std::string& id);

template <class Request>
void SetFormat(Format format, Request& request) {
  constexpr v1::Hash kHashes[] = {v1::HASH_SHA224, v1::HASH_SHA256,
                                  v1::HASH_SHA384, v1::HASH_SHA512};
  request.set_hash(kHashes[static_cast<int>(format.hash)]);
  request.set_encoding(format.encoding == Encoding::kDer ? v1::ENCODING_DER
                                                         : v1::ENCODING_RAW);
}

}  // namespace siglane::cli
