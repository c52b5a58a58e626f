// siglane bgpsec explain: one route's validation, hop by hop.

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/input_file.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "bgpsec/bgp/update.h"
#include "cli/bgpsec/commands.h"
#include "cli/bgpsec/verdict.h"
#include "cli/items/json_lines.h"

namespace siglane::cli {
namespace {

using bgpsec::HopExplanation;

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

// The result points into `octets` and `flags`, and has a route.
absl::StatusOr<bgpsec::Update> FindRoutes(const BgpsecFlags& flags,
                                          std::string_view octets) {
  if (octets.starts_with("\xff\xff")) {
    if (flags.prefix) {
      return Invalid(
          "an UPDATE has its own prefix; --prefix goes with an attribute");
    }
    auto update = bgpsec::ParseUpdate(AsBytes(octets), flags.add_path);
    if (!flags.add_path && bgpsec::GuessPathIds(AsBytes(octets), update) ==
                               bgpsec::PathIds::kEvident) {
      return Invalid(bgpsec::kNeedsAddPath);
    }
    if (!update.ok() || !update->routes.empty()) return update;
    return Invalid("the UPDATE announces no IPv4 or IPv6 route");
  }
  if (!flags.prefix) {
    return Invalid(
        "give an UPDATE from its marker of 16 octets of ff, or an attribute "
        "with --prefix");
  }
  ASSIGN_OR_RETURN(const auto value, bgpsec::AttributeValue(AsBytes(octets)));
  const bgpsec::Prefix& prefix = *flags.prefix;
  return bgpsec::Update{
      .routes = {{prefix.afi(), prefix.safi(), prefix.nlri(), value}},
      .fault = value.empty() ? "the BGPsec_PATH is empty" : ""};
}

// Unless the user names the peer, it is the newest hop's AS.
bgpsec::ValidationOptions SessionOf(bgpsec::ValidationOptions session,
                                    const bgpsec::Route& route) {
  SettleInternal(session);
  if (session.internal || session.peer_as) return session;
  bgpsec::Path path;
  if (bgpsec::Path::Parse(route.bgpsec_path, path) ==
      bgpsec::PathFault::kNone) {
    // AS 0 is no one's peer, so any other shows the mismatch.
    session.peer_as = std::max(path.newest().asn, uint32_t{1});
  } else {
    session.internal = true;
  }
  return session;
}

std::string FlagsText(const bgpsec::PathSegment& segment) {
  return absl::StrFormat("%02X%s", segment.flags,
                         segment.in_confederation() ? " confed" : "");
}

void PrintText(const bgpsec::Update& update,
               const bgpsec::Explanation& explanation) {
  const bgpsec::Route& route = update.routes.front();
  const size_t others = update.routes.size() - 1;
  absl::PrintF("%s%s: %s\n", PrefixText(route),
               others == 0 ? "" : absl::StrCat(" and ", others, " more"),
               VerdictText(route, explanation.result, update.fault));
  if (explanation.hops.empty()) return;

  constexpr char kRow[] = "%3s  %-10s  %-10s  %6s  %-9s  %-40s  %s\n";
  absl::PrintF("\n");
  absl::PrintF(kRow, "Hop", "AS", "To AS", "pCount", "Flags", "SKI", "Verdict");
  for (const HopExplanation& hop : explanation.hops) {
    std::string verdict(Name(hop.verdict));
    std::ranges::replace(verdict, '_', ' ');
    absl::PrintF(kRow, std::to_string(hop.hop), std::to_string(hop.segment.asn),
                 std::to_string(hop.target_as),
                 std::to_string(hop.segment.pcount), FlagsText(hop.segment),
                 hop.ski ? UpperHex(AsChars(*hop.ski)) : "-", verdict);
  }
}

void PrintJson(const bgpsec::Update& update,
               const bgpsec::Explanation& explanation) {
  const auto append_hop = [](std::string* out, const HopExplanation& hop) {
    absl::StrAppendFormat(
        out, R"({"hop":%d,"asn":%d,"target_as":%d,"pcount":%d,"flags":%d%s%s})",
        hop.hop, hop.segment.asn, hop.target_as, hop.segment.pcount,
        hop.segment.flags,
        hop.ski ? JsonMember("ski", UpperHex(AsChars(*hop.ski))) : "",
        JsonMember("verdict", Name(hop.verdict)));
  };
  const bgpsec::Route& route = update.routes.front();
  absl::PrintF("{\"prefix\":%s%s,\"hops\":[%s]}\n",
               JsonString(PrefixText(route)),
               VerdictJson(route, explanation.result, update.fault),
               absl::StrJoin(explanation.hops, ",", append_hop));
}

}  // namespace

absl::StatusOr<ExitCode> ExplainRoute(const BgpsecFlags& flags, Judge& judge) {
  ASSIGN_OR_RETURN(const std::string octets, ReadOctets(flags));
  ASSIGN_OR_RETURN(const bgpsec::Update update, FindRoutes(flags, octets));

  // Several routes in one UPDATE are all unsigned or all malformed.
  const bgpsec::Route& route = update.routes.front();
  ASSIGN_OR_RETURN(bgpsec::Explanation explanation,
                   judge.Explain(SessionOf(flags.session, route), route));
  if (!update.fault.empty()) explanation.result = kFaultyUpdate;

  (flags.json ? PrintJson : PrintText)(update, explanation);
  RETURN_IF_ERROR(FlushOutput());
  return explanation.result.state == bgpsec::PathState::kValid ? kSuccess
                                                               : kNotValid;
}

}  // namespace siglane::cli
