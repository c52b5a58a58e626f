#include "server/keys/key_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/owned_descriptor.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "crypto/key_file.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

namespace fs = std::filesystem;

absl::Status BadFile(const fs::path& file, const auto&... cause) {
  return Invalid(file.string(), ": ", cause...);
}

bool IsPassedOver(const fs::path& file) {
  const std::string extension =
      absl::AsciiStrToLower(file.extension().string());
  return file.filename().string().starts_with('.') || extension == ".pub" ||
         extension == ".crt" || extension == ".csr";
}

absl::StatusOr<std::map<std::string, fs::path>> FindKeyFiles(
    const fs::path& folder, const fs::path& passphrase_file) {
  std::map<std::string, fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& file = entry->path();
    if (IsPassedOver(file)) continue;
    std::error_code file_error;
    const fs::file_status status = fs::status(file, file_error);
    if (file_error) return BadFile(file, file_error.message());
    if (!fs::is_regular_file(status) ||
        fs::equivalent(file, passphrase_file, file_error)) {
      continue;
    }
    const std::string id = file.stem().string();
    // Clients cannot send or receive a Protobuf string that is not UTF-8.
    if (!IsUtf8(id)) {
      return BadFile(folder, "the key id ", Quoted(id),
                     " is not UTF-8; rename its file");
    }
    if (const auto [other, added] = files.emplace(id, file); !added) {
      return Invalid(std::min(file, other->second).string(), " and ",
                     std::max(file, other->second).string(),
                     " both give the key id ", Quoted(id));
    }
    if (files.size() > KeyStore::kMaxKeys) {
      return BadFile(folder, "a server holds at most ", KeyStore::kMaxKeys,
                     " keys");
    }
  }
  if (error) {
    return BadFile(folder, "--keys needs a folder: " + error.message());
  }
  if (files.empty()) {
    return BadFile(folder,
                   "no key files here; make one with `siglane keygen`, or "
                   "leave out --keys to only verify");
  }
  return files;
}

// An error for a first load, and a warning for a later one.
absl::Status CheckNamedKeysExist(const std::map<std::string, fs::path>& files,
                                 const fs::path& folder, const KeyRoles& roles,
                                 bool reloading) {
  std::map<std::string, const char*> flags;
  for (const auto& [id, binding] : roles.bindings) {
    flags[id] = binding.asns.empty() ? "--allow-raw-signing" : "--bind-key";
  }
  for (const std::string& id : roles.for_agreement) {
    flags[id] = "--agreement-key";
  }
  for (const auto& [id, flag] : flags) {
    if (files.contains(id)) continue;
    const std::string cause = absl::StrCat(
        flag, ": no key in ", folder.string(), " has the id ", Quoted(id));
    if (!reloading) return Invalid(cause);
    LogWarning(cause + "; the server will not start again like this");
  }
  return absl::OkStatus();
}

absl::StatusOr<SharedKey> LoadKey(const std::string& id, const fs::path& file,
                                  const fs::path& passphrase_file,
                                  const Backend& backend,
                                  const KeyRoles& roles) {
  ASSIGN_OR_RETURN(PrivateKey key,
                   LoadAnyPrivateKey(file, passphrase_file, backend));
  StoredKey stored(id, std::move(key), roles.for_agreement.contains(id));
  if (const auto bound = roles.bindings.find(id);
      bound != roles.bindings.end()) {
    if (stored.for_agreement()) {
      return BadFile(file,
                     "a key for agreement signs nothing, so --bind-key and "
                     "--allow-raw-signing cannot name it");
    }
    stored.binding = bound->second;
  }
  return std::make_shared<const StoredKey>(std::move(stored));
}

// Nothing for a file so new that a further write might leave its times as they
// are. Opening it makes a network file system ask its server.
std::optional<FileStamp> SettledStampOf(const fs::path& file) {
  const auto settled =
      std::chrono::system_clock::now() - std::chrono::seconds(2);
  const OwnedDescriptor opened(
      open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info{};
  if (!opened || fstat(opened.get(), &info) != 0) return std::nullopt;
  const FileStamp stamp = FileStamp::Of(info);
  if (std::chrono::nanoseconds(stamp.changed_ns) > settled.time_since_epoch()) {
    return std::nullopt;
  }
  return stamp;
}

// One key may have several ids. `before` holds the ids that it has had so far.
absl::Status CheckAliases(const KeyStore::Keys& keys,
                          const KeyStore::Keys& before) {
  const auto refuse = [](const StoredKey& key, const StoredKey& other,
                         const char* cause) {
    return Invalid("the key ", Quoted(key.id), " is the same key as ",
                   Quoted(other.id), ", which is ", cause);
  };
  // For each key, its least restricted id.
  std::map<std::string_view, const StoredKey*> known;
  for (const auto& [id, key] : before) {
    const StoredKey*& loosest = known[key->spki];
    if (loosest == nullptr || key->binding.asns.empty()) loosest = key.get();
  }
  for (const auto& [id, key] : keys) {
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
    const auto old = before.find(other.id);
    if (old != before.end() && old->second.get() == &other) {
      return refuse(*key, other, "bound to AS numbers; it would be unbound");
    }
  }
  return absl::OkStatus();
}

}  // namespace

StoredKey::StoredKey(std::string name, PrivateKey key, bool for_agreement)
    : id(std::move(name)),
      spki(AsChars(key.public_key().Spki())),
      ski(key.public_key().ComputeSki()),
      key_(std::move(key)),
      signs_(key_.curve().signs() && !for_agreement) {}

const PrivateKey& StoredKey::KeyIf(bool has_purpose) const {
  if (!has_purpose) std::abort();
  return key_;
}

std::string StoredKey::Describe() const {
  return absl::StrCat(
      "key ", Quoted(id), ", SKI ", UpperHex(AsChars(ski)),
      curve() == kDefaultCurve ? "" : std::string(", ") + curve().name,
      for_agreement() ? ", for agreement" : "",
      binding.asns.empty() ? "" : ", " + binding.Describe());
}

absl::StatusOr<KeyStore> KeyStore::Load(const fs::path& folder,
                                        const fs::path& passphrase_file,
                                        const Backend& backend,
                                        const KeyRoles& roles,
                                        const KeyStore& before,
                                        const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const auto files, FindKeyFiles(folder, passphrase_file));
  RETURN_IF_ERROR(
      CheckNamedKeysExist(files, folder, roles, !before.keys_.empty()));

  KeyStore store;
  store.passphrase_stamp_ = FileStamp::Of(passphrase_file);
  for (const auto& [id, file] : files) {
    if (stop.stop_requested()) return absl::CancelledError("stopping");
    const std::optional<FileStamp> stamp = SettledStampOf(file);
    if (stamp) store.stamps_.emplace(id, *stamp);
    const auto known = before.stamps_.find(id);
    const bool unchanged = known != before.stamps_.end() &&
                           known->second == stamp &&
                           before.passphrase_stamp_ == store.passphrase_stamp_;
    ASSIGN_OR_RETURN(const SharedKey key,
                     unchanged
                         ? before.Find(id)
                         : LoadKey(id, file, passphrase_file, backend, roles));
    WarnIfOthersCanRead(file);
    const auto old = before.keys_.find(id);
    const bool same =
        old != before.keys_.end() && old->second->spki == key->spki;
    store.keys_.emplace(id, same ? old->second : key);
  }
  WarnIfOthersCanRead(passphrase_file);
  RETURN_IF_ERROR(CheckAliases(store.keys_, before.keys_));
  return store;
}

std::set<std::string> KeyStore::IdsIn(const fs::path& folder) {
  std::set<std::string> ids;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!IsPassedOver(entry->path())) ids.insert(entry->path().stem());
  }
  if (error) ids.clear();
  return ids;
}

KeyStore KeyStore::LimitedTo(const std::set<std::string>& ids) const {
  KeyStore store = *this;
  const auto absent = [&](const auto& entry) {
    return !ids.contains(entry.first);
  };
  std::erase_if(store.keys_, absent);
  std::erase_if(store.stamps_, absent);
  return store;
}

absl::StatusOr<SharedKey> KeyStore::Find(std::string_view id) const {
  const auto found = keys_.find(id);
  if (found != keys_.end()) return found->second;
  return absl::NotFoundError(absl::StrCat(
      "no key has the id ", Quoted(id),
      keys_.empty() ? ": this server was started without --keys" : ""));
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
