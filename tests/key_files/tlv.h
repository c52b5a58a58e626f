#pragma once

#include <cstdint>
#include <string>

namespace siglane::test {

// A DER element of under 64 KiB.
inline std::string Tlv(uint8_t tag, const std::string& body) {
  std::string header(1, static_cast<char>(tag));
  if (body.size() > 255) {
    header += {'\x82', static_cast<char>(body.size() >> 8)};
  } else if (body.size() > 127) {
    header += '\x81';
  }
  return header + static_cast<char>(body.size()) + body;
}

}  // namespace siglane::test
