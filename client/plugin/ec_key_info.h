// The parts of an elliptic curve key's SubjectPublicKeyInfo (RFC 5480).

#pragma once

#include <optional>
#include <string_view>

#include "crypto/bytes.h"
#include "crypto/der.h"

namespace siglane::plugin {

// It points into the DER, and says nothing of whether curve and point are
// sound.
struct EcKeyInfo {
  // Nothing for another kind of key, or if the point is compressed.
  static std::optional<EcKeyInfo> Parse(std::string_view spki) {
    constexpr std::string_view kEcPublicKey =
        "\x06\x07\x2a\x86\x48\xce\x3d\x02\x01";
    constexpr std::string_view kWholeBytesUncompressed("\0\4", 2);
    ByteView rest = AsBytes(spki);
    std::optional<ByteView> fields = der::Take(der::kSequence, rest);
    if (!fields || !rest.empty()) return std::nullopt;
    const std::optional<ByteView> algorithm =
        der::Take(der::kSequence, *fields);
    const std::optional<ByteView> bits = der::Take(der::kBits, *fields);
    if (!algorithm || !bits || !fields->empty() ||
        !AsChars(*algorithm).starts_with(kEcPublicKey) ||
        !AsChars(*bits).starts_with(kWholeBytesUncompressed)) {
      return std::nullopt;
    }
    return EcKeyInfo{AsChars(*algorithm).substr(kEcPublicKey.size()),
                     AsChars(*bits).substr(1)};
  }

  std::string_view parameters;  // DER: the curve's OID, or its numbers.
  std::string_view point;       // 04, x, y.
};

}  // namespace siglane::plugin
