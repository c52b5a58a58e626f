#include <bitset>

#include "bgpsec/path/attribute.h"
#include "gateway/messages/attribute_types.h"
#include "gateway/messages/message.h"
#include "gateway/messages/update.h"

namespace siglane::gateway {
namespace {

using bgpsec::Attribute;

bool HasFlags(uint8_t flags, uint8_t wanted) {
  return (flags & (Attribute::kOptional | Attribute::kTransitive)) == wanted;
}

bool ArePrefixes(const Routes& routes) {
  if (!routes.family.tracked()) return true;
  const size_t longest = routes.family.afi == bgpsec::kAfiIpv4 ? 32 : 128;
  size_t at = 0;
  while (at < routes.nlri.size() && routes.nlri[at] <= longest) {
    at += 1 + (routes.nlri[at] + 7) / 8;
  }
  return at == routes.nlri.size();
}

// Of MP_REACH_NLRI, or without `reachable` of MP_UNREACH_NLRI.
bool ReadMultiprotocol(ByteView value, bool reachable, Routes& routes) {
  if (value.size() < (reachable ? 5 : 3)) return false;
  routes.family = {bgpsec::Load16(value.data()), value[2]};
  // The next hop has its length before it, and a reserved octet after.
  const size_t start = reachable ? 5 + value[3] : 3;
  if (value.size() < start) return false;
  if (reachable) routes.attributes.next_hop = value.subspan(4, value[3]);
  routes.nlri = value.subspan(start);
  return true;
}

}  // namespace

struct Update::Found {
  std::optional<Attribute> as_path;
  std::optional<Attribute> bgpsec_path;
};

bool Update::Parse(ByteView body, uint32_t local_as) {
  withdrawn = announced = {};
  fault = nullptr;
  passes_unchanged = true;
  communities_.clear();
  others_.clear();

  const std::optional<ByteView> gone = bgpsec::TakeCounted(body);
  const std::optional<ByteView> attributes = bgpsec::TakeCounted(body);
  Found found;
  if (!gone || !attributes || !ReadAttributes(*attributes, local_as, found))
    return false;
  withdrawn[0].nlri = *gone;
  announced[0].nlri = body;

  is_signed = found.bgpsec_path.has_value();
  const std::optional<Attribute>& path =
      is_signed ? found.bgpsec_path : found.as_path;
  for (size_t i = 0; i < announced.size(); ++i) {
    Routes& routes = announced[i];
    if (!ArePrefixes(routes) || !ArePrefixes(withdrawn[i])) return false;
    if (routes.nlri.empty()) continue;
    routes.attributes = {routes.attributes.next_hop,
                         path ? path->value : ByteView(), AsBytes(communities_),
                         AsBytes(others_)};
    if (routes.family.tracked()) passes_unchanged = false;
    CheckPath(found);
  }
  if (!body.empty() && announced[0].attributes.next_hop.size() != 4) {
    fault = "the NEXT_HOP is missing or malformed";
  }
  if (is_signed || fault != nullptr) passes_unchanged = false;
  return true;
}

bool Update::ReadAttributes(ByteView bytes, uint32_t local_as, Found& found) {
  std::bitset<256> seen;
  while (!bytes.empty()) {
    const ByteView start = bytes;
    const std::optional<Attribute> attribute = Attribute::Take(bytes);
    if (!attribute) {
      fault = "a path attribute is cut short";
      // One that holds routes hides them.
      return start.size() < 2 ||
             (start[1] != kMpReachNlri && start[1] != kMpUnreachNlri);
    }
    const auto [flags, type, value] = *attribute;
    const bool repeated = seen[type];
    seen[type] = true;
    if (type == kMpReachNlri || type == kMpUnreachNlri) {
      const bool reachable = type == kMpReachNlri;
      if (repeated ||
          !ReadMultiprotocol(value, reachable,
                             reachable ? announced[1] : withdrawn[1])) {
        return false;
      }
    } else if (repeated) {
      passes_unchanged = false;  // Only the first counts, and goes on.
    } else if (type == kAsPath) {
      found.as_path = attribute;
    } else if (type == bgpsec::kAttributeType) {
      found.bgpsec_path = attribute;
    } else if (type == kNextHop) {
      if (HasFlags(flags, Attribute::kTransitive))
        announced[0].attributes.next_hop = value;
    } else if (type == kLargeCommunities) {
      ReadCommunities(flags, value, local_as);
    } else {
      Append(start.first(start.size() - bytes.size()), others_);
    }
  }
  return true;
}

void Update::ReadCommunities(uint8_t flags, ByteView value, uint32_t local_as) {
  if (value.empty() || value.size() % kCommunitySize != 0 ||
      !HasFlags(flags, Attribute::kOptional | Attribute::kTransitive)) {
    fault = "the large communities are malformed";
    return;
  }
  for (; !value.empty(); value.remove_prefix(kCommunitySize)) {
    if (bgpsec::Load32(value.data()) == local_as &&
        bgpsec::Load32(&value[4]) == kVerdictFunction) {
      passes_unchanged = false;
      continue;
    }
    if (communities_.empty()) Append8(flags, communities_);
    Append(value.first(kCommunitySize), communities_);
  }
}

// RFC 8205, sections 3 and 4.1.
void Update::CheckPath(const Found& found) {
  const Routes& routes = announced[1];
  if (!found.bgpsec_path) {
    if (!found.as_path ||
        !HasFlags(found.as_path->flags, Attribute::kTransitive)) {
      fault = "the AS_PATH is missing or wrongly flagged";
    }
  } else if (found.as_path) {
    fault = "the UPDATE has both AS_PATH and BGPsec_PATH";
  } else if (!HasFlags(found.bgpsec_path->flags, Attribute::kOptional)) {
    fault = "the BGPsec_PATH is wrongly flagged";
  } else if (!announced[0].nlri.empty() || !routes.family.tracked() ||
             routes.nlri.size() != 1 + (routes.nlri[0] + 7U) / 8) {
    fault = "a signed UPDATE must have one unicast prefix, in MP_REACH_NLRI";
  }
}

}  // namespace siglane::gateway
