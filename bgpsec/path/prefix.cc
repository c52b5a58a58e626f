#include "bgpsec/path/prefix.h"

#include <arpa/inet.h>

#include <charconv>

#include "bgpsec/wire.h"

namespace siglane::bgpsec {

std::optional<Prefix> Prefix::FromNlri(uint32_t afi, uint32_t safi,
                                       ByteView nlri) {
  if (nlri.empty() || nlri.size() != 1 + (nlri[0] + 7u) / 8) {
    return std::nullopt;
  }
  return FromAddress(afi, safi, nlri[0], nlri.subspan(1));
}

std::optional<Prefix> Prefix::FromAddress(uint32_t afi, uint32_t safi,
                                          uint32_t bits, ByteView address) {
  if (!IsSupported(afi, safi) || bits > (afi == kAfiIpv4 ? 32 : 128)) {
    return std::nullopt;
  }
  const size_t octets = (bits + 7) / 8;
  if (address.size() < octets) return std::nullopt;
  Prefix prefix;
  prefix.afi_ = afi;
  prefix.safi_ = safi;
  prefix.nlri_[0] = bits;
  StoreBytes(address.first(octets), &prefix.nlri_[1]);
  if (bits % 8 != 0) prefix.nlri_[octets] &= 0xff00 >> (bits % 8);
  return prefix;
}

std::optional<Prefix> Prefix::FromText(std::string_view text) {
  const size_t slash = text.find('/');
  if (slash == text.npos || text.find('\0') != text.npos) return std::nullopt;
  uint32_t bits = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data() + slash + 1, end, bits);
  if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;

  const std::string host(text.substr(0, slash));
  const bool ipv6 = host.find(':') != host.npos;
  uint8_t address[16] = {};
  if (inet_pton(ipv6 ? AF_INET6 : AF_INET, host.c_str(), address) != 1) {
    return std::nullopt;
  }
  return FromAddress(ipv6 ? kAfiIpv6 : kAfiIpv4, kSafiUnicast, bits, address);
}

std::string Prefix::ToText() const {
  char host[INET6_ADDRSTRLEN] = {};
  inet_ntop(afi_ == kAfiIpv4 ? AF_INET : AF_INET6, &nlri_[1], host,
            sizeof(host));
  return std::string(host) + "/" + std::to_string(nlri_[0]);
}

}  // namespace siglane::bgpsec
