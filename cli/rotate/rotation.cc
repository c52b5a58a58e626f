#include "cli/rotate/rotation.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/status_macros.h"
#include "cli/command.h"
#include "crypto/backend.h"
#include "crypto/key_file.h"
#include "crypto/key_file/secret_bytes.h"
#include "server/keys/certificate.h"

namespace siglane::cli {
namespace {

namespace fs = std::filesystem;
using server::KeyState;
using server::VersionFiles;
using server::VersionName;

void Announce(const fs::path& file, const char* what, const Ski& ski) {
  absl::PrintF("%s: %s, SKI %s\n", EscapeControls(file.string()), what,
               UpperHex(AsChars(ski)));
}

fs::path WithEnding(const fs::path& file, const char* ending) {
  return file.string() + ending;
}

bool IsLink(const fs::path& file) {
  std::error_code ignored;
  return fs::is_symlink(file, ignored);
}

absl::Status RefuseLink(const fs::path& file) {
  if (!IsLink(file)) return absl::OkStatus();
  return Invalid(file.string(),
                 " is a symbolic link; rotate the key where its file is kept");
}

}  // namespace

absl::StatusOr<Rotation> Rotation::Begin(const Path& folder,
                                         const std::string& id,
                                         const Path& passphrase_file,
                                         const Backend& backend) {
  ASSIGN_OR_RETURN(LockedFolder locked, LockedFolder::Lock(folder));
  ASSIGN_OR_RETURN(const server::KeyFolder all,
                   server::ListKeyFolder(folder, passphrase_file));
  const auto found = all.find(id);
  if (found == all.end()) {
    return Invalid("no key in ", folder.string(), " has the id ", Quoted(id),
                   "; an id is a file's name less its extension, and `siglane "
                   "keygen` makes a key's first version");
  }
  Rotation rotation(std::move(locked), id, backend);
  rotation.files_ = found->second;
  rotation.versions_in_folder_ = server::CountVersions(all);
  RETURN_IF_ERROR(rotation.TakePassphrase(passphrase_file));
  RETURN_IF_ERROR(rotation.RemoveCopiesOfCurrent());
  return rotation;
}

// It is needed more than once, and a pipe gives it only once.
absl::Status Rotation::TakePassphrase(const Path& file) {
  passphrase_file_ = file;
  std::error_code ignored;
  if (!fs::is_other(file, ignored)) return absl::OkStatus();
  const SecretScope scope;
  const auto content = key_file::ReadSecretFile(file);
  if (!content.ok()) return InFile(file, content.status());
  passphrase_copy_ = OwnedDescriptor(memfd_create("passphrase", MFD_CLOEXEC));
  if (write(passphrase_copy_.get(), content->data(), content->size()) !=
      std::ssize(*content)) {
    return absl::InternalError("cannot hold the passphrase: " +
                               SystemMessage());
  }
  passphrase_file_ = absl::StrCat("/proc/self/fd/", passphrase_copy_.get());
  return absl::OkStatus();
}

// A rotation that was cut short leaves one. Its private half is the first to be
// written and the last to go, as that is how it is known without a passphrase.
absl::Status Rotation::RemoveCopiesOfCurrent() {
  const auto copy =
      std::ranges::find_if(files_.others, [this](const VersionFiles& version) {
        return !version.private_halves.empty() && !IsLink(files_.current) &&
               HaveSameContent(version.private_halves.front(), files_.current);
      });
  if (copy == files_.others.end()) return absl::OkStatus();
  const Path certificate = WithEnding(copy->private_halves.front(), ".crt");
  if (std::ranges::any_of(files_.certificates, [&](const Path& other) {
        return other != certificate && HaveSameContent(other, certificate);
      })) {
    RETURN_IF_ERROR(folder_.Remove(certificate));
    std::erase(files_.certificates, certificate);
  }
  RETURN_IF_ERROR(RemoveAll(copy->public_halves));
  RETURN_IF_ERROR(RemoveAll(copy->private_halves));
  files_.others.erase(copy);
  --versions_in_folder_;
  return absl::OkStatus();
}

absl::StatusOr<Rotation::OpenedKey> Rotation::Open(const Path& file) const {
  absl::StatusOr<PrivateKey> key = LoadAnyPrivateKey(file, {}, backend_);
  // Its parameters are in its file, and a curve's name is never stored.
  if (IsOfAnUndefinedCurve(key.status())) {
    RETURN_IF_ERROR(LoadGenericCurve("generic=" + file.string()).status());
    key = LoadAnyPrivateKey(file, {}, backend_);
  }
  const bool encrypted = !key.ok() && !passphrase_file_.empty();
  if (encrypted) key = LoadAnyPrivateKey(file, passphrase_file_, backend_);
  if (!key.ok()) return Invalid(key.status().message());
  return OpenedKey{key->public_key(), encrypted};
}

absl::StatusOr<PublicKey> Rotation::OpenVersion(
    const VersionFiles& version) const {
  const Path& file = version.private_halves.front();
  ASSIGN_OR_RETURN(const OpenedKey opened, Open(file));
  RETURN_IF_ERROR(version.name.CheckKey(opened.key, file));
  return opened.key;
}

absl::Status Rotation::OpenCurrent() {
  if (files_.current.empty()) {
    return Invalid("the key ", Quoted(id_), " has no current version; make ",
                   "one with `siglane keygen`, or --drop the others");
  }
  RETURN_IF_ERROR(RefuseLink(files_.current));
  if (WithEnding(RetiredName({}).filename(), ".pub").native().size() >
      NAME_MAX) {
    return Invalid("the id ", Quoted(id_),
                   " leaves no room in a file's name for a version");
  }
  ASSIGN_OR_RETURN(current_, Open(files_.current));
  return absl::OkStatus();
}

absl::StatusOr<PrivateKey> Rotation::Draft() {
  if (!files_.others.empty() &&
      files_.others[0].name.state == KeyState::kNext) {
    return Invalid("the key ", Quoted(id_),
                   " has a next version; use --promote, or --drop --ski ",
                   UpperHex(AsChars(files_.others[0].name.ski)));
  }
  if (files_.others.size() + 1 >= server::kMaxVersionsOfKey ||
      versions_in_folder_ >= server::kMaxVersionsInFolder) {
    return Invalid("a key has at most ", server::kMaxVersionsOfKey,
                   " versions, and a folder ", server::kMaxVersionsInFolder,
                   "; --drop some first");
  }
  RETURN_IF_ERROR(OpenCurrent());
  const OpenedKey& current = current_.value();
  RETURN_IF_ERROR(backend_.SelfTestOnce(current.key.curve()));
  ASSIGN_OR_RETURN(PrivateKey key,
                   PrivateKey::Generate(current.key.curve(), backend_));
  const absl::Status written = WritePrivateKey(
      key, folder_.key_draft(), current.encrypted ? passphrase_file_ : Path());
  if (!written.ok()) return Invalid(written.message());
  RETURN_IF_ERROR(
      LockedFolder::CopyPermissions(files_.current, folder_.key_draft()));
  if (!current.encrypted && !passphrase_file_.empty()) {
    PrintError("the current key is not encrypted, so neither is the new one");
  }
  return key;
}

absl::Status Rotation::StageDraft(const Ski& ski) const {
  const Path file =
      folder_.path() / VersionName{.id = id_, .ski = ski}.ToString();
  RETURN_IF_ERROR(folder_.Rename(folder_.key_draft(), file));
  Announce(file, "next", ski);
  return absl::OkStatus();
}

absl::Status Rotation::PromoteDraft(const Ski& ski) const {
  return ReplaceCurrent(folder_.key_draft(), ski);
}

absl::Status Rotation::Promote(const std::optional<Ski>& ski) {
  const auto staged =
      std::ranges::count_if(files_.others, [](const VersionFiles& version) {
        return version.name.state == KeyState::kNext;
      });
  if (!ski && staged != 1) {
    return Invalid("the key ", Quoted(id_),
                   staged == 0 ? " has no next version; make one with --stage"
                               : " has several next versions; give --ski");
  }
  ASSIGN_OR_RETURN(const VersionFiles* const version,
                   Named(ski ? *ski : files_.others[0].name.ski));
  if (version->private_halves.empty()) {
    return Invalid(version->public_halves.front().string(),
                   " is only a public half, which cannot be promoted");
  }
  const Path& file = version->private_halves.front();
  RETURN_IF_ERROR(OpenCurrent());
  ASSIGN_OR_RETURN(const PublicKey key, OpenVersion(*version));
  const PublicKey& current = current_.value().key;
  if (key.curve() != current.curve() || key == current) {
    return Invalid(file.string(), key == current
                                      ? " is the current key already"
                                      : " is not on the current key's curve");
  }
  // Left behind, they would pass for a version that --drop may take.
  RETURN_IF_ERROR(RemoveAll(version->public_halves));
  return ReplaceCurrent(file, version->name.ski);
}

absl::Status Rotation::ReplaceCurrent(const Path& file, const Ski& ski) const {
  const PublicKey& old = current_.value().key;
  const Path retired = RetiredName(old.ComputeSki());
  const Path saved = WithEnding(retired, ".crt");
  RETURN_IF_ERROR(folder_.Copy(files_.current, retired));
  RETURN_IF_ERROR(folder_.Write(WithEnding(retired, ".pub"), PublicKeyPem(old),
                                files_.current));
  const auto certificate =
      std::ranges::find_if(files_.certificates, [&](const Path& candidate) {
        const auto read = server::KeyCertificate::Read(candidate);
        return read.ok() && read->spki == AsChars(old.Spki());
      });
  const bool certified = certificate != files_.certificates.end();
  if (certified) RETURN_IF_ERROR(folder_.Copy(*certificate, saved));

  RETURN_IF_ERROR(folder_.Rename(file, files_.current));
  Announce(files_.current, "current", ski);
  Announce(retired, "retired", old.ComputeSki());

  if (certified && certificate->stem() != id_ && *certificate != saved) {
    RETURN_IF_ERROR(folder_.Remove(*certificate));
  }
  return AdoptCertificate(ski, saved);
}

// A certificate serves under any of its key's names. It becomes ID.crt, for the
// sake of other programs, unless that would lose a file.
absl::Status Rotation::AdoptCertificate(const Ski& ski,
                                        const Path& saved) const {
  const std::vector<Path> own = CertificatesNamedFor(ski);
  const Path plain = folder_.path() / (id_ + ".crt");
  const auto is_copy = [&](const Path& other) {
    return other != plain && HaveSameContent(other, plain);
  };
  std::error_code error;
  const bool free = !IsLink(plain) &&
                    ((!fs::exists(plain, error) && !error) || is_copy(saved) ||
                     std::ranges::any_of(files_.certificates, is_copy));
  return free && !own.empty() ? folder_.Rename(own.front(), plain)
                              : absl::OkStatus();
}

absl::Status Rotation::Destroy(const VersionChoice& choice) {
  ASSIGN_OR_RETURN(std::vector<VersionFiles> versions, Choose(choice));
  std::erase_if(versions, [](const VersionFiles& version) {
    return version.private_halves.empty();
  });
  if (versions.empty()) absl::PrintF("no private half to destroy\n");
  for (const VersionFiles& version : versions) {
    const Path& file = version.private_halves.front();
    if (version.name.state == KeyState::kNext) {
      return Invalid(file.string(), " is not retired; use --drop");
    }
    RETURN_IF_ERROR(CheckRemovable(version));
    // The one that a server will read from now on.
    const Path public_half = version.public_halves.empty()
                                 ? WithEnding(file, ".pub")
                                 : version.public_halves.front();
    const auto published = LoadAnyPublicKey(public_half, {}, backend_);
    if (!published.ok() || published->ComputeSki() != version.name.ski) {
      ASSIGN_OR_RETURN(const PublicKey key, OpenVersion(version));
      RETURN_IF_ERROR(folder_.Write(public_half, PublicKeyPem(key), file));
    }
    RETURN_IF_ERROR(RemoveAll(version.private_halves));
    Announce(file, "private half destroyed", version.name.ski);
  }
  return absl::OkStatus();
}

absl::Status Rotation::Drop(const VersionChoice& choice) const {
  ASSIGN_OR_RETURN(const std::vector<VersionFiles> versions, Choose(choice));
  if (versions.empty()) absl::PrintF("no version to drop\n");
  for (const VersionFiles& version : versions) {
    RETURN_IF_ERROR(CheckRemovable(version));
    RETURN_IF_ERROR(RemoveAll(CertificatesNamedFor(version.name.ski)));
    RETURN_IF_ERROR(RemoveAll(version.private_halves));
    RETURN_IF_ERROR(RemoveAll(version.public_halves));
    Announce(folder_.path() / version.name.ToString(), "dropped",
             version.name.ski);
  }
  return absl::OkStatus();
}

// Removing a link would destroy nothing, and its target may be the current key.
absl::Status Rotation::CheckRemovable(const VersionFiles& version) const {
  for (const Path& file : version.private_halves) {
    RETURN_IF_ERROR(RefuseLink(file));
    if (HaveSameContent(file, files_.current)) {
      return Invalid(file.string(), " holds the current key");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<const VersionFiles*> Rotation::Named(const Ski& ski) const {
  if (const VersionFiles* const found = files_.Find(ski)) return found;
  return Invalid("no next or retired version of the key ", Quoted(id_),
                 " has the SKI ", UpperHex(AsChars(ski)));
}

absl::StatusOr<std::vector<VersionFiles>> Rotation::Choose(
    const VersionChoice& choice) const {
  std::vector<VersionFiles> chosen;
  if (choice.ski) {
    ASSIGN_OR_RETURN(const VersionFiles* const named, Named(*choice.ski));
    chosen.push_back(*named);
    return chosen;
  }
  size_t newer = 0;
  for (const VersionFiles& version : files_.others) {
    if (version.name.state != KeyState::kRetired || newer++ < choice.keep) {
      continue;
    }
    if (!choice.older_than ||
        absl::Now() - version.name.retired_at >= *choice.older_than) {
      chosen.push_back(version);
    }
  }
  return chosen;
}

std::vector<fs::path> Rotation::CertificatesNamedFor(const Ski& ski) const {
  std::vector<Path> files = files_.certificates;
  std::erase_if(files, [&](const Path& file) {
    const auto name = VersionName::Parse(file.stem().native());
    return !name || name->ski != ski;
  });
  return files;
}

// Later than every other, whatever the clock says, since the times give the
// versions their order.
fs::path Rotation::RetiredName(const Ski& ski) const {
  absl::Time time = absl::Now();
  for (const VersionFiles& version : files_.others) {
    time = std::max(time, version.name.retired_at + absl::Seconds(1));
  }
  return folder_.path() /
         VersionName{id_, KeyState::kRetired, time, ski}.ToString();
}

absl::Status Rotation::RemoveAll(const std::vector<Path>& files) const {
  for (const Path& file : files) RETURN_IF_ERROR(folder_.Remove(file));
  return absl::OkStatus();
}

}  // namespace siglane::cli
