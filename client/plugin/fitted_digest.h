// OpenSSL and PKCS#11 let ECDSA take a digest of any length, and the service
// takes only those of its hashes.

#pragma once

#include <siglane/siglane.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace siglane::plugin {

// A digest that the service takes, with the same signatures as another.
struct FittedDigest {
  // ECDSA signs the number in a digest's first `order_bits`. Nothing if that is
  // over 512 bits, which only P-521 allows and no hash gives.
  static std::optional<FittedDigest> Of(std::string_view digest,
                                        size_t order_bits) {
    switch (digest.size()) {
      case 28:
        return FittedDigest{SIGLANE_SHA224, std::string(digest)};
      case 32:
        return FittedDigest{SIGLANE_SHA256, std::string(digest)};
      case 48:
        return FittedDigest{SIGLANE_SHA384, std::string(digest)};
      case 64:
        return FittedDigest{SIGLANE_SHA512, std::string(digest)};
      default:
        break;
    }
    FittedDigest fitted = {SIGLANE_SHA512, std::string(64, '\0')};
    // The bits at which the number ends, in the one digest and in the other.
    const size_t end = std::min(8 * digest.size(), order_bits);
    const size_t fitted_end = std::min(8 * fitted.bytes.size(), order_bits);
    for (size_t bit = 0; bit < end; ++bit) {
      if ((digest[bit / 8] & 0x80 >> bit % 8) == 0) continue;
      if (end - bit > fitted_end) return std::nullopt;
      const size_t place = fitted_end - (end - bit);
      fitted.bytes[place / 8] |= static_cast<char>(0x80 >> place % 8);
    }
    return fitted;
  }

  uint32_t hash;
  std::string bytes;
};

}  // namespace siglane::plugin
