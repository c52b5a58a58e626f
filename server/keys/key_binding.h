// What a private key may sign: --bind-key and --allow-raw-signing.

#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace siglane::server {

// Each check fails with PERMISSION_DENIED. `key_id` is for the message.
struct KeyBinding {
  // The new segment always names `local_as`, so nothing else needs checking. In
  // a confederation that is the member AS or the confederation's, and neither
  // is exempt: the caller chooses the flag.
  absl::Status CheckPaths(std::string_view key_id, uint32_t local_as) const;
  // A digest may be that of any path, in any AS's name.
  absl::Status CheckRaw(std::string_view key_id) const;

  std::string Describe() const;  // For a bound key.

  std::set<uint32_t> asns;  // None for a key that is not bound.
  bool raw_signing = false;
};

using KeyBindings = std::map<std::string, KeyBinding>;  // By key id.

// From the two flags' values. Bindings of one key add up.
absl::StatusOr<KeyBindings> ParseKeyBindings(
    const std::vector<std::string>& bind_key,
    const std::vector<std::string>& allow_raw_signing);

}  // namespace siglane::server
