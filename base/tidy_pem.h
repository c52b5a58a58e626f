// PEM as editors, shells and environment variables leave it, laid out again for
// OpenSSL and gRPC. TLS takes keys of every algorithm, so it cannot use the
// loader of key files.

#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

#include "base/wiped_string.h"

namespace siglane {
namespace tidy_pem {

// Keeps visible ASCII, spaces and line ends, and reads \n, \r and \t as those.
// That also undoes a byte-order mark, UTF-16 and UTF-32.
inline WipedString Unescaped(std::string_view content) {
  WipedString text;
  text.reserve(content.size());
  bool escaped = false;
  for (const char c : content) {
    if (c == '\0') continue;
    const bool after_backslash = std::exchange(escaped, c == '\\');
    if (c == '\n' || c == '\r' || (after_backslash && (c == 'n' || c == 'r'))) {
      if (!text.ends_with('\n')) text += '\n';
    } else if (c >= ' ' && c <= '~' && !escaped &&
               !(after_backslash && c == 't')) {
      text += c;
    }
  }
  return text;
}

// Whether a block that follows `before` stands as a block, perhaps as the value
// of a variable. One behind `#` or the like has been taken out of use.
inline bool MayPrecedeABlock(std::string_view before) {
  const size_t last = before.find_last_not_of(' ');
  return last == before.npos ||
         std::string_view("\n-=\"'").find(before[last]) != before.npos;
}

inline void AppendBody(std::string_view body, WipedString& pem) {
  // The headers of an encrypted key end at an empty line, which is gone.
  if (const size_t colon = body.rfind(':'); colon != body.npos) {
    const size_t end = std::min(body.find('\n', colon), body.size());
    pem.append(body.substr(0, end)).append("\n");
    body.remove_prefix(end);
  }
  size_t count = 0;
  for (const char c : body) {
    if (c == ' ' || c == '\n') continue;
    if (count++ % 64 == 0) pem += '\n';
    pem += c;
  }
  pem += '\n';
}

}  // namespace tidy_pem

// The PEM blocks in `content`, without what surrounds them. A block that is cut
// short stays so.
inline WipedString TidyPem(std::string_view content) {
  constexpr std::string_view kDashes = "-----";
  constexpr std::string_view kBegin = "-----BEGIN ";
  constexpr std::string_view kEnd = "-----END ";
  const WipedString unescaped = tidy_pem::Unescaped(content);
  const std::string_view text = unescaped;
  // Takes the BEGIN or END line off the front of `block`.
  const auto take_line = [&](std::string_view& block) {
    const size_t dashes = block.find(kDashes, kDashes.size());
    const std::string_view line =
        block.substr(0, dashes == text.npos ? dashes : dashes + kDashes.size());
    block.remove_prefix(line.size());
    return line;
  };

  WipedString pem;
  for (size_t next = text.find(kBegin); next != text.npos;) {
    const size_t at = std::exchange(next, text.find(kBegin, next + 1));
    if (!tidy_pem::MayPrecedeABlock(text.substr(0, at))) continue;
    std::string_view block = text.substr(at, next - at);
    pem.append(take_line(block));
    const std::string_view body = block.substr(0, block.find(kEnd));
    tidy_pem::AppendBody(body, pem);
    block.remove_prefix(body.size());
    pem.append(take_line(block)).append("\n");
  }
  return pem;
}

// What `content` is instead, if it has no block and that can be told. Else
// null.
inline const char* WhyNotPem(std::string_view content) {
  if (content.starts_with("LS0tLS1CRUdJTi")) {
    return "PEM that is wrapped in base64; decode it with `base64 -d`";
  }
  // DER begins with a SEQUENCE, and has a zero or an OBJECT IDENTIFIER.
  if (content.starts_with('\x30') &&
      content.find_first_of(std::string_view("\0\x06", 2)) != content.npos) {
    return "not PEM text; DER and PKCS#12 need converting";
  }
  return nullptr;
}

}  // namespace siglane
