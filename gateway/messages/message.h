// BGP's framing (RFC 4271, section 4.1), and the messages without a structure.
// Messages are written by appending them to a string.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "bgpsec/bgp/update.h"
#include "bgpsec/wire.h"
#include "crypto/bytes.h"

namespace siglane::gateway {

using bgpsec::kBgpHeaderSize;

inline constexpr size_t kPlainLimit = 4096;
inline constexpr size_t kExtendedLimit = 65535;  // RFC 8654.

enum MessageType : uint8_t { kOpen = 1, kUpdate, kNotification, kKeepalive };

// What ends a connection: a NOTIFICATION's code and subcode, and its cause.
struct Fault {
  enum Code : uint16_t {
    kNotSynchronised = 0x0101,
    kBadLength = 0x0102,
    kBadOpen = 0x0200,
    kBadPeerAs = 0x0202,
    kBadAttributeList = 0x0301,
    kUnexpectedMessage = 0x0500,
    kTooManyRoutes = 0x0601,
    kDeconfigured = 0x0603,
    kReset = 0x0604,
  };

  Code code;
  std::string cause;  // For the log.
};

inline void Append(ByteView bytes, std::string& out) { out += AsChars(bytes); }

inline void Append8(size_t value, std::string& out) {
  out += static_cast<char>(value);
}

inline void Append16(size_t value, std::string& out) {
  Append8(value >> 8, out);
  Append8(value, out);
}

inline void Append32(uint32_t value, std::string& out) {
  Append16(value >> 16, out);
  Append16(value, out);
}

inline void AppendHeader(MessageType type, size_t body_size, std::string& out) {
  out.append(bgpsec::kMarkerSize, '\xff');
  Append16(kBgpHeaderSize + body_size, out);
  Append8(type, out);
}

inline void AppendNotification(Fault::Code code, std::string& out) {
  AppendHeader(kNotification, 2, out);
  Append16(code, out);
}

}  // namespace siglane::gateway
