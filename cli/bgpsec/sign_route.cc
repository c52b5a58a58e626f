// siglane bgpsec sign: one route, originated or passed on.

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "bgpsec/bgp/update.h"
#include "cli/bgpsec/commands.h"
#include "cli/calls/server_keys.h"
#include "cli/items/json_lines.h"

namespace siglane::cli {

absl::StatusOr<ExitCode> SignRoute(const BgpsecFlags& flags) {
  std::string octets;
  ByteView received;
  if (!flags.originate) {
    ASSIGN_OR_RETURN(octets, ReadOctets(flags));
    if (octets.starts_with("\xff\xff")) {
      return Invalid("give the BGPsec_PATH, and not the whole UPDATE");
    }
    ASSIGN_OR_RETURN(received, bgpsec::AttributeValue(AsBytes(octets)));
  }
  ASSIGN_OR_RETURN(Client client, client::Open(flags.call));
  ASSIGN_OR_RETURN(const Client::Key key,
                   FindServerKey(client, flags.key_id, SIGLANE_FOR_SIGNING));

  const bgpsec::Prefix& prefix = flags.prefix.value();
  siglane_sign_route_item item = {
      key.id.c_str(),
      {prefix.afi(), prefix.safi(), BytesOf(prefix.nlri()), BytesOf(received)},
      flags.session.local_as,
      flags.target_as,
      flags.pcount};
  if (flags.originate) item.flags |= SIGLANE_ORIGINATE;
  if (flags.pcount == 0) item.flags |= SIGLANE_ZERO_PCOUNT;
  const Client::Result result = client.Call(item);
  RETURN_IF_ERROR(client::ToStatus(*result));
  if (result->verdict != SIGLANE_SIGNED) {
    const uint32_t last = static_cast<uint32_t>(bgpsec::PathReason::kTooLong);
    std::string reason(Name(static_cast<bgpsec::PathReason>(
        result->reason <= last ? result->reason : 0)));
    std::ranges::replace(reason, '_', ' ');
    return Invalid("the route cannot be signed: ", reason);
  }

  const std::string hex =
      absl::BytesToHexString(std::string(ViewOf(result->output)));
  if (flags.json) {
    absl::PrintF("{\"prefix\":%s%s}\n", JsonString(prefix.ToText()),
                 JsonMember("bgpsec_path", hex));
  } else {
    absl::PrintF("%s\n", hex);
  }
  RETURN_IF_ERROR(FlushOutput());
  return kSuccess;
}

}  // namespace siglane::cli
