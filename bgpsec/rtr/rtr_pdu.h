// The PDUs of the RPKI to Router protocol, version 1 (RFC 8210, section 5).

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "bgpsec/wire.h"
#include "crypto/bytes.h"

namespace siglane::bgpsec::rtr {

inline constexpr uint8_t kVersion = 1;
inline constexpr size_t kMaxPduSize = size_t{64} << 10;

enum class Type : uint8_t {
  kSerialNotify = 0,
  kSerialQuery = 1,
  kResetQuery = 2,
  kCacheResponse = 3,
  kIpv4Prefix = 4,
  kIpv6Prefix = 6,
  kEndOfData = 7,
  kCacheReset = 8,
  kRouterKey = 9,
  kErrorReport = 10,
};

enum class Error : uint16_t {
  kCorruptData = 0,
  kInternal = 1,
  kNoData = 2,
  kInvalidRequest = 3,
  kUnsupportedVersion = 4,
  kUnsupportedPdu = 5,
  kUnknownWithdrawal = 6,
  kDuplicateAnnouncement = 7,
  kVersionChanged = 8,
};

// A view of a PDU, of which at least the header is present.
struct Pdu {
  static constexpr size_t kHeaderSize = 8;

  uint8_t version() const { return bytes[0]; }
  Type type() const { return Type{bytes[1]}; }
  // The session id or the error code.
  uint16_t field() const { return Load16(&bytes[2]); }
  uint32_t length() const { return Load32(&bytes[4]); }
  uint32_t word(size_t index) const {
    return Load32(&bytes[kHeaderSize + 4 * index]);
  }

  // Whether a cache may send this type.
  bool IsFromCache() const;
  // Whether the length is one that the type can have.
  bool HasRightLength() const;

  ByteView bytes;
};

std::string ResetQuery();
std::string SerialQuery(uint16_t session, uint32_t serial);
std::string ErrorReport(Error error, ByteView culprit, std::string_view text);

// The code, its meaning and the text of a whole Error Report, safe to log.
std::string DescribeErrorReport(const Pdu& pdu);

}  // namespace siglane::bgpsec::rtr
