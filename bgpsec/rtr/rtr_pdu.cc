#include "bgpsec/rtr/rtr_pdu.h"

#include <iterator>

#include "absl/strings/str_cat.h"
#include "base/escape.h"

namespace siglane::bgpsec::rtr {
namespace {

constexpr size_t kMaxQuotedPdu = 1024;
constexpr size_t kMaxQuotedText = 200;

std::string Word(uint32_t value) {
  uint8_t bytes[4];
  Store32(value, bytes);
  return std::string(AsChars(bytes));
}

std::string Frame(Type type, uint16_t field, const std::string& body) {
  return Word(kVersion << 24 | static_cast<uint8_t>(type) << 16 | field) +
         Word(Pdu::kHeaderSize + body.size()) + body;
}

// Takes a length of four octets, and as much of what it counts as is there.
ByteView TakeCounted(ByteView& bytes) {
  if (bytes.size() < 4) return {};
  const ByteView field = bytes.subspan(4, Load32(bytes.data()));
  bytes.remove_prefix(4 + field.size());
  return field;
}

}  // namespace

bool Pdu::IsFromCache() const {
  return type() <= Type::kErrorReport && type() != Type::kSerialQuery &&
         type() != Type::kResetQuery && type() != Type{5};
}

bool Pdu::HasRightLength() const {
  switch (type()) {
    case Type::kResetQuery:
    case Type::kCacheResponse:
    case Type::kCacheReset:
      return length() == kHeaderSize;
    case Type::kSerialNotify:
    case Type::kSerialQuery:
      return length() == 12;
    case Type::kIpv4Prefix:
      return length() == 20;
    case Type::kEndOfData:
      return length() == 24;
    case Type::kIpv6Prefix:
      return length() == 32;
    case Type::kRouterKey:
      return length() >= 32;
    case Type::kErrorReport:
      return length() >= 16;
  }
  return false;
}

std::string ResetQuery() { return Frame(Type::kResetQuery, 0, ""); }

std::string SerialQuery(uint16_t session, uint32_t serial) {
  return Frame(Type::kSerialQuery, session, Word(serial));
}

std::string ErrorReport(Error error, ByteView culprit, std::string_view text) {
  culprit = culprit.subspan(0, kMaxQuotedPdu);
  return Frame(Type::kErrorReport, static_cast<uint16_t>(error),
               Word(culprit.size())
                   .append(AsChars(culprit))
                   .append(Word(text.size()))
                   .append(text));
}

std::string DescribeErrorReport(const Pdu& pdu) {
  constexpr const char* kMeanings[] = {"corrupt data",
                                       "internal error",
                                       "no data available",
                                       "invalid request",
                                       "unsupported protocol version",
                                       "unsupported PDU type",
                                       "withdrawal of unknown record",
                                       "duplicate announcement",
                                       "unexpected protocol version"};
  ByteView body = pdu.bytes.subspan(Pdu::kHeaderSize);
  TakeCounted(body);
  std::string_view text = AsChars(TakeCounted(body));
  if (text.ends_with('\0')) text.remove_suffix(1);  // As StayRTR's does.
  return absl::StrCat(
      "error ", pdu.field(), " (",
      pdu.field() < std::size(kMeanings) ? kMeanings[pdu.field()] : "unknown",
      ")", text.empty() ? "" : ": " + Quoted(text, kMaxQuotedText));
}

}  // namespace siglane::bgpsec::rtr
