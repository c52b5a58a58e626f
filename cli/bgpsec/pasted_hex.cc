#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/errors.h"
#include "base/input_file.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cli/bgpsec/commands.h"

namespace siglane::cli {
namespace {

// The largest BGP message, at 16 bytes of text for each octet.
constexpr size_t kMaxTextSize = size_t{1} << 20;

// The size of what stands between hex digits at the front of `text`, or 0.
size_t SeparatorSize(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  if (text.starts_with(kNoBreakSpace) || text.starts_with("\\x")) return 2;
  const char c = text[0];
  return absl::ascii_isspace(c) || c == ':' || c == ',' || c == '-' ? 1 : 0;
}

// The first word of a line, if it could be an offset and more words follow.
std::optional<uint32_t> LeadingNumber(absl::string_view line) {
  line = absl::StripAsciiWhitespace(line);
  const size_t end = line.find_first_of(" \t");
  if (end == line.npos) return std::nullopt;
  const std::string digits(
      absl::StripSuffix(absl::StripPrefix(line.substr(0, end), "0x"), ":"));
  uint32_t number = 0;
  const bool fits = digits.size() >= 3 && digits.size() <= 16 &&
                    absl::SimpleHexAtoi(digits, &number);
  return fits ? std::optional(number) : std::nullopt;
}

// Offsets are hex too, so they would pass for octets of the route. Neither an
// UPDATE nor an attribute begins with two zeros, as a whole dump does.
bool HasOffsets(std::string_view text) {
  std::vector<std::optional<uint32_t>> numbers;
  for (const absl::string_view line :
       absl::StrSplit(absl::string_view(text.data(), text.size()),
                      absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
    numbers.push_back(LeadingNumber(line));
    if (numbers.size() == 2) break;
  }
  numbers.resize(2);
  if (!numbers[0] || *numbers[0] % 16 != 0) return false;
  return numbers[0] == 0U || numbers[1] == *numbers[0] + 16 ||
         numbers[1] == *numbers[0] + 32;
}

// Skips white space, colons, commas, hyphens, 0x and \x. An error gives the
// line and column, or says that the text is a dump with offsets.
absl::StatusOr<std::string> ParsePastedHex(std::string_view text) {
  if (HasOffsets(text)) {
    return Invalid(
        "the first column is the offsets of a hex dump; give the octets alone, "
        "as `xxd -p` or Wireshark's \"Copy as a Hex Stream\" writes them");
  }
  std::string digits;
  for (std::string_view rest = text; !rest.empty();) {
    if (const size_t size = SeparatorSize(rest); size > 0) {
      rest.remove_prefix(size);
      continue;
    }
    const bool marked = rest.starts_with("0x") || rest.starts_with("0X");
    if (marked) rest.remove_prefix(2);
    const size_t count =
        std::ranges::find_if_not(rest, absl::ascii_isxdigit) - rest.begin();
    if (count == 0) {
      const std::string_view before = text.substr(0, text.size() - rest.size());
      return Invalid("expected a hex digit at line ",
                     std::ranges::count(before, '\n') + 1, ", column ",
                     before.size() - (before.rfind('\n') + 1) + 1);
    }
    // As in a C array.
    if (marked && count == 1) digits += '0';
    digits += rest.substr(0, count);
    rest.remove_prefix(count);
  }
  if (digits.empty()) return Invalid("there is no hex");
  if (digits.size() % 2 != 0) {
    return Invalid("the number of hex digits is odd: ", digits.size());
  }
  return absl::HexStringToBytes(digits);
}

absl::StatusOr<std::string> ReadHexFile(const std::string& name) {
  if (name == "-" && isatty(STDIN_FILENO) == 1) {
    PrintError("paste the hex, then press Enter and Ctrl-D");
  }
  ASSIGN_OR_RETURN(const std::string text, ReadStart(name, kMaxTextSize + 1));
  if (text.size() > kMaxTextSize) {
    return Invalid("over 1 MiB; `siglane bgpsec validate` reads dumps");
  }
  return ParsePastedHex(ToUtf8(text));
}

}  // namespace

absl::StatusOr<std::string> ReadOctets(const BgpsecFlags& flags) {
  const std::string words = absl::StrJoin(flags.hex, " ");
  if (flags.hex.empty() || words == "-") {
    absl::StatusOr<std::string> octets = ReadHexFile(flags.file);
    if (octets.ok()) return octets;
    return InFile(flags.file, octets.status());
  }
  absl::StatusOr<std::string> octets = ParsePastedHex(words);
  if (std::error_code ignored;
      !octets.ok() && std::filesystem::exists(words, ignored)) {
    return Invalid(words, " is not hex; name a file with --file");
  }
  return octets;
}

}  // namespace siglane::cli
