#include "cli/bgpsec/verdict.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "bgpsec/path/attribute.h"
#include "bgpsec/path/prefix.h"
#include "cli/items/json_lines.h"

namespace siglane::cli {
namespace {

using bgpsec::PathReason;

// Empty if there is no reason.
std::string Detail(const bgpsec::Route& route, const bgpsec::PathResult& result,
                   std::string_view update_fault) {
  if (!update_fault.empty()) return std::string(update_fault);
  const auto hop = [&result] {
    return absl::StrCat("hop ", result.hop, " (AS", result.asn, ")");
  };
  switch (result.reason) {
    case PathReason::kNone:
      break;
    case PathReason::kBadSignature:
      return "the signature of " + hop() + " does not verify";
    case PathReason::kKeyNotFound:
      return "no router key has the AS and SKI of " + hop();
    case PathReason::kUnsupportedSuite:
      return "no Signature_Block is of suite 1 (ECDSA P-256)";
    case PathReason::kNoPath:
      return "there is no BGPsec_PATH";
    case PathReason::kBadAttribute:
    case PathReason::kTooLong: {
      bgpsec::Path path;
      return std::string(
          Describe(bgpsec::Path::Parse(route.bgpsec_path, path)));
    }
    case PathReason::kBadPrefix:
      return "the prefix is not a unicast or multicast one of IPv4 or IPv6";
    case PathReason::kPeerAsMismatch:
      return hop() + " is the newest, but is not the peer's AS";
    case PathReason::kConfederationFlag:
      return "the confederation flag of " + hop() + " does not fit this peer";
    case PathReason::kZeroPcount:
      return hop() + " has a pCount of 0, which this peer may not send";
    case PathReason::kAsLoop:
      return hop() + " is the local AS, so the path is a loop";
  }
  return "";
}

}  // namespace

std::string PrefixText(const bgpsec::Route& route) {
  if (const auto prefix =
          bgpsec::Prefix::FromNlri(route.afi, route.safi, route.nlri)) {
    return prefix->ToText();
  }
  constexpr size_t kShown = 40;
  return absl::StrCat("AFI ", route.afi, " SAFI ", route.safi, " NLRI ",
                      absl::BytesToHexString(
                          std::string(AsChars(route.nlri).substr(0, kShown))),
                      route.nlri.size() > kShown ? "..." : "");
}

std::string VerdictText(const bgpsec::Route& route,
                        const bgpsec::PathResult& result,
                        std::string_view update_fault) {
  std::string text(Name(result.state));
  std::ranges::replace(text, '_', ' ');
  const std::string detail = Detail(route, result, update_fault);
  return detail.empty() ? text : text + ": " + detail;
}

std::string VerdictJson(const bgpsec::Route& route,
                        const bgpsec::PathResult& result,
                        std::string_view update_fault) {
  std::string json = JsonMember("state", Name(result.state));
  if (result.reason == PathReason::kNone) return json;
  json += JsonMember("reason", Name(result.reason));
  if (result.hop != 0) {
    absl::StrAppend(&json, ",\"hop\":", result.hop, ",\"asn\":", result.asn);
  }
  return json + JsonMember("detail", Detail(route, result, update_fault));
}

}  // namespace siglane::cli
