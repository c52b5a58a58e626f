#include "server/keys/key_store.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "crypto/backend.h"
#include "crypto/key_file.h"
#include "server/config/curves.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

namespace fs = std::filesystem;

absl::Status BadFile(const fs::path& file, const auto&... cause) {
  return Invalid(file.string(), ": ", cause...);
}

absl::Status CheckCounts(const KeyFolder& files, const fs::path& folder) {
  const size_t versions = CountVersions(files);
  if (versions == 0) {
    return BadFile(folder,
                   "no key files here; make one with `siglane keygen`, or "
                   "leave out --keys to only verify");
  }
  if (versions > kMaxVersionsInFolder) {
    return BadFile(folder, "a server holds at most ", kMaxVersionsInFolder,
                   " keys, with their versions");
  }
  for (const auto& [id, of_id] : files) {
    if (of_id.current.empty() || of_id.others.size() < kMaxVersionsOfKey) {
      continue;
    }
    return BadFile(folder, "the key ", Quoted(id), " has over ",
                   kMaxVersionsOfKey,
                   " versions; drop some with `siglane rotate --drop`");
  }
  return absl::OkStatus();
}

bool HasKey(const KeyFolder& files, const std::string& id) {
  const auto found = files.find(id);
  return found != files.end() && !found->second.current.empty();
}

// Each step of a rotation that moves a key also changes this.
KeyFolder KeysWithVersions(KeyFolder files) {
  std::erase_if(files, [](const auto& id) { return id.second.others.empty(); });
  return files;
}

// An error for a first load, and a warning for a later one.
absl::Status CheckNamedKeysExist(const KeyFolder& files, const fs::path& folder,
                                 const KeyRoles& roles, bool reloading) {
  std::map<std::string, const char*> flags;
  for (const auto& [id, binding] : roles.bindings) {
    flags[id] = binding.asns.empty() ? "--allow-raw-signing" : "--bind-key";
  }
  for (const std::string& id : roles.for_agreement) {
    flags[id] = "--agreement-key";
  }
  for (const auto& [id, flag] : flags) {
    if (HasKey(files, id)) continue;
    const std::string cause = absl::StrCat(
        flag, ": no key in ", folder.string(), " has the id ", Quoted(id));
    if (!reloading) return Invalid(cause);
    LogWarning(cause + "; the server will not start again like this");
  }
  return absl::OkStatus();
}

// One key may have several ids. `before` holds the ids that it has had so far.
absl::Status CheckAliases(const KeyStore& store, const KeyStore& before) {
  const auto refuse = [](const StoredKey& key, const StoredKey& other,
                         const char* cause) {
    return Invalid("the key ", Quoted(key.id), " is the same key as ",
                   Quoted(other.id), ", which is ", cause);
  };
  // For each key, its least restricted id.
  std::map<std::string_view, const StoredKey*> known;
  for (const SharedKey& key : before.AllVersions()) {
    const StoredKey*& loosest = known[key->spki];
    if (loosest == nullptr || key->binding.asns.empty()) loosest = key.get();
  }
  for (const SharedKey& key : store.AllVersions()) {
    const auto [found, added] = known.emplace(key->spki, key.get());
    const StoredKey& other = *found->second;
    if (added) continue;
    if (key->for_agreement() != other.for_agreement()) {
      return refuse(*key, other,
                    other.for_agreement()
                        ? "for agreement; a key has only one purpose"
                        : "for signing; a key has only one purpose");
    }
    if (!key->binding.asns.empty() || other.binding.asns.empty()) continue;
    if (before.FindVersion(other.id, other.ski).get() == &other) {
      return refuse(*key, other, "bound to AS numbers; it would be unbound");
    }
  }
  return absl::OkStatus();
}

}  // namespace

// Reads the files of a listing into a store.
class KeyStore::Loader {
 public:
  Loader(const fs::path& passphrase_file, const Backend& backend,
         const KeyRoles& roles, const KeyStore& before,
         const std::stop_token& stop)
      : passphrase_file_(passphrase_file),
        backend_(backend),
        roles_(roles),
        before_(before),
        stop_(stop) {
    store_.passphrase_stamp_ = FileStamp::Of(passphrase_file);
    store_.certificate_files_ = before.certificate_files_;
    if (store_.passphrase_stamp_ == before.passphrase_stamp_) {
      store_.key_files_ = before.key_files_;
    }
  }

  // In place of an earlier listing's.
  absl::Status Read(const KeyFolder& files) {
    store_.keys_.clear();
    store_.versions_.clear();
    warnings_.clear();
    for (const auto& [id, of_id] : files) {
      if (of_id.current.empty()) {
        warnings_.push_back(absl::StrCat(
            "the key ", Quoted(id),
            " has no current version, so its others are passed over"));
        continue;
      }
      ASSIGN_OR_RETURN(std::vector<StoredKey> versions, ReadKey(id, of_id));
      AttachCertificates(of_id.certificates, versions);
      store_.Add(Share(std::move(versions)));
    }
    return absl::OkStatus();
  }

  KeyStore Finish() && {
    for (const std::string& warning : warnings_) LogWarning(warning);
    store_.key_files_.Sweep();
    store_.certificate_files_.Sweep();
    return std::move(store_);
  }

 private:
  absl::StatusOr<std::vector<StoredKey>> ReadKey(const std::string& id,
                                                 const KeyFiles& files) {
    std::vector<StoredKey> versions;
    ASSIGN_OR_RETURN(StoredKey current,
                     ReadVersion(id, KeyState::kCurrent, files.current, true));
    versions.push_back(std::move(current));
    for (const VersionFiles& other : files.others) {
      if (other.name.ski == versions[0].ski) continue;
      const bool is_private = !other.private_halves.empty();
      const fs::path& file =
          (is_private ? other.private_halves : other.public_halves).front();
      ASSIGN_OR_RETURN(StoredKey key,
                       ReadVersion(id, other.name.state, file, is_private));
      RETURN_IF_ERROR(other.name.CheckKey(key.public_key(), file));
      if (key.curve() != versions[0].curve()) {
        return BadFile(file, "holds a key for ", key.curve().name, " and ",
                       files.current.string(), " one for ",
                       versions[0].curve().name,
                       "; a key's versions have one curve");
      }
      versions.push_back(std::move(key));
    }
    return versions;
  }

  absl::StatusOr<StoredKey> ReadVersion(const std::string& id, KeyState state,
                                        const fs::path& file, bool is_private) {
    if (stop_.stop_requested()) return absl::CancelledError("stopping");
    ASSIGN_OR_RETURN(
        KeyHalves halves, store_.key_files_.Get(file, [&](const fs::path&) {
          return is_private ? ReadPrivateHalf(id, file) : ReadPublicHalf(file);
        }));
    if (is_private) WarnIfOthersCanRead(file);
    StoredKey key(id, state, std::move(halves),
                  roles_.for_agreement.contains(id));
    const Curve& curve = key.curve();
    if (const absl::Status on = CheckCurveIsOn(curve, roles_.binary_curves);
        !on.ok()) {
      return BadFile(file, "holds a key for ", curve.name, ", and ",
                     on.message());
    }
    RETURN_IF_ERROR(backend_.SelfTestOnce(curve));
    if (key.for_agreement() && !curve.agrees()) {
      return BadFile(file, "a key for ", curve.name,
                     " only signs, so --agreement-key cannot name it");
    }
    const auto bound = roles_.bindings.find(id);
    if (bound == roles_.bindings.end()) return key;
    if (key.for_agreement()) {
      return BadFile(file,
                     "a key for agreement signs nothing, so --bind-key and "
                     "--allow-raw-signing cannot name it");
    }
    if (curve != kP256) {
      return BadFile(file,
                     "BGPsec signs only with P-256, so --bind-key and "
                     "--allow-raw-signing cannot name a key for ",
                     curve.name);
    }
    key.binding = bound->second;
    return key;
  }

  absl::StatusOr<KeyHalves> ReadPrivateHalf(const std::string& id,
                                            const fs::path& file) const {
    ASSIGN_OR_RETURN(PrivateKey key,
                     LoadAnyPrivateKey(file, passphrase_file_, backend_));
    KeyHalves halves{key.public_key()};
    const SharedKey old =
        before_.FindVersion(id, key.public_key().ComputeSki());
    if (old != nullptr) halves.private_half = old->secret().lock();
    if (halves.private_half == nullptr ||
        halves.private_half->public_key() != key.public_key()) {
      halves.private_half = std::make_shared<const PrivateKey>(std::move(key));
    }
    return halves;
  }

  absl::StatusOr<KeyHalves> ReadPublicHalf(const fs::path& file) const {
    ASSIGN_OR_RETURN(PublicKey key, LoadAnyPublicKey(file, {}, backend_));
    return KeyHalves{std::move(key)};
  }

  // No certificate is a reason to do without its key.
  void AttachCertificates(const std::vector<fs::path>& files,
                          std::vector<StoredKey>& versions) {
    for (const fs::path& file : files) {
      const absl::StatusOr<KeyCertificate> read =
          store_.certificate_files_.Get(file, KeyCertificate::Read);
      if (!read.ok()) {
        warnings_.push_back(
            absl::StrCat(read.status().message(), "; it is passed over"));
        continue;
      }
      const auto key =
          std::ranges::find(versions, read->spki, &StoredKey::spki);
      if (key == versions.end()) {
        warnings_.push_back(absl::StrCat(
            file.string(), ": the certificate is for no version of the key ",
            Quoted(versions[0].id), "; it is passed over"));
      } else if (key->certificate.empty()) {
        key->certificate = read->der;
      }
    }
  }

  // Those that have not changed stay the same objects.
  std::vector<SharedKey> Share(std::vector<StoredKey> versions) const {
    std::vector<SharedKey> shared;
    for (StoredKey& key : versions) {
      SharedKey& place =
          shared.emplace_back(before_.FindVersion(key.id, key.ski));
      if (place == nullptr || *place != key) {
        place = std::make_shared<const StoredKey>(std::move(key));
      }
    }
    return shared;
  }

  const fs::path& passphrase_file_;
  const Backend& backend_;
  const KeyRoles& roles_;
  const KeyStore& before_;
  const std::stop_token& stop_;
  KeyStore store_;
  std::vector<std::string> warnings_;
};

// The server may not be able to lock the folder, and must not wait for whoever
// has. So it looks afterwards whether versions have moved, and reads again.
absl::StatusOr<KeyStore> KeyStore::Load(const fs::path& folder,
                                        const fs::path& passphrase_file,
                                        const Backend& backend,
                                        const KeyRoles& roles,
                                        const KeyStore& before,
                                        const std::stop_token& stop) {
  constexpr int kMostReadings = 32;
  Loader loader(passphrase_file, backend, roles, before, stop);
  ASSIGN_OR_RETURN(KeyFolder files, ListKeyFolder(folder, passphrase_file));
  RETURN_IF_ERROR(CheckCounts(files, folder));
  RETURN_IF_ERROR(
      CheckNamedKeysExist(files, folder, roles, !before.keys_.empty()));
  for (int reading = 1;; ++reading) {
    const absl::Status status = loader.Read(files);
    ASSIGN_OR_RETURN(KeyFolder after, ListKeyFolder(folder, passphrase_file));
    if (KeysWithVersions(after) == KeysWithVersions(files)) {
      RETURN_IF_ERROR(status);
      break;
    }
    if (reading == kMostReadings) {
      return BadFile(folder, "its keys were rotated during each of ", reading,
                     " readings");
    }
    files = std::move(after);
    RETURN_IF_ERROR(CheckCounts(files, folder));
  }
  KeyStore store = std::move(loader).Finish();
  store.ForgetUnusedSecrets();
  WarnIfOthersCanRead(passphrase_file);
  RETURN_IF_ERROR(CheckAliases(store, before));
  return store;
}

void KeyStore::Add(std::vector<SharedKey> versions) {
  const SharedKey current = versions.front();
  keys_.emplace(current->id, current);
  versions_.emplace(current->id, std::move(versions));
}

void KeyStore::ForgetUnusedSecrets() {
  std::set<const PrivateKey*> used = {nullptr};
  for (const SharedKey& key : AllVersions()) {
    used.insert(key->secret().lock().get());
  }
  key_files_.ForgetIf([&](const KeyHalves& halves) {
    return !used.contains(halves.private_half.get());
  });
}

KeyStore KeyStore::LimitedTo(const KeyFolder& names) const {
  KeyStore store = *this;
  store.keys_.clear();
  store.versions_.clear();
  for (const auto& [id, versions] : versions_) {
    if (!HasKey(names, id)) continue;
    std::vector<SharedKey> kept;
    for (const SharedKey& key : versions) {
      const VersionFiles* const files = names.at(id).Find(key->ski);
      // A next version's name also goes when it is promoted.
      if (key->state != KeyState::kRetired ||
          (files != nullptr &&
           (!files->private_halves.empty() || !key->has_private_half()))) {
        kept.push_back(key);
      } else if (files != nullptr) {
        const auto published = std::make_shared<StoredKey>(*key);
        published->ForgetSecret();
        kept.push_back(published);
      }
    }
    store.Add(std::move(kept));
  }
  store.ForgetUnusedSecrets();
  return store;
}

absl::StatusOr<SharedKey> KeyStore::Find(std::string_view id,
                                         std::string_view ski) const {
  const auto found = keys_.find(id);
  if (found == keys_.end()) {
    return absl::NotFoundError(absl::StrCat(
        "no key has the id ", Quoted(id),
        keys_.empty() ? ": this server was started without --keys" : ""));
  }
  if (ski.empty() || ski == AsChars(found->second->ski)) return found->second;
  SharedKey key = FindVersion(id, AsBytes(ski));
  if (key != nullptr && key->usable()) return key;
  if (ski.size() != std::tuple_size_v<Ski>) {
    return absl::NotFoundError(absl::StrCat("no version has a key_ski of ",
                                            ski.size(), " bytes; an SKI has ",
                                            std::tuple_size_v<Ski>));
  }
  return absl::NotFoundError(absl::StrCat(
      "the version ", UpperHex(ski), " of the key ", Quoted(id),
      key == nullptr                  ? " does not exist"
      : key->state == KeyState::kNext ? " is staged, and not yet promoted"
                                      : " has lost its private half"));
}

SharedKey KeyStore::FindVersion(std::string_view id, ByteView ski) const {
  for (const SharedKey& key : VersionsOf(id)) {
    if (ByteView(key->ski) == ski) return key;
  }
  return nullptr;
}

absl::Span<const SharedKey> KeyStore::VersionsOf(std::string_view id) const {
  const auto found = versions_.find(id);
  if (found == versions_.end()) return {};
  return found->second;
}

std::vector<SharedKey> KeyStore::AllVersions() const {
  std::vector<SharedKey> all;
  for (const auto& [id, versions] : versions_) {
    all.insert(all.end(), versions.begin(), versions.end());
  }
  return all;
}

void WarnIfOthersCanRead(const fs::path& file) {
  struct stat info{};
  if (stat(file.c_str(), &info) != 0) return;
  const bool anyone = (info.st_mode & S_IROTH) != 0;
  if (anyone || ((info.st_mode & S_IRGRP) != 0 && info.st_gid != getegid())) {
    LogWarning(file.string(), " can be read by ",
               anyone ? "every user" : absl::StrCat("the group ", info.st_gid),
               "; restrict it with chmod 600");
  }
}

}  // namespace siglane::server
