#include "client/srx/key_list.h"

#include <dlfcn.h>

#include <cerrno>
#include <charconv>
#include <climits>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/text.h"
#include "client/srx/abi.h"
#include "client/srx/log.h"
#include "crypto/key_file.h"
#include "crypto/key_file/text.h"

namespace siglane::srx {
namespace {

constexpr uint8_t kListSource = 0;
// Over a million lines.
constexpr uintmax_t kMaxListSize = uintmax_t{64} << 20;

// `line` is ASN-SKI:HEX, with no spaces left in it.
std::optional<KeyName> ParseName(std::string_view line) {
  constexpr std::string_view kSeparator = "-SKI:";
  uint32_t asn = 0;
  const auto [end, error] = std::from_chars(line.begin(), line.end(), asn);
  line.remove_prefix(end - line.begin());
  if (error != std::errc() || !line.starts_with(kSeparator))
    return std::nullopt;
  const auto ski = key_file::DecodeHex(line.substr(kSeparator.size()));
  if (!ski || ski->size() != sizeof(Ski)) return std::nullopt;
  return KeyName(asn, SkiAt(AsBytes(key_file::View(*ski)).data()));
}

// Under the key_vault of the daemon's SRxCryptoAPI, unless it lies only in the
// list's own folder.
std::filesystem::path CertificateOf(Ski ski,
                                    const std::filesystem::path& folder) {
  const std::string hex = UpperHex(AsChars(ski));
  std::filesystem::path beside =
      folder / hex.substr(0, 2) / hex.substr(2, 4) / (hex.substr(6) + ".cert");
  using FindInVault = char* (*)(char* name, size_t room, uint8_t* ski);
  const auto find =
      reinterpret_cast<FindInVault>(dlsym(RTLD_DEFAULT, "sca_FindDirInSKI"));
  if (find == nullptr) return beside;
  char stem[PATH_MAX];
  std::filesystem::path in_vault =
      std::string(find(stem, sizeof(stem), ski.data())) + ".cert";
  std::error_code ignored;
  return !exists(in_vault, ignored) && exists(beside, ignored) ? beside
                                                               : in_vault;
}

absl::Status LoadLine(std::string_view line,
                      const std::filesystem::path& folder, RouterKeys& keys) {
  const std::optional<KeyName> name = ParseName(line);
  if (!name) return Invalid("expected ASN-SKI: and 40 hex digits");
  const std::filesystem::path file = CertificateOf(name->second, folder);
  const auto content = key_file::ReadSecretFile(file);
  const absl::StatusOr<PublicKey> key =
      content.ok() ? ParsePublicKey(AsBytes(key_file::View(*content)))
                   : content.status();
  if (!key.ok()) return key_file::InFile(file, key.status());
  if (keys.Add(*name, *key, kListSource)) return absl::OkStatus();
  return absl::ResourceExhaustedError("too many keys for this AS and SKI");
}

uint32_t LoadList(const std::filesystem::path& file, RouterKeys& keys) {
  const std::string shown = file.string();
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(file, error);
  if (!error && size > kMaxListSize)
    error = make_error_code(std::errc::file_too_large);
  std::string content(error ? 0 : size, 0);
  if (!error && !std::ifstream(file).read(content.data(), size)) {
    error.assign(errno, std::generic_category());
  }
  if (error) {
    Log(kLogError, absl::StrCat(shown, ": ", error.message()));
    return kListNotFound;
  }
  content = ToUtf8(content);

  uint32_t status = kOk;
  size_t number = 0;
  size_t loaded = 0;
  for (const absl::string_view text : absl::StrSplit(content, '\n')) {
    ++number;
    std::string line(text.substr(0, text.find('#')));
    std::erase_if(line, absl::ascii_isspace);
    if (line.empty()) continue;
    const absl::Status outcome = LoadLine(line, file.parent_path(), keys);
    if (outcome.ok()) {
      ++loaded;
    } else {
      Log(kLogWarning,
          absl::StrCat(shown, ", line ", number, ": ", outcome.message()));
      status = kKeyNotFound;
    }
  }
  Log(kLogInfo, absl::StrCat(shown, ": ", loaded, " public keys"));
  if (loaded == 0 && status != kOk) {
    Log(kLogError, shown + ": none of its keys could be loaded");
    status |= kNoKeyLoaded;
  }
  return status;
}

}  // namespace

uint32_t LoadKeyLists(std::string_view init_string, RouterKeys& keys) {
  std::vector<std::string> parts =
      absl::StrSplit(std::string(init_string), ';', absl::SkipWhitespace());
  for (std::string& part : parts) {
    absl::StripAsciiWhitespace(&part);
    if (!part.starts_with("PUB:") && !part.starts_with("PRIV:")) {
      Log(kLogError, "init: expected PUB:FILE or PRIV:FILE, not " + part);
      return kSyntax;
    }
  }
  uint32_t status = kOk;
  for (const std::string& part : parts) {
    if (part.starts_with("PUB:")) status |= LoadList(part.substr(4), keys);
  }
  return status;
}

}  // namespace siglane::srx
