#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "crypto/hash.h"

namespace siglane::server {

// The audit log's "digests_sha256", in hex. It is what `sort | sha256sum` gives
// for the digests as lines of lower-case hex. Their order must not count, since
// a caller cannot tell how the library has batched its threads' items.
inline std::string HashOfDigests(std::vector<std::string> digests) {
  std::ranges::sort(digests);
  Hasher hasher(Hash::kSha256);
  for (const std::string& digest : digests) {
    hasher.Update(AsBytes(absl::BytesToHexString(digest) + "\n"));
  }
  uint8_t hash[DigestSize(Hash::kSha256)];
  hasher.Finish(hash);
  return absl::BytesToHexString(std::string(AsChars(hash)));
}

}  // namespace siglane::server
