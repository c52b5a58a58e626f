// Signed paths and UPDATEs under fixed keys, for the BGPsec targets.

#pragma once

#include <map>
#include <string>

#include "tests/bgpsec/oracle.h"
#include "tests/crypto/oracle.h"
#include "tests/fuzz/fuzz.h"

namespace siglane::fuzz {

// AS 1 to kKeyedAses have keys, and send their routes to kLocalAs.
inline constexpr uint32_t kKeyedAses = 3;
inline constexpr uint32_t kLocalAs = 100;

inline const bgpsec::RouterKey& FixedRouterKey(uint32_t asn) {
  static std::map<uint32_t, bgpsec::RouterKey> keys;
  if (!keys.contains(asn)) {
    const PublicKey key = test::TimesG(ScalarOf(asn));
    keys.emplace(asn, bgpsec::RouterKey{{asn, key.ComputeSki()}, key});
  }
  return keys.at(asn);
}

inline bgpsec::TestPath FixedPath(uint32_t hops) {
  bgpsec::TestPath path;
  for (uint32_t asn = 1; asn <= hops; ++asn) {
    path.hops.push_back(
        {.asn = asn, .ski = std::string(AsChars(FixedRouterKey(asn).id.ski))});
    const Digest digest = Digest::OfMessage(
        kP256, Hash::kSha256,
        AsBytes(path.Hashed(asn, asn == hops ? kLocalAs : asn + 1)));
    path.hops.back().signature = test::kOracle.Encoded(
        test::kOracle.SignatureOf(ScalarOf(asn), ScalarOf(0), digest));
  }
  return path;
}

// The UPDATE that announces one route. `path_id` is empty without ADD-PATH.
inline std::string UpdateOf(const bgpsec::Route& route,
                            const std::string& path_id = "") {
  using bgpsec::U16;
  using bgpsec::U8;
  const auto attribute = [](uint8_t type, const std::string& value) {
    return U8(0x90) + U8(type) + U16(value.size()) + value;
  };
  std::string attributes =
      attribute(14, U16(route.afi) + U8(route.safi) + U8(4) + "next" + U8(0) +
                        path_id + std::string(AsChars(route.nlri)));
  if (!route.bgpsec_path.empty()) {
    attributes += attribute(33, std::string(AsChars(route.bgpsec_path)));
  }
  return std::string(16, '\xff') + U16(23 + attributes.size()) + U8(2) +
         U16(0) + U16(attributes.size()) + attributes;
}

inline bool SameRoute(const bgpsec::Route& a, const bgpsec::Route& b) {
  return a.afi == b.afi && a.safi == b.safi && a.nlri == b.nlri &&
         a.bgpsec_path == b.bgpsec_path;
}

}  // namespace siglane::fuzz
