#include "bgpsec/bgp/mrt_reader.h"

#include <istream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/compression.h"
#include "base/errors.h"
#include "bgpsec/path/prefix.h"
#include "bgpsec/wire.h"

namespace siglane::bgpsec {
namespace {

constexpr size_t kHeaderSize = 12;
constexpr uint16_t kTableDump = 12;
constexpr uint16_t kTableDumpV2 = 13;
constexpr uint16_t kBgp4mp = 16;
constexpr uint16_t kBgp4mpEt = 17;
constexpr uint16_t kHighestType = 64;
// The largest BGP message, after the longest fields that can precede it.
constexpr size_t kMaxRecordSize = 65535 + 48;

struct Layout {
  bool microseconds;
  bool as4;
  bool local;
  bool add_path;
};

// Nothing unless the record holds a BGP message.
std::optional<Layout> LayoutOf(uint16_t type, uint16_t subtype) {
  if (type != kBgp4mp && type != kBgp4mpEt) return std::nullopt;
  if (subtype != 1 && subtype != 4 && (subtype < 6 || subtype > 11)) {
    return std::nullopt;
  }
  return Layout{
      .microseconds = type == kBgp4mpEt,
      .as4 = subtype == 4 || subtype == 7 || subtype == 9 || subtype == 11,
      .local = subtype == 6 || subtype == 7 || subtype >= 10,
      .add_path = subtype >= 8};
}

bool IsStateChange(uint16_t type, uint16_t subtype) {
  return (type == kBgp4mp || type == kBgp4mpEt) &&
         (subtype == 0 || subtype == 5);
}

// One dump may have sessions with ADD-PATH and without, so each record is
// judged by itself.
absl::StatusOr<Update> ParseUnmarked(ByteView message, bool add_path) {
  absl::StatusOr<Update> plain = ParseUpdate(message);
  const PathIds ids = GuessPathIds(message, plain);
  if (add_path && ids != PathIds::kNone) return ParseUpdate(message, true);
  if (ids == PathIds::kEvident) return Invalid(kNeedsAddPath);
  return plain;
}

// Sets the AS numbers, and gives the BGP message.
absl::StatusOr<ByteView> Unwrap(ByteView body, const Layout& layout,
                                MrtUpdate& out) {
  const size_t start = layout.microseconds ? 4 : 0;
  const size_t as_size = layout.as4 ? 4 : 2;
  // Two AS numbers, an interface and the family of the two addresses.
  const size_t addresses = start + 2 * as_size + 4;
  if (body.size() < addresses) {
    return Invalid("the record is too short for its AS numbers");
  }
  const auto load_as = [&](size_t at) -> uint32_t {
    return layout.as4 ? Load32(&body[at]) : Load16(&body[at]);
  };
  out.sender_as = load_as(start);
  out.receiver_as = load_as(start + as_size);
  if (layout.local) std::swap(out.sender_as, out.receiver_as);

  const uint16_t afi = Load16(&body[addresses - 2]);
  if (afi != kAfiIpv4 && afi != kAfiIpv6) {
    return Invalid("the peer's address is of the unknown family ", afi);
  }
  const size_t message = addresses + (afi == kAfiIpv4 ? 8 : 32);
  if (body.size() < message + kBgpHeaderSize) {
    return Invalid("the record is too short for a BGP message");
  }
  return body.subspan(message);
}

absl::Status CheckHeader(ByteView header, uint64_t offset) {
  if (const std::string tool(CompressionOf(AsChars(header)));
      offset == 0 && !tool.empty()) {
    return Invalid("the dump is compressed; pass it through `", tool,
                   " -dc` first");
  }
  if (const uint16_t type = Load16(&header[4]);
      type == 0 || type > kHighestType) {
    return Invalid("not MRT: the record at offset ", offset,
                   " has the unknown type ", type);
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<MrtUpdate> MrtReader::Next() {
  while (status_.ok() &&
         (in_.peek() != std::istream::traits_type::eof() || in_.bad())) {
    uint8_t header[kHeaderSize];
    if (!Take(header, kHeaderSize)) break;
    status_ = CheckHeader(header, counts_.bytes);
    if (!status_.ok()) break;
    const uint16_t type = Load16(header + 4);
    const uint16_t subtype = Load16(header + 6);
    const uint32_t size = Load32(header + 8);
    const std::optional<Layout> layout = LayoutOf(type, subtype);

    MrtUpdate next;
    next.offset = counts_.bytes;
    next.timestamp = Load32(header);
    if (layout && size <= kMaxRecordSize) {
      next.record = std::make_unique_for_overwrite<uint8_t[]>(size);
    }
    if (!Take(next.record.get(), size)) break;
    counts_.bytes += kHeaderSize + size;
    ++counts_.records;
    if (type == kTableDump || type == kTableDumpV2) {
      ++counts_.table_records;
    } else if (!layout && !IsStateChange(type, subtype) &&
               counts_.unread_records++ == 0) {
      counts_.first_unread_type = type;
      counts_.first_unread_subtype = subtype;
    }
    if (!layout) continue;

    const absl::StatusOr<ByteView> message =
        next.record ? Unwrap({next.record.get(), size}, *layout, next)
                    : Invalid("the record is longer than any BGP message");
    if (!message.ok()) {
      next.update = message.status();
    } else if ((*message)[kBgpHeaderSize - 1] == kBgpUpdate) {
      next.update = layout->add_path ? ParseUpdate(*message, true)
                                     : ParseUnmarked(*message, add_path_);
    } else {
      continue;
    }
    return next;
  }
  return std::nullopt;
}

bool MrtReader::Take(uint8_t* out, uint32_t size) {
  out != nullptr ? in_.read(reinterpret_cast<char*>(out), size)
                 : in_.ignore(size);
  if (in_.gcount() == size && !in_.bad()) return true;
  status_ = absl::DataLossError(absl::StrCat(
      in_.bad() ? "the dump cannot be read" : "the dump is cut short",
      " in the record at offset ", counts_.bytes));
  return false;
}

}  // namespace siglane::bgpsec
