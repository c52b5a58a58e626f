#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/strings/escaping.h"

namespace siglane::bgpsec {

// Someone else's text for a message: in quotes, escaped and cut short.
inline std::string Quoted(std::string_view text, size_t limit = 60) {
  return '"' + absl::CHexEscape(std::string(text.substr(0, limit))) +
         (text.size() > limit ? "...\"" : "\"");
}

}  // namespace siglane::bgpsec
