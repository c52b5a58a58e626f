#include "server/toml_file.h"

#include <cerrno>
#include <fstream>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "crypto/unicode.h"

namespace siglane::server {

absl::StatusOr<toml::table> ReadTomlFile(const std::filesystem::path& file) {
  const auto refuse = [&](const std::string& cause) {
    return absl::InvalidArgumentError(absl::StrCat(file.string(), ": ", cause));
  };
  std::ifstream in(file, std::ios::binary);
  std::string bytes;
  for (char block[4096]; in && bytes.size() <= kMaxTomlBytes;) {
    bytes.append(block, in.read(block, sizeof(block)).gcount());
  }
  if (bytes.size() > kMaxTomlBytes) {
    return refuse(absl::StrCat("over ", kMaxTomlBytes >> 20, " MiB"));
  }
  if (!in.eof()) return refuse(std::generic_category().message(errno));

  try {
    return toml::parse(ToUtf8(bytes), file.string());
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(
        absl::StrCat(file.string(), ", line ", error.source().begin.line,
                     ": not TOML: ", error.what()));
  }
}

std::string PlaceOf(const toml::source_region& region) {
  return absl::StrCat(region.path ? *region.path : "", ", line ",
                      region.begin.line);
}

std::optional<std::vector<std::string>> StringsOf(const toml::node& node) {
  if (node.is_string()) return std::vector{node.as_string()->get()};
  if (!node.is_array()) return std::nullopt;
  std::vector<std::string> strings;
  for (const toml::node& item : *node.as_array()) {
    if (!item.is_string()) return std::nullopt;
    strings.push_back(item.as_string()->get());
  }
  return strings;
}

}  // namespace siglane::server
