// What a hop signs (RFC 8205, figures 8 and 9). For hop n it is
//
//   target AS | Sig[n-1] Path[n] | ... | Sig[1] Path[2] | Path[1] |
//   suite AFI SAFI NLRI
//
// Path[n] ends with the AS that hop n - 1 signed to, so every older hop's
// octets are a suffix of the newest's, and a path is laid out only once.

#pragma once

#include <cstddef>
#include <cstdint>

#include "bgpsec/path/attribute.h"
#include "bgpsec/path/prefix.h"
#include "bgpsec/wire.h"
#include "crypto/bytes.h"

namespace siglane::bgpsec {

// The size of what the hop after `older` signs.
inline size_t HashedSize(const Path& older, const Prefix& prefix) {
  return 4 + PathSegment::kSize + older.segments().size() +
         older.signatures().size() + 4 + prefix.nlri().size();
}

// Lays out what `segment`'s AS signs when it sends `older`, which is supported
// and may be empty, on to `target_as`. `out` has room for HashedSize. To check
// a received path, pass path.Older() and path.newest().
inline ByteView LayOutHashedOctets(const Path& older,
                                   const PathSegment& segment,
                                   uint32_t target_as, const Prefix& prefix,
                                   uint8_t* out) {
  uint8_t* end = Store32(target_as, out);
  PathSegment next = segment;
  for (Path rest = older; !rest.empty(); rest = rest.Older()) {
    end = StoreBytes(rest.newest_signature().bytes(), end);
    end = next.Store(end);
    next = rest.newest();
  }
  end = next.Store(end);
  *end++ = kSuiteP256;
  end = Store16(prefix.afi(), end);
  *end++ = prefix.safi();
  end = StoreBytes(prefix.nlri(), end);
  return {out, static_cast<size_t>(end - out)};
}

// From the octets of any hop but the origin, those of the hop before it.
inline ByteView OlderHashedOctets(ByteView octets) {
  const SignatureSegment signature(octets.data() + 4);
  return octets.subspan(signature.bytes().size() + PathSegment::kSize);
}

}  // namespace siglane::bgpsec
