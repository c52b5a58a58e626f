#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "crypto/private_key.h"
#include "server/key_binding.h"

namespace siglane::server {

struct StoredKey {
  PrivateKey key;
  Ski ski;
  KeyBinding binding;
};

// The signing keys, by id. Immutable. A call holds on to the key that it found,
// so its whole batch is signed by one key.
class KeyStore {
 public:
  using Keys =
      std::map<std::string, std::shared_ptr<const StoredKey>, std::less<>>;

  // Keeps the response of ListKeys under 4 MiB, even with the longest ids.
  static constexpr size_t kMaxKeys = 8192;

  // Every key in `folder`, or an error if one fails or there are none, or
  // if `bindings` names one that is not there.
  static absl::StatusOr<KeyStore> Load(
      const std::filesystem::path& folder,
      const std::filesystem::path& passphrase_file, const Backend& backend,
      const KeyBindings& bindings = {});

  // NOT_FOUND for an unknown id.
  absl::StatusOr<std::shared_ptr<const StoredKey>> Find(
      std::string_view id) const;

  const Keys& keys() const { return keys_; }

 private:
  Keys keys_;
};

}  // namespace siglane::server
