// The BGPsec_PATH attribute (RFC 8205, section 3), read in place and written.
// Hop 1 is the origin; on the wire the newest hop comes first.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "bgpsec/wire.h"
#include "crypto/bytes.h"
#include "crypto/keys/public_key.h"

namespace siglane::bgpsec {

inline constexpr uint8_t kAttributeType = 33;
// What the examples of RFC 8608 use in its place.
inline constexpr uint8_t kExampleAttributeType = 30;

inline constexpr size_t kMaxHops = 255;
inline constexpr size_t kMaxAttributeSize = 65535;
inline constexpr uint8_t kSuiteP256 = 1;

// One BGP path attribute of any type.
struct Attribute {
  static constexpr uint8_t kOptional = 0x80;
  static constexpr uint8_t kTransitive = 0x40;
  static constexpr uint8_t kExtendedLength = 0x10;

  // Header and value together, by the header's word. Reads three octets, or
  // four if the length is extended.
  static size_t SizeAt(const uint8_t* header);
  // Takes an attribute off the front of `bytes`. Nothing if it is cut short.
  static std::optional<Attribute> Take(ByteView& bytes);

  uint8_t flags;
  uint8_t type;
  ByteView value;
};

struct PathSegment {
  static constexpr size_t kSize = 6;
  static constexpr uint8_t kConfederationFlag = 0x80;

  static PathSegment At(const uint8_t* in) {
    return {in[0], in[1], Load32(in + 2)};
  }
  uint8_t* Store(uint8_t* out) const {
    out[0] = pcount;
    out[1] = flags;
    return Store32(asn, out + 2);
  }

  bool in_confederation() const { return (flags & kConfederationFlag) != 0; }

  uint8_t pcount;
  uint8_t flags;
  uint32_t asn;
};

// A view of one Signature Segment.
class SignatureSegment {
 public:
  static constexpr size_t kHeaderSize = sizeof(Ski) + 2;

  // The whole segment lies at `in`.
  explicit SignatureSegment(const uint8_t* in)
      : bytes_(in, kHeaderSize + Load16(in + sizeof(Ski))) {}

  Ski ski() const {
    Ski ski;
    StoreBytes(bytes_.first(ski.size()), ski.data());
    return ski;
  }
  ByteView signature() const { return bytes_.subspan(kHeaderSize); }
  ByteView bytes() const { return bytes_; }

 private:
  ByteView bytes_;
};

enum class PathFault : uint8_t {
  kNone,
  kBadPathLength,
  kTooManyHops,
  kOversized,
  kNoBlock,
  kBadBlockLength,
  kReservedSuite,
  kRepeatedSuite,
  kSignatureCount,
  kTrailingBytes,
};

std::string_view Describe(PathFault fault);

// A view of a well-formed attribute: its Secure_Path, and its block of suite 1
// if it has one. Blocks of other suites are checked for form and left out. The
// default is the path of no hops, which an origin extends.
//
//   for (Path rest = path; !rest.empty(); rest = rest.Older()) {
//     Use(rest.hops(), rest.newest(), rest.newest_signature());
//   }
class Path {
 public:
  // `value` is without flags, type and length, and must outlive `path`, which
  // is set only if there is no fault.
  [[nodiscard]] static PathFault Parse(ByteView value, Path& path);

  size_t hops() const { return segments_.size() / PathSegment::kSize; }
  bool empty() const { return segments_.empty(); }
  // False if there are hops, and only blocks of other suites.
  bool supported() const { return empty() || !signatures_.empty(); }

  // 1 <= hop <= hops().
  PathSegment segment(size_t hop) const {
    return PathSegment::At(segments_.end() - hop * PathSegment::kSize);
  }
  // These need a hop, and newest_signature a supported path.
  PathSegment newest() const { return PathSegment::At(segments_.data()); }
  SignatureSegment newest_signature() const {
    return SignatureSegment(signatures_.data());
  }
  // The path as the newest hop received it.
  Path Older() const {
    Path older = *this;
    older.segments_.remove_prefix(PathSegment::kSize);
    if (!signatures_.empty()) {
      older.signatures_.remove_prefix(newest_signature().bytes().size());
    }
    return older;
  }

  // The segments of each kind as on the wire, without lengths or suite.
  ByteView segments() const { return segments_; }
  ByteView signatures() const { return signatures_; }

 private:
  ByteView segments_;
  ByteView signatures_;
};

// The size of the value that WriteExtended gives.
inline size_t ExtendedSize(const Path& path, size_t signature_size) {
  return 2 + PathSegment::kSize + path.segments().size() + 3 +
         SignatureSegment::kHeaderSize + signature_size +
         path.signatures().size();
}

// Writes the value of an attribute that has one more hop than `path`, which is
// supported. ExtendedSize must be at most kMaxAttributeSize, and `out` have
// that much room. Returns the size.
size_t WriteExtended(const Path& path, const PathSegment& segment,
                     const Ski& ski, ByteView signature, uint8_t* out);

}  // namespace siglane::bgpsec
