// siglane bgpsec explain: one route's validation, hop by hop.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/status_macros.h"
#include "bgpsec/bgp/update.h"
#include "cli/bgpsec/commands.h"
#include "cli/bgpsec/verdict.h"
#include "cli/items/json_lines.h"

namespace siglane::cli {
namespace {

using bgpsec::HopExplanation;

// The result points into `octets` and `flags`, and has a route.
absl::StatusOr<bgpsec::Update> FindRoutes(const BgpsecFlags& flags,
                                          std::string_view octets) {
  if (octets.starts_with("\xff\xff")) {
    if (flags.prefix) {
      return Invalid(
          "an UPDATE has its own prefix; --prefix goes with an attribute");
    }
    auto update = bgpsec::ParseUpdate(AsBytes(octets), flags.add_path);
    if (!flags.add_path && bgpsec::GuessPathIds(AsBytes(octets), update) ==
                               bgpsec::PathIds::kEvident) {
      return Invalid(bgpsec::kNeedsAddPath);
    }
    if (!update.ok() || !update->routes.empty()) return update;
    return Invalid("the UPDATE announces no IPv4 or IPv6 route");
  }
  if (!flags.prefix) {
    return Invalid(
        "give an UPDATE from its marker of 16 octets of ff, or an attribute "
        "with --prefix");
  }
  ASSIGN_OR_RETURN(const auto value, bgpsec::AttributeValue(AsBytes(octets)));
  const bgpsec::Prefix& prefix = *flags.prefix;
  return bgpsec::Update{
      .routes = {{prefix.afi(), prefix.safi(), prefix.nlri(), value}},
      .fault = value.empty() ? "the BGPsec_PATH is empty" : ""};
}

// Unless the user names the peer, it is the newest hop's AS.
bgpsec::ValidationOptions SessionOf(bgpsec::ValidationOptions session,
                                    const bgpsec::Route& route) {
  SettleInternal(session);
  if (session.internal || session.peer_as) return session;
  bgpsec::Path path;
  if (bgpsec::Path::Parse(route.bgpsec_path, path) ==
      bgpsec::PathFault::kNone) {
    // AS 0 is no one's peer, so any other shows the mismatch.
    session.peer_as = std::max(path.newest().asn, uint32_t{1});
  } else {
    session.internal = true;
  }
  return session;
}

std::string FlagsText(const bgpsec::PathSegment& segment) {
  return absl::StrFormat("%02X%s", segment.flags,
                         segment.in_confederation() ? " confed" : "");
}

void PrintText(const bgpsec::Update& update,
               const bgpsec::Explanation& explanation) {
  const bgpsec::Route& route = update.routes.front();
  const size_t others = update.routes.size() - 1;
  absl::PrintF("%s%s: %s\n", PrefixText(route),
               others == 0 ? "" : absl::StrCat(" and ", others, " more"),
               VerdictText(route, explanation.result, update.fault));
  if (explanation.hops.empty()) return;

  constexpr char kRow[] = "%3s  %-10s  %-10s  %6s  %-9s  %-40s  %s\n";
  absl::PrintF("\n");
  absl::PrintF(kRow, "Hop", "AS", "To AS", "pCount", "Flags", "SKI", "Verdict");
  for (const HopExplanation& hop : explanation.hops) {
    std::string verdict(Name(hop.verdict));
    std::ranges::replace(verdict, '_', ' ');
    absl::PrintF(kRow, std::to_string(hop.hop), std::to_string(hop.segment.asn),
                 std::to_string(hop.target_as),
                 std::to_string(hop.segment.pcount), FlagsText(hop.segment),
                 hop.ski ? UpperHex(AsChars(*hop.ski)) : "-", verdict);
  }
}

void PrintJson(const bgpsec::Update& update,
               const bgpsec::Explanation& explanation) {
  const auto append_hop = [](std::string* out, const HopExplanation& hop) {
    absl::StrAppendFormat(
        out, R"({"hop":%d,"asn":%d,"target_as":%d,"pcount":%d,"flags":%d%s%s})",
        hop.hop, hop.segment.asn, hop.target_as, hop.segment.pcount,
        hop.segment.flags,
        hop.ski ? JsonMember("ski", UpperHex(AsChars(*hop.ski))) : "",
        JsonMember("verdict", Name(hop.verdict)));
  };
  const bgpsec::Route& route = update.routes.front();
  absl::PrintF("{\"prefix\":%s%s,\"hops\":[%s]}\n",
               JsonString(PrefixText(route)),
               VerdictJson(route, explanation.result, update.fault),
               absl::StrJoin(explanation.hops, ",", append_hop));
}

}  // namespace

absl::StatusOr<ExitCode> ExplainRoute(const BgpsecFlags& flags, Judge& judge) {
  ASSIGN_OR_RETURN(const std::string octets, ReadOctets(flags));
  ASSIGN_OR_RETURN(const bgpsec::Update update, FindRoutes(flags, octets));

  // Several routes in one UPDATE are all unsigned or all malformed.
  const bgpsec::Route& route = update.routes.front();
  ASSIGN_OR_RETURN(bgpsec::Explanation explanation,
                   judge.Explain(SessionOf(flags.session, route), route));
  if (!update.fault.empty()) explanation.result = kFaultyUpdate;

  (flags.json ? PrintJson : PrintText)(update, explanation);
  RETURN_IF_ERROR(FlushOutput());
  return explanation.result.state == bgpsec::PathState::kValid ? kSuccess
                                                               : kNotValid;
}

}  // namespace siglane::cli
