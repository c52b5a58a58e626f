#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/file_stamp.h"
#include "server/keys/certificate.h"
#include "server/keys/file_cache.h"
#include "server/keys/key_binding.h"
#include "server/keys/key_folder.h"
#include "server/keys/stored_key.h"

namespace siglane::server {

// What the options say of keys, by id and so for every version.
struct KeyRoles {
  KeyBindings bindings;
  std::set<std::string> for_agreement;
  bool binary_curves = false;
};

// The private keys, by id. Immutable.
class KeyStore {
 public:
  using Keys = std::map<std::string, SharedKey, std::less<>>;

  // Every key in `folder`, or an error if one fails, there are none, or one key
  // would have two purposes. A rotation meanwhile loses it no version.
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

  // Less the keys, retired versions and private halves whose files have gone.
  KeyStore LimitedTo(const KeyFolder& names) const;

  // The version with that SKI, or without one the current version. NOT_FOUND
  // if there is none, or it is not usable.
  absl::StatusOr<SharedKey> Find(std::string_view id,
                                 std::string_view ski = {}) const;
  // The same whatever its state, or else null.
  SharedKey FindVersion(std::string_view id, ByteView ski) const;

  // The current versions. A key's others have the same curve and purpose.
  const Keys& keys() const { return keys_; }
  // The current one, the next, and the retired ones from the newest.
  absl::Span<const SharedKey> VersionsOf(std::string_view id) const;
  std::vector<SharedKey> AllVersions() const;

 private:
  class Loader;

  void Add(std::vector<SharedKey> versions);
  // Or the cache of files would keep them from being wiped.
  void ForgetUnusedSecrets();

  Keys keys_;
  std::map<std::string, std::vector<SharedKey>, std::less<>> versions_;
  FileCache<KeyHalves> key_files_;
  FileCache<KeyCertificate> certificate_files_;
  FileStamp passphrase_stamp_;
};

// Unless those others are the server's own group, which is how packages and
// Kubernetes hand it a secret.
void WarnIfOthersCanRead(const std::filesystem::path& file);

}  // namespace siglane::server
