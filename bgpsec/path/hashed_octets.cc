#include "bgpsec/path/hashed_octets.h"

#include "bgpsec/wire.h"

namespace siglane::bgpsec {

ByteView LayOutHashedOctets(const Path& older, const PathSegment& segment,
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

}  // namespace siglane::bgpsec
