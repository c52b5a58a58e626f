#include "bgpsec/path/attribute.h"

namespace siglane::bgpsec {
namespace {

constexpr size_t kBlockHeaderSize = 3;

size_t HeaderSize(uint8_t flags) {
  return (flags & Attribute::kExtendedLength) != 0 ? 4 : 3;
}

bool HoldsExactly(ByteView signatures, size_t count) {
  for (; count > 0; --count) {
    if (signatures.size() < SignatureSegment::kHeaderSize) return false;
    const size_t size = SignatureSegment(signatures.data()).bytes().size();
    if (signatures.size() < size) return false;
    signatures.remove_prefix(size);
  }
  return signatures.empty();
}

}  // namespace

size_t Attribute::SizeAt(const uint8_t* header) {
  const size_t size = HeaderSize(header[0]);
  return size + (size == 4 ? Load16(header + 2) : header[2]);
}

std::optional<Attribute> Attribute::Take(ByteView& bytes) {
  if (bytes.empty()) return std::nullopt;
  const size_t header = HeaderSize(bytes[0]);
  if (bytes.size() < header) return std::nullopt;
  const size_t size = SizeAt(bytes.data());
  if (bytes.size() < size) return std::nullopt;
  const Attribute attribute{bytes[0], bytes[1],
                            bytes.subspan(header, size - header)};
  bytes.remove_prefix(size);
  return attribute;
}

std::string_view Describe(PathFault fault) {
  switch (fault) {
    case PathFault::kNone:
      break;
    case PathFault::kBadPathLength:
      return "the Secure_Path's length is not that of one or more whole "
             "segments within the attribute";
    case PathFault::kTooManyHops:
      return "the path has over 255 hops";
    case PathFault::kOversized:
      return "the attribute has over 65535 octets";
    case PathFault::kNoBlock:
      return "there is no Signature_Block";
    case PathFault::kBadBlockLength:
      return "a Signature_Block's length does not fit the attribute";
    case PathFault::kReservedSuite:
      return "a Signature_Block has the reserved suite 0 or 255";
    case PathFault::kRepeatedSuite:
      return "both Signature_Blocks have the same suite";
    case PathFault::kSignatureCount:
      return "a Signature_Block does not hold exactly one signature for each "
             "hop";
    case PathFault::kTrailingBytes:
      return "octets follow the second Signature_Block";
  }
  return "";
}

PathFault Path::Parse(ByteView value, Path& path) {
  const size_t length = value.size() < 2 ? 0 : Load16(value.data());
  if (length < 2 + PathSegment::kSize || length > value.size() ||
      (length - 2) % PathSegment::kSize != 0) {
    return PathFault::kBadPathLength;
  }
  Path parsed;
  parsed.segments_ = value.subspan(2, length - 2);
  if (parsed.hops() > kMaxHops) return PathFault::kTooManyHops;
  if (value.size() > kMaxAttributeSize) return PathFault::kOversized;
  value.remove_prefix(length);
  if (value.empty()) return PathFault::kNoBlock;

  uint8_t previous_suite = 0;
  for (int block = 0; block < 2 && !value.empty(); ++block) {
    const size_t size = value.size() < 2 ? 0 : Load16(value.data());
    if (size < kBlockHeaderSize || size > value.size()) {
      return PathFault::kBadBlockLength;
    }
    const uint8_t suite = value[2];
    if (suite == 0 || suite == 255) return PathFault::kReservedSuite;
    if (suite == previous_suite) return PathFault::kRepeatedSuite;
    previous_suite = suite;
    const ByteView signatures =
        value.subspan(kBlockHeaderSize, size - kBlockHeaderSize);
    if (!HoldsExactly(signatures, parsed.hops())) {
      return PathFault::kSignatureCount;
    }
    if (suite == kSuiteP256) parsed.signatures_ = signatures;
    value.remove_prefix(size);
  }
  if (!value.empty()) return PathFault::kTrailingBytes;
  path = parsed;
  return PathFault::kNone;
}

size_t WriteExtended(const Path& path, const PathSegment& segment,
                     const Ski& ski, ByteView signature, uint8_t* out) {
  const size_t size = ExtendedSize(path, signature.size());
  const size_t path_length = 2 + PathSegment::kSize + path.segments().size();
  out = Store16(path_length, out);
  out = segment.Store(out);
  out = StoreBytes(path.segments(), out);
  out = Store16(size - path_length, out);
  *out++ = kSuiteP256;
  out = StoreBytes(ski, out);
  out = Store16(signature.size(), out);
  out = StoreBytes(signature, out);
  StoreBytes(path.signatures(), out);
  return size;
}

}  // namespace siglane::bgpsec
