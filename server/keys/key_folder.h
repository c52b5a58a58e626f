// What the names in a key folder mean. This is a stored format.
//
//   ID.pem                      The current version, under any extension.
//   ID.next-SKI                 A version that is published and does not sign.
//   ID.retired-TIME-SKI         One that signs only when asked for by its SKI.
//   ID.retired-TIME-SKI.pub     Its public half, which outlives the private.
//   ID.crt, or .crt after one of those names: a certificate.
//
// A version's state takes the place of the extension, so a private key's id is
// always its name less the last extension, whatever dots the id has. The SKI
// keeps a name from being a version's by chance, and lets a listing alone tell
// which versions have gone.

#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "crypto/keys/public_key.h"

namespace siglane::server {

// The enumerators have the numbers of their namesakes in signature.proto.
enum class KeyState { kCurrent = 1, kNext = 2, kRetired = 3 };
const char* NameOf(KeyState state);

// These keep a response of ListKeys under 4 MiB: one for all keys even with the
// longest ids, and one for a single id even with the largest certificates.
inline constexpr size_t kMaxVersionsInFolder = 8192;
inline constexpr size_t kMaxVersionsOfKey = 256;
inline constexpr size_t kMaxCertificateBytes = 14000;

// Of a version that is not the current one.
struct VersionName {
  // `name` is without .pub or .crt.
  static std::optional<VersionName> Parse(std::string_view name);
  std::string ToString() const;
  // That `key`, from `file`, has the SKI.
  absl::Status CheckKey(const PublicKey& key,
                        const std::filesystem::path& file) const;

  bool operator==(const VersionName&) const = default;

  std::string id;
  KeyState state = KeyState::kNext;
  absl::Time retired_at;  // In whole seconds.
  Ski ski{};
};

// All the files whose names have one SKI. A rotation that was cut short may
// have left them under two names, or left the current version's among them.
struct VersionFiles {
  bool operator==(const VersionFiles&) const = default;

  VersionName name;  // The one that would be listed first.
  std::vector<std::filesystem::path> private_halves;
  std::vector<std::filesystem::path> public_halves;
};

struct KeyFiles {
  const VersionFiles* Find(const Ski& ski) const;
  bool operator==(const KeyFiles&) const = default;

  std::filesystem::path current;  // Empty if the id has been withdrawn.
  // The next one, and then the retired ones from the newest.
  std::vector<VersionFiles> others;
  std::vector<std::filesystem::path> certificates;  // ID.crt is the first.
};

using KeyFolder = std::map<std::string, KeyFiles>;  // By id.

// Opens no file. Fails if the folder is unreadable, or if an id is not UTF-8 or
// has two current versions.
absl::StatusOr<KeyFolder> ListKeyFolder(
    const std::filesystem::path& folder,
    const std::filesystem::path& passphrase_file);

// The same by names alone, so that no file can hold it up. It may list what is
// not a key, and is empty if the folder cannot be read.
KeyFolder ListKeyNames(const std::filesystem::path& folder);

// Of the ids that have a current one.
size_t CountVersions(const KeyFolder& folder);

}  // namespace siglane::server
