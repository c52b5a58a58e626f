#include "bgpsec/bgp/update.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "base/errors.h"
#include "base/status_macros.h"
#include "bgpsec/path/attribute.h"
#include "bgpsec/path/prefix.h"
#include "bgpsec/wire.h"

namespace siglane::bgpsec {
namespace {

absl::Status CheckHeader(ByteView message) {
  if (message.size() < kBgpHeaderSize ||
      std::count(message.begin(), message.begin() + kMarkerSize, 0xff) !=
          kMarkerSize) {
    return Invalid(
        "a BGP message begins with 16 octets of ff, a length and a type");
  }
  if (const size_t length = Load16(&message[kMarkerSize]);
      length != message.size()) {
    return Invalid("the BGP header gives a length of ", length,
                   ", but the message has ", message.size(), " octets");
  }
  if (const int type = message[kBgpHeaderSize - 1]; type != kBgpUpdate) {
    return Invalid("the BGP message is of type ", type, ", not an UPDATE");
  }
  return absl::OkStatus();
}

struct Attributes {
  bool has_as_path = false;
  std::optional<Attribute> reach;
  std::optional<Attribute> bgpsec;
};

// Of a repeated attribute the first counts (RFC 7606, section 3).
absl::StatusOr<Attributes> FindAttributes(ByteView bytes) {
  Attributes found;
  std::optional<Attribute> example;
  while (!bytes.empty()) {
    const std::optional<Attribute> attribute = Attribute::Take(bytes);
    if (!attribute) {
      return Invalid("a path attribute is cut short");
    }
    if (attribute->type == kAsPath) found.has_as_path = true;
    if (attribute->type == kAttributeType && !found.bgpsec)
      found.bgpsec = attribute;
    if (attribute->type == kExampleAttributeType && !example)
      example = attribute;
    if (attribute->type == kMpReachNlri) {
      if (found.reach) return Invalid("MP_REACH_NLRI is given twice");
      found.reach = attribute;
    }
  }
  if (!found.bgpsec && !found.has_as_path) found.bgpsec = example;
  return found;
}

std::optional<Prefix> PrefixOf(const Route& route) {
  return Prefix::FromNlri(route.afi, route.safi, route.nlri);
}

// Adds a copy of `route` for each prefix in its `nlri`.
absl::Status AddPrefixes(Route route, bool add_path,
                         std::vector<Route>& routes) {
  const size_t start = add_path ? 4 : 0;
  for (ByteView rest = route.nlri; !rest.empty();) {
    const size_t size = rest.size() > start ? 1 + (rest[start] + 7) / 8 : 1;
    if (rest.size() < start + size) {
      return Invalid("a prefix is cut short");
    }
    route.nlri = rest.subspan(start, size);
    // A signed route gets a verdict of its own for that.
    if (route.bgpsec_path.empty() && !PrefixOf(route)) {
      return Invalid("a prefix is longer than an address of its family");
    }
    routes.push_back(route);
    rest.remove_prefix(start + size);
  }
  return absl::OkStatus();
}

absl::Status AddReachable(ByteView reach, ByteView path, bool add_path,
                          std::vector<Route>& routes) {
  // AFI, SAFI, the next hop with its length, and a reserved octet.
  if (reach.size() < 5 || reach.size() - 5 < reach[3]) {
    return Invalid("MP_REACH_NLRI is cut short");
  }
  const Route route{Load16(reach.data()), reach[2], reach.subspan(5 + reach[3]),
                    path};
  if (Prefix::IsSupported(route.afi, route.safi)) {
    return AddPrefixes(route, add_path, routes);
  }
  if (!path.empty()) routes.push_back(route);
  return absl::OkStatus();
}

std::string_view FindFault(const Attributes& attributes, size_t routes,
                           bool has_plain_nlri) {
  const Attribute& bgpsec = *attributes.bgpsec;
  if (attributes.has_as_path)
    return "the UPDATE has both AS_PATH and BGPsec_PATH";
  if (bgpsec.value.empty()) return "the BGPsec_PATH is empty";
  if ((bgpsec.flags & (Attribute::kOptional | Attribute::kTransitive)) !=
      Attribute::kOptional) {
    return "the BGPsec_PATH is not flagged optional and non-transitive";
  }
  if (has_plain_nlri) return "a signed prefix lies outside MP_REACH_NLRI";
  if (routes > 1) return "the signed UPDATE has more than one prefix";
  return {};
}

bool IsDefaultRoute(const Route& route) {
  return route.nlri.size() == 1 && route.nlri[0] == 0;
}

// What no router sends: one prefix twice, or bits set past a prefix's length.
bool LooksInvented(const std::vector<Route>& routes) {
  std::set<std::pair<uint32_t, std::string_view>> seen;
  return std::ranges::any_of(routes, [&seen](const Route& route) {
    const std::optional<Prefix> prefix = PrefixOf(route);
    return !prefix || prefix->nlri() != route.nlri ||
           !seen.emplace(route.afi, AsChars(route.nlri)).second;
  });
}

}  // namespace

absl::StatusOr<Update> ParseUpdate(ByteView message, bool add_path) {
  RETURN_IF_ERROR(CheckHeader(message));
  ByteView rest = message.subspan(kBgpHeaderSize);
  if (!TakeCounted(rest)) {
    return Invalid("the withdrawn routes overrun the UPDATE");
  }
  const std::optional<ByteView> bytes = TakeCounted(rest);
  if (!bytes) return Invalid("the path attributes overrun the UPDATE");
  ASSIGN_OR_RETURN(const Attributes attributes, FindAttributes(*bytes));

  Update update;
  const ByteView path =
      attributes.bgpsec ? attributes.bgpsec->value : ByteView();
  absl::Status status = AddPrefixes({kAfiIpv4, kSafiUnicast, rest, path},
                                    add_path, update.routes);
  if (attributes.reach) {
    status.Update(
        AddReachable(attributes.reach->value, path, add_path, update.routes));
  }
  if (!status.ok()) return status;
  if (attributes.bgpsec) {
    update.fault = FindFault(attributes, update.routes.size(), !rest.empty());
  }
  return update;
}

PathIds GuessPathIds(ByteView message, const absl::StatusOr<Update>& plain) {
  // An identifier is a small number, whose zero octets read as default routes.
  if (plain.ok() && (plain->routes.size() < 2 ||
                     std::ranges::none_of(plain->routes, IsDefaultRoute))) {
    return PathIds::kNone;
  }
  const absl::StatusOr<Update> other = ParseUpdate(message, /*add_path=*/true);
  if (!other.ok()) return PathIds::kNone;
  return !plain.ok() || LooksInvented(plain->routes) ? PathIds::kEvident
                                                     : PathIds::kPossible;
}

absl::StatusOr<ByteView> AttributeValue(ByteView attribute) {
  if (attribute.empty() || (attribute[0] & Attribute::kOptional) == 0)
    return attribute;
  const std::optional<Attribute> taken = Attribute::Take(attribute);
  if (!taken || !attribute.empty()) {
    return Invalid(
        "the attribute's length is not that of the octets that follow");
  }
  if (taken->type != kAttributeType && taken->type != kExampleAttributeType) {
    return Invalid("the attribute is of type ", int{taken->type},
                   ", not BGPsec_PATH (33)");
  }
  return taken->value;
}

}  // namespace siglane::bgpsec
