#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "crypto/bytes.h"

namespace siglane::bgpsec {

inline constexpr uint32_t kAfiIpv4 = 1;
inline constexpr uint32_t kAfiIpv6 = 2;
inline constexpr uint32_t kSafiUnicast = 1;
inline constexpr uint32_t kSafiMulticast = 2;

// An IPv4 or IPv6 prefix whose bits past the length are zero, as RFC 8205
// hashes it. The factories clear those bits; they never refuse them.
class Prefix {
 public:
  static constexpr size_t kMaxNlriSize = 17;

  // Whether the family's NLRI is a plain prefix, without labels.
  static bool IsSupported(uint32_t afi, uint32_t safi) {
    return (afi == kAfiIpv4 || afi == kAfiIpv6) &&
           (safi == kSafiUnicast || safi == kSafiMulticast);
  }

  // `nlri` is the length in bits and exactly the octets that it calls for.
  static std::optional<Prefix> FromNlri(uint32_t afi, uint32_t safi,
                                        ByteView nlri);
  // `address` has at least the octets that `bits` calls for.
  static std::optional<Prefix> FromAddress(uint32_t afi, uint32_t safi,
                                           uint32_t bits, ByteView address);
  // A unicast prefix such as "192.0.2.0/24" or "2001:db8::/32".
  static std::optional<Prefix> FromText(std::string_view text);

  uint16_t afi() const { return afi_; }
  uint8_t safi() const { return safi_; }
  // Points into this object.
  ByteView nlri() const { return {nlri_.data(), 1 + (nlri_[0] + 7u) / 8}; }

  std::string ToText() const;

  bool operator==(const Prefix&) const = default;

  template <class H>
  friend H AbslHashValue(H state, const Prefix& prefix) {
    return H::combine_contiguous(std::move(state), &prefix.afi_,
                                 sizeof(prefix));
  }

 private:
  Prefix() = default;

  uint8_t afi_ = 0;
  uint8_t safi_ = 0;
  std::array<uint8_t, kMaxNlriSize> nlri_{};
};

}  // namespace siglane::bgpsec
