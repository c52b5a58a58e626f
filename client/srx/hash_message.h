// The buffers that pass between the plugin and the daemon. Each part is a block
// of its own from malloc, since SRxCryptoAPI's helpers make and free them so.

#pragma once

#include <siglane/siglane.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "bgpsec/path/attribute.h"
#include "bgpsec/path/prefix.h"
#include "client/srx/abi.h"

namespace siglane::srx {

using Octets = std::vector<uint8_t>;

// What `segment`'s AS signs when it sends `path` to `target_as`.
Octets HashedOctets(const bgpsec::Path& path,
                    const bgpsec::PathSegment& segment, uint32_t target_as,
                    const bgpsec::Prefix& prefix);

// `octets` are those of the hop after `hops` others.
HashMessage* NewHashMessage(const Octets& octets, size_t hops);

// A copy of `data.message` with the peer and our own segment filled in, if
// `data` gives them, and the prefix's trailing bits cleared. The daemon may
// have made the buffer itself. Nothing if it is malformed.
std::optional<Octets> CompleteHashMessage(const SignData& data);

// Of the AS that signs well-formed `octets`.
bgpsec::PathSegment OwnSegmentOf(const Octets& octets);

// The route that well-formed `octets` pass on. `path` gets the value of its
// BGPsec_PATH, which is empty at the origin, and the route points into both.
siglane_route RouteOf(const Octets& octets, Octets& path);

SignatureData* NewSignature(const Ski& ski, ByteView der);

// False if the daemon owns it.
bool Free(HashMessage* message);
bool Free(SignatureData* signature);

}  // namespace siglane::srx
