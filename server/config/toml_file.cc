#include "server/config/toml_file.h"

#include <algorithm>
#include <fstream>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/text.h"

namespace siglane::server {
namespace {

// Where the string that opens at `start` has its last quote, or else npos.
size_t EndOfTomlString(std::string_view text, size_t start) {
  const char quote = text[start];
  const bool long_form = text.substr(start, 3) == std::string(3, quote);
  for (size_t at = start + (long_form ? 3 : 1); at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (text[at] == quote) {
      if (!long_form) return at;
      // Its text may end in quotes too.
      const size_t end =
          std::min(text.find_first_not_of(quote, at), text.size());
      if (end - at >= 3) return end - 1;
      at = end - 1;
    }
  }
  return std::string_view::npos;
}

// The parser recurses for each part of a dotted key, without a bound. Dots are
// counted over the whole file, since it also takes quadratic time for many such
// keys. Gives the place where there are too many, or else npos.
size_t FindExcessNesting(std::string_view text) {
  size_t dots = 0;
  size_t brackets = 0;
  size_t at = 0;
  while ((at = text.find_first_of("\"'#.[]{}", at)) != std::string_view::npos) {
    const char mark = text[at];
    if (mark == '.') ++dots;
    if (mark == '[' || mark == '{') ++brackets;
    if ((mark == ']' || mark == '}') && brackets > 0) --brackets;
    if (dots + brackets > kMaxTomlNesting) break;
    if (mark == '#') at = text.find_first_of("\r\n", at);
    if (mark == '"' || mark == '\'') at = EndOfTomlString(text, at);
    if (at != std::string_view::npos) ++at;
  }
  return at;
}

}  // namespace

absl::StatusOr<toml::table> ReadTomlFile(const std::filesystem::path& file) {
  std::ifstream in(file, std::ios::binary);
  std::string bytes;
  for (char block[4096]; in && bytes.size() <= kMaxTomlBytes;) {
    bytes.append(block, in.read(block, sizeof(block)).gcount());
  }
  if (bytes.size() > kMaxTomlBytes) {
    return Invalid(file.string(), ": over ", kMaxTomlBytes >> 20, " MiB");
  }
  if (!in.eof()) return Invalid(file.string(), ": ", SystemMessage());

  const std::string text = ToUtf8(bytes);
  if (const size_t at = FindExcessNesting(text); at != std::string::npos) {
    return Invalid(
        file.string(), ", line ",
        1 + std::ranges::count(text.substr(0, at), '\n'), ": over ",
        kMaxTomlNesting,
        " dots and open brackets outside quotes; text goes in quotes");
  }
  try {
    return toml::parse(text, file.string());
  } catch (const toml::parse_error& error) {
    return Invalid(file.string(), ", line ", error.source().begin.line,
                   ": not TOML: ", error.what());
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
