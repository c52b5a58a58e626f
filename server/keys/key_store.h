#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/file_stamp.h"
#include "crypto/keys/private_key.h"
#include "server/keys/key_binding.h"

namespace siglane::server {

class StoredKey {
 public:
  StoredKey(std::string name, PrivateKey key, bool for_agreement);

  bool for_agreement() const { return !signs_; }
  // Each ends the process if the key has the other purpose.
  const PrivateKey& signing_key() const { return KeyIf(signs_); }
  const PrivateKey& agreement_key() const { return KeyIf(!signs_); }

  const Curve& curve() const { return key_.curve(); }
  std::string Describe() const;  // For the log.

  std::string id;
  std::string spki;
  Ski ski;
  KeyBinding binding;

 private:
  const PrivateKey& KeyIf(bool has_purpose) const;

  PrivateKey key_;
  bool signs_;
};

using SharedKey = std::shared_ptr<const StoredKey>;

// What the options say of keys, by id.
struct KeyRoles {
  KeyBindings bindings;
  std::set<std::string> for_agreement;
};

// The private keys, by id. Immutable.
class KeyStore {
 public:
  using Keys = std::map<std::string, SharedKey, std::less<>>;

  // Keeps the response of ListKeys under 4 MiB, even with the longest ids.
  static constexpr size_t kMaxKeys = 8192;

  // Every key in `folder`, or an error if one fails, there are none, or one key
  // would have two purposes.
  //
  // `before` is the store that this one replaces; keys that have not changed
  // are shared with it, and their files are not read again. None of its keys
  // may change purpose or shed its binding by taking another id. Only if it is
  // empty must every id in `roles` have a key, so that a reload can withdraw
  // one.
  static absl::StatusOr<KeyStore> Load(
      const std::filesystem::path& folder,
      const std::filesystem::path& passphrase_file, const Backend& backend,
      const KeyRoles& roles = {}, const KeyStore& before = KeyStore(),
      const std::stop_token& stop = {});

  // The ids that the names in `folder` stand for. It touches no other file.
  // Empty if the folder cannot be read.
  static std::set<std::string> IdsIn(const std::filesystem::path& folder);
  KeyStore LimitedTo(const std::set<std::string>& ids) const;

  // NOT_FOUND for an unknown id.
  absl::StatusOr<SharedKey> Find(std::string_view id) const;

  const Keys& keys() const { return keys_; }

 private:
  Keys keys_;
  // Of the files that the keys came from, where a change is sure to show.
  std::map<std::string, FileStamp> stamps_;
  FileStamp passphrase_stamp_;
};

// Unless those others are the server's own group, which is how packages and
// Kubernetes hand it a secret.
void WarnIfOthersCanRead(const std::filesystem::path& file);

}  // namespace siglane::server
