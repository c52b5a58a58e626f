#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/string_view.h"

namespace siglane::bgpsec {

// Reads 64496 or AS64496.
inline std::optional<uint32_t> ParseAsn(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (absl::StartsWithIgnoreCase(text, "AS")) text.remove_prefix(2);
  uint32_t asn = 0;
  if (!absl::SimpleAtoi(text, &asn)) return std::nullopt;
  return asn;
}

}  // namespace siglane::bgpsec
