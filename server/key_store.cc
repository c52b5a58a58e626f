#include "server/key_store.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "crypto/key_file.h"
#include "server/log.h"

namespace siglane::server {
namespace {

namespace fs = std::filesystem;

absl::Status BadFile(const fs::path& file, const std::string& cause) {
  return absl::InvalidArgumentError(absl::StrCat(file.string(), ": ", cause));
}

bool IsPassedOver(const fs::path& file) {
  const std::string extension =
      absl::AsciiStrToLower(file.extension().string());
  return file.filename().string().starts_with('.') || extension == ".pub" ||
         extension == ".crt" || extension == ".csr";
}

// Clients cannot send or receive a Protobuf string that is not UTF-8.
bool IsUtf8(std::string_view text) {
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  while (!text.empty()) {
    const auto lead = static_cast<uint8_t>(text[0]);
    const size_t size = std::countl_one(lead);
    if (size == 0) {
      text.remove_prefix(1);
      continue;
    }
    if (size == 1 || size > 4 || size > text.size()) return false;
    uint32_t code = lead & (0x7f >> size);
    for (const char next : text.substr(1, size - 1)) {
      if ((next & 0xc0) != 0x80) return false;
      code = code << 6 | (next & 0x3f);
    }
    if (code < kLeast[size] || code > 0x10ffff || code >> 11 == 0x1b) {
      return false;
    }
    text.remove_prefix(size);
  }
  return true;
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
    if (!IsUtf8(id)) {
      return BadFile(folder, absl::StrCat("the key id ", Quoted(id),
                                          " is not UTF-8; rename its file"));
    }
    if (const auto [other, added] = files.emplace(id, file); !added) {
      return absl::InvalidArgumentError(
          absl::StrCat(std::min(file, other->second).string(), " and ",
                       std::max(file, other->second).string(),
                       " both give the key id ", Quoted(id)));
    }
    if (files.size() > KeyStore::kMaxKeys) {
      return BadFile(folder, absl::StrCat("a server holds at most ",
                                          KeyStore::kMaxKeys, " keys"));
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

}  // namespace

absl::StatusOr<KeyStore> KeyStore::Load(const fs::path& folder,
                                        const fs::path& passphrase_file,
                                        const Backend& backend,
                                        const KeyBindings& bindings) {
  const auto files = FindKeyFiles(folder, passphrase_file);
  if (!files.ok()) return files.status();
  for (const auto& [id, binding] : bindings) {
    if (files->contains(id)) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        binding.asns.empty() ? "--allow-raw-signing" : "--bind-key",
        ": no key in ", folder.string(), " has the id ", Quoted(id)));
  }
  KeyStore store;
  for (const auto& [id, file] : *files) {
    absl::StatusOr<PrivateKey> key =
        LoadPrivateKey(file, passphrase_file, backend);
    if (!key.ok()) return key.status();
    const Ski ski = key->public_key().ComputeSki();
    const auto bound = bindings.find(id);
    store.keys_.emplace(
        id, std::make_shared<const StoredKey>(StoredKey{
                *std::move(key), ski,
                bound == bindings.end() ? KeyBinding{} : bound->second}));
  }
  return store;
}

absl::StatusOr<std::shared_ptr<const StoredKey>> KeyStore::Find(
    std::string_view id) const {
  const auto found = keys_.find(id);
  if (found != keys_.end()) return found->second;
  return absl::NotFoundError(absl::StrCat(
      "no key has the id ", Quoted(id),
      keys_.empty() ? ": this server was started without --keys" : ""));
}

}  // namespace siglane::server
