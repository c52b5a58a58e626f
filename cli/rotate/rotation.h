// The changes that `siglane rotate` makes to one key's files.
//
// The current key is copied to its retired name before one rename replaces it,
// and a server counts the two as one. So after any step the folder loads, with
// the versions that it had or those that it is to have.

#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/rotate/locked_folder.h"
#include "crypto/keys/private_key.h"
#include "server/keys/key_folder.h"

namespace siglane::cli {

// The one with this SKI, or else the retired ones that meet both conditions.
struct VersionChoice {
  std::optional<Ski> ski;
  size_t keep = 0;  // Of the newest, which are left alone.
  std::optional<absl::Duration> older_than;
};

// For one change, which prints a line for each version that it touches.
class Rotation {
 public:
  using Path = std::filesystem::path;

  // `passphrase_file` may be empty, or a pipe.
  static absl::StatusOr<Rotation> Begin(const Path& folder,
                                        const std::string& id,
                                        const Path& passphrase_file,
                                        const Backend& backend);

  // A key of the current one's curve, drafted with its encryption and
  // permissions. One of the two below then puts it in place.
  absl::StatusOr<PrivateKey> Draft();
  absl::Status StageDraft(const Ski& ski) const;
  absl::Status PromoteDraft(const Ski& ski) const;

  // The next version, or with `ski` a retired one.
  absl::Status Promote(const std::optional<Ski>& ski);
  absl::Status Destroy(const VersionChoice& choice);
  absl::Status Drop(const VersionChoice& choice) const;

 private:
  struct OpenedKey {
    PublicKey key;
    bool encrypted;
  };

  Rotation(LockedFolder folder, std::string id, const Backend& backend)
      : folder_(std::move(folder)), id_(std::move(id)), backend_(backend) {}

  absl::Status TakePassphrase(const Path& file);
  absl::Status RemoveCopiesOfCurrent();
  absl::StatusOr<OpenedKey> Open(const Path& file) const;
  absl::StatusOr<PublicKey> OpenVersion(
      const server::VersionFiles& version) const;
  absl::Status OpenCurrent();

  absl::Status CheckRemovable(const server::VersionFiles& version) const;
  absl::StatusOr<const server::VersionFiles*> Named(const Ski& ski) const;
  absl::StatusOr<std::vector<server::VersionFiles>> Choose(
      const VersionChoice& choice) const;
  std::vector<Path> CertificatesNamedFor(const Ski& ski) const;
  Path RetiredName(const Ski& ski) const;

  // Retires the current version, and renames `file` to take its place.
  absl::Status ReplaceCurrent(const Path& file, const Ski& ski) const;
  absl::Status AdoptCertificate(const Ski& ski, const Path& saved) const;
  absl::Status RemoveAll(const std::vector<Path>& files) const;

  LockedFolder folder_;
  std::string id_;
  const Backend& backend_;
  Path passphrase_file_;
  OwnedDescriptor passphrase_copy_;
  server::KeyFiles files_;
  size_t versions_in_folder_ = 0;
  std::optional<OpenedKey> current_;  // After OpenCurrent.
};

}  // namespace siglane::cli
