// Other people's text, made safe for a terminal or a log.

#pragma once

#include <boost/locale/utf.hpp>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"

namespace siglane {

// Whether a terminal or a viewer acts on the character instead of showing it:
// the C0 and C1 controls, Unicode's Bidi_Control, and the two separators that
// end a line.
constexpr bool IsControlCharacter(char32_t c) {
  return c < 0x20 || (c >= 0x7F && c <= 0x9F) || c == 0x061C || c == 0x200E ||
         c == 0x200F || (c >= 0x2028 && c <= 0x202E) ||
         (c >= 0x2066 && c <= 0x2069);
}

// Writes such characters, and bytes that are not UTF-8, as C escapes. All other
// text stays as it is, so escaping twice changes nothing.
inline std::string EscapeControls(std::string_view text) {
  namespace utf = boost::locale::utf;
  std::string escaped;
  for (const char *at = text.data(), *end = at + text.size(); at != end;) {
    const char* const start = at;
    const utf::code_point c = utf::utf_traits<char>::decode(at, end);
    const bool broken = c == utf::illegal || c == utf::incomplete;
    if (broken) at = start + 1;
    const std::string character(start, at);
    escaped += broken || IsControlCharacter(c) ? absl::CHexEscape(character)
                                               : character;
  }
  return escaped;
}

// For a message: in quotes, all in ASCII, and cut short after `limit` bytes.
inline std::string Quoted(std::string_view text, size_t limit = 256) {
  return '"' + absl::CHexEscape(std::string(text.substr(0, limit))) +
         (text.size() > limit ? "\"..." : "\"");
}

// As an SKI is shown.
inline std::string UpperHex(std::string_view bytes) {
  return absl::AsciiStrToUpper(absl::BytesToHexString(std::string(bytes)));
}

}  // namespace siglane
