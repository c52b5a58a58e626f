// AS_PATH in its four-octet form, and its counterpart in a Secure_Path.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "bgpsec/path/attribute.h"
#include "gateway/messages/message.h"

namespace siglane::gateway {

using AsSequence = absl::InlinedVector<uint32_t, 16>;  // The nearest first.

inline constexpr uint8_t kAsSequence = 2;

// Nothing if the value is malformed, or has a set or a confederation's segment.
inline std::optional<AsSequence> ReadAsPath(ByteView value) {
  AsSequence asns;
  while (!value.empty()) {
    if (value.size() < 2 || value[0] != kAsSequence ||
        value.size() - 2 < size_t{4} * value[1]) {
      return std::nullopt;
    }
    for (size_t i = 0; i < value[1]; ++i)
      asns.push_back(bgpsec::Load32(&value[2 + 4 * i]));
    value.remove_prefix(2 + size_t{4} * value[1]);
  }
  return asns;
}

// RFC 8205, section 4.4, for a path without a confederation's segments.
inline AsSequence AsSequenceOf(const bgpsec::Path& path) {
  AsSequence asns;
  for (size_t hop = path.hops(); hop > 0; --hop) {
    const bgpsec::PathSegment segment = path.segment(hop);
    for (size_t i = 0; i < segment.pcount; ++i) asns.push_back(segment.asn);
  }
  return asns;
}

inline void WriteAsPath(absl::Span<const uint32_t> asns, std::string& value) {
  value.clear();
  while (!asns.empty()) {
    // The first segment is the short one, as prepending would leave it.
    const size_t count = (asns.size() - 1) % 255 + 1;
    Append8(kAsSequence, value);
    Append8(count, value);
    for (const uint32_t asn : asns.first(count)) Append32(asn, value);
    asns.remove_prefix(count);
  }
}

}  // namespace siglane::gateway
