#include <algorithm>

#include "bgpsec/path/attribute.h"
#include "gateway/messages/attribute_types.h"
#include "gateway/messages/message.h"
#include "gateway/messages/update.h"

namespace siglane::gateway {
namespace {

using bgpsec::Store16;
using bgpsec::StoreBytes;

constexpr uint8_t kOptional = bgpsec::Attribute::kOptional;
constexpr uint8_t kTransitive = bgpsec::Attribute::kTransitive;
constexpr uint8_t kExtendedLength = bgpsec::Attribute::kExtendedLength;
// The header, and the lengths of the withdrawn routes and of the attributes.
constexpr size_t kEmptyUpdateSize = kBgpHeaderSize + 4;

// GoBGPSRx crashes on a BGPsec_PATH whose length has one octet.
bool IsExtended(uint8_t type, size_t value_size) {
  return value_size > 255 || type == bgpsec::kAttributeType;
}

size_t AttributeSize(size_t value_size, uint8_t type = 0) {
  return value_size + (IsExtended(type, value_size) ? 4 : 3);
}

uint8_t* StoreAttributeHeader(uint8_t flags, uint8_t type, size_t value_size,
                              uint8_t* out) {
  const bool extended = IsExtended(type, value_size);
  *out++ = extended ? flags | kExtendedLength : flags & ~kExtendedLength;
  *out++ = type;
  if (extended) return Store16(value_size, out);
  *out = value_size;
  return out + 1;
}

uint8_t* StoreAttribute(uint8_t flags, uint8_t type, ByteView value,
                        uint8_t* out) {
  return StoreBytes(value,
                    StoreAttributeHeader(flags, type, value.size(), out));
}

uint8_t* StoreFamily(Family family, uint8_t* out) {
  out = Store16(family.afi, out);
  *out = family.safi;
  return out + 1;
}

// Appends an UPDATE of that size, and returns where its body goes.
uint8_t* NewUpdate(size_t size, std::string& out) {
  const size_t body_size = size - kBgpHeaderSize;
  AppendHeader(kUpdate, body_size, out);
  out.resize(out.size() + body_size);
  return reinterpret_cast<uint8_t*>(&out[out.size() - body_size]);
}

bool IsIpv4(Family family) {
  return family.tracked() && family.afi == bgpsec::kAfiIpv4;
}

// Whether its prefixes go in the message's own field, which every daemon reads.
bool IsPlain(const Announcement& routes) {
  return !routes.is_signed && IsIpv4(routes.family) &&
         routes.attributes.next_hop.size() == 4;
}

ByteView CommunitiesOf(const Attributes& attributes) {
  return attributes.communities.subspan(attributes.communities.empty() ? 0 : 1);
}

size_t ReachSize(const Attributes& attributes, size_t nlri_size) {
  return 5 + attributes.next_hop.size() + nlri_size;
}

void AppendUpdate(const Announcement& routes, ByteView nlri, std::string& to) {
  const Attributes& attributes = routes.attributes;
  const bool plain = IsPlain(routes);
  const size_t size = routes.MessageSize(nlri.size());
  uint8_t* out = Store16(0, NewUpdate(size, to));
  out = Store16(size - kEmptyUpdateSize - (plain ? nlri.size() : 0), out);

  // The routes come first (RFC 7606), and then the rest in about its order.
  if (!plain) {
    out = StoreAttributeHeader(kOptional, kMpReachNlri,
                               ReachSize(attributes, nlri.size()), out);
    out = StoreFamily(routes.family, out);
    *out++ = attributes.next_hop.size();
    out = StoreBytes(nlri, StoreBytes(attributes.next_hop, out) + 1);
  }
  const ByteView others = attributes.others;
  const size_t origin = !others.empty() && others[1] == kOrigin
                            ? bgpsec::Attribute::SizeAt(others.data())
                            : 0;
  out = StoreBytes(others.first(origin), out);
  if (!routes.is_signed)
    out = StoreAttribute(kTransitive, kAsPath, attributes.path, out);
  if (plain)
    out = StoreAttribute(kTransitive, kNextHop, attributes.next_hop, out);
  out = StoreBytes(others.subspan(origin), out);
  const ByteView communities = CommunitiesOf(attributes);
  if (const size_t all = communities.size() + routes.verdict.size(); all > 0) {
    const uint8_t flags = communities.empty() ? kOptional | kTransitive
                                              : attributes.communities[0];
    out = StoreAttributeHeader(flags, kLargeCommunities, all, out);
    out = StoreBytes(routes.verdict, StoreBytes(communities, out));
  }
  if (routes.is_signed)
    StoreAttribute(kOptional, bgpsec::kAttributeType, attributes.path, out);
  if (plain) StoreBytes(nlri, out);
}

// Takes as many prefixes as fit in `room` off the front of `nlri`.
ByteView TakePrefixes(ByteView& nlri, size_t room) {
  size_t size = nlri.size() <= room ? nlri.size() : 0;
  while (size < nlri.size()) {
    const size_t next = size + 1 + (nlri[size] + 7) / 8;
    if (next > room) break;
    size = next;
  }
  const ByteView taken = nlri.first(size);
  nlri.remove_prefix(size);
  return taken;
}

}  // namespace

size_t Announcement::MessageSize(size_t nlri_size) const {
  const size_t communities = CommunitiesOf(attributes).size() + verdict.size();
  return kEmptyUpdateSize +
         AttributeSize(attributes.path.size(),
                       is_signed ? bgpsec::kAttributeType : kAsPath) +
         attributes.others.size() +
         (communities > 0 ? AttributeSize(communities) : 0) +
         (IsPlain(*this) ? AttributeSize(4) + nlri_size
                         : AttributeSize(ReachSize(attributes, nlri_size)));
}

bool Announce(const Announcement& announcement, ByteView nlri, size_t limit,
              std::string& out) {
  if (announcement.MessageSize(nlri.size()) <= limit) {
    AppendUpdate(announcement, nlri, out);
    return true;
  }
  // An attribute's header may grow by an octet with its prefixes.
  const size_t overhead = announcement.MessageSize(0) + 1;
  if (!announcement.family.tracked() ||
      overhead + bgpsec::Prefix::kMaxNlriSize > limit)
    return false;
  while (!nlri.empty())
    AppendUpdate(announcement, TakePrefixes(nlri, limit - overhead), out);
  return true;
}

// The message is no longer than the one that the routes came in.
void Withdraw(Family family, ByteView nlri, std::string& out) {
  if (nlri.empty()) return;  // That would be End-of-RIB.
  if (IsIpv4(family)) {
    StoreBytes(nlri, Store16(nlri.size(),
                             NewUpdate(kEmptyUpdateSize + nlri.size(), out)));
    return;
  }
  const size_t size = AttributeSize(3 + nlri.size());
  uint8_t* next = Store16(size, NewUpdate(kEmptyUpdateSize + size, out) + 2);
  next = StoreAttributeHeader(kOptional, kMpUnreachNlri, 3 + nlri.size(), next);
  StoreBytes(nlri, StoreFamily(family, next));
}

}  // namespace siglane::gateway
