#include "server/keys/key_folder.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace siglane::server {
namespace {

namespace fs = std::filesystem;

// Kubernetes allows no colon in the name of a Secret's file.
constexpr char kRetirementFormat[] = "%E4Y%m%dT%H%M%SZ";

std::string FormatRetirement(absl::Time time) {
  return absl::FormatTime(kRetirementFormat, time, absl::UTCTimeZone());
}

std::optional<Ski> SkiInName(const std::string& hex) {
  Ski ski;
  if (hex.size() != 2 * ski.size() ||
      !std::ranges::all_of(hex, absl::ascii_isxdigit)) {
    return std::nullopt;
  }
  std::ranges::copy(absl::HexStringToBytes(hex), ski.begin());
  return ski;
}

struct NamedFile {
  enum class Kind { kPrivateHalf, kPublicHalf, kCertificate };

  fs::path path;
  Kind kind = Kind::kPrivateHalf;
  std::string id;
  std::optional<VersionName> version;
};

// Nothing for a file that is passed over.
std::optional<NamedFile> Interpret(const fs::path& path) {
  const std::string name = path.filename();
  const std::string extension = absl::AsciiStrToLower(path.extension().c_str());
  if (name.starts_with('.') || extension == ".csr") return std::nullopt;
  NamedFile file{.path = path, .id = path.stem()};
  if (extension == ".pub") file.kind = NamedFile::Kind::kPublicHalf;
  if (extension == ".crt") file.kind = NamedFile::Kind::kCertificate;
  file.version = VersionName::Parse(
      file.kind == NamedFile::Kind::kPrivateHalf ? name : file.id);
  if (file.version) file.id = file.version->id;
  if (extension == ".pub" && !file.version) return std::nullopt;
  return file;
}

// In order of name, and so ID.crt before the id's other certificates.
absl::StatusOr<std::vector<NamedFile>> NamedFilesIn(const fs::path& folder) {
  std::vector<NamedFile> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (auto file = Interpret(entry->path())) files.push_back(*std::move(file));
  }
  if (error) {
    return Invalid(folder.string(),
                   ": --keys needs a folder: ", error.message());
  }
  std::ranges::sort(files, {}, [](const NamedFile& file) -> const std::string& {
    return file.path.native();
  });
  return files;
}

bool IsListedBefore(const VersionName& a, const VersionName& b) {
  return std::tie(a.state, b.retired_at, a.ski) <
         std::tie(b.state, a.retired_at, b.ski);
}

KeyFolder GroupById(const std::vector<NamedFile>& files) {
  KeyFolder folder;
  std::map<std::pair<std::string, Ski>, VersionFiles> versions;
  for (const NamedFile& file : files) {
    if (file.kind == NamedFile::Kind::kCertificate) {
      folder[file.id].certificates.push_back(file.path);
    } else if (!file.version) {
      folder[file.id].current = file.path;
    } else {
      const auto [at, added] =
          versions.try_emplace({file.id, file.version->ski});
      VersionFiles& version = at->second;
      if (added || IsListedBefore(*file.version, version.name)) {
        version.name = *file.version;
      }
      (file.kind == NamedFile::Kind::kPrivateHalf ? version.private_halves
                                                  : version.public_halves)
          .push_back(file.path);
    }
  }
  for (auto& [key, version] : versions) {
    folder[key.first].others.push_back(std::move(version));
  }
  for (auto& [id, of_id] : folder) {
    std::ranges::sort(of_id.others, IsListedBefore, &VersionFiles::name);
  }
  std::erase_if(folder, [](const auto& entry) {
    return entry.second.current.empty() && entry.second.others.empty();
  });
  return folder;
}

}  // namespace

const char* NameOf(KeyState state) {
  constexpr const char* kNames[] = {"current", "next", "retired"};
  return kNames[static_cast<int>(state) - 1];
}

std::optional<VersionName> VersionName::Parse(std::string_view name) {
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return std::nullopt;
  VersionName version{.id = std::string(name.substr(0, dot))};
  const std::vector<std::string> parts =
      absl::StrSplit(std::string(name.substr(dot + 1)), '-');
  if (parts.size() == 3 && parts[0] == NameOf(KeyState::kRetired)) {
    version.state = KeyState::kRetired;
    // The parser would take "infinite-future" and the like too.
    if (!absl::ParseTime(kRetirementFormat, parts[1], &version.retired_at,
                         nullptr) ||
        FormatRetirement(version.retired_at) != parts[1]) {
      return std::nullopt;
    }
  } else if (parts.size() != 2 || parts[0] != NameOf(KeyState::kNext)) {
    return std::nullopt;
  }
  const std::optional<Ski> ski = SkiInName(parts.back());
  if (!ski) return std::nullopt;
  version.ski = *ski;
  return version;
}

std::string VersionName::ToString() const {
  return absl::StrCat(
      id, ".", NameOf(state), "-",
      state == KeyState::kRetired ? FormatRetirement(retired_at) + "-" : "",
      UpperHex(AsChars(ski)));
}

absl::Status VersionName::CheckKey(const PublicKey& key,
                                   const fs::path& file) const {
  if (key.ComputeSki() == ski) return absl::OkStatus();
  return Invalid(file.string(), ": holds a key with the SKI ",
                 UpperHex(AsChars(key.ComputeSki())),
                 ", not the one in its name");
}

const VersionFiles* KeyFiles::Find(const Ski& ski) const {
  const auto found = std::ranges::find_if(
      others, [&](const VersionFiles& other) { return other.name.ski == ski; });
  return found == others.end() ? nullptr : &*found;
}

absl::StatusOr<KeyFolder> ListKeyFolder(const fs::path& folder,
                                        const fs::path& passphrase_file) {
  ASSIGN_OR_RETURN(std::vector<NamedFile> named, NamedFilesIn(folder));
  std::vector<NamedFile> files;
  std::map<std::string, fs::path> current;
  for (NamedFile& file : named) {
    const bool is_current =
        file.kind == NamedFile::Kind::kPrivateHalf && !file.version;
    std::error_code error;
    const fs::file_status status = fs::status(file.path, error);
    if (error && is_current) {
      return Invalid(file.path.string(), ": ", error.message());
    }
    // Any other file's error is for its reader, as a rotation may have moved
    // it.
    if (!error && (!fs::is_regular_file(status) ||
                   fs::equivalent(file.path, passphrase_file, error))) {
      continue;
    }
    if (is_current) {
      // Clients cannot send or receive a Protobuf string that is not UTF-8.
      if (!IsUtf8(file.id)) {
        return Invalid(folder.string(), ": the key id ", Quoted(file.id),
                       " is not UTF-8; rename its file");
      }
      if (const auto [other, added] = current.emplace(file.id, file.path);
          !added) {
        return Invalid(other->second.string(), " and ", file.path.string(),
                       " both give the key id ", Quoted(file.id));
      }
    }
    files.push_back(std::move(file));
  }
  return GroupById(files);
}

KeyFolder ListKeyNames(const fs::path& folder) {
  return GroupById(NamedFilesIn(folder).value_or(std::vector<NamedFile>()));
}

size_t CountVersions(const KeyFolder& folder) {
  size_t count = 0;
  for (const auto& [id, files] : folder) {
    if (!files.current.empty()) count += 1 + files.others.size();
  }
  return count;
}

}  // namespace siglane::server
