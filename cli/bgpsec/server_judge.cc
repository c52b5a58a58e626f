#include <algorithm>

#include "base/status_macros.h"
#include "cli/bgpsec/judge.h"

namespace siglane::cli {
namespace {

using bgpsec::Explanation;
using bgpsec::HopExplanation;
using bgpsec::HopVerdict;
using bgpsec::Path;
using bgpsec::PathReason;
using bgpsec::PathResult;
using bgpsec::PathState;
using bgpsec::Route;
using bgpsec::ValidationOptions;

siglane_validate_route_item ToItem(const ReceivedRoute& received) {
  const auto& [session, route] = received;
  siglane_validate_route_item item = {
      .route = {route.afi, route.safi, BytesOf(route.nlri),
                BytesOf(route.bgpsec_path)},
      .local_as = session.local_as,
      .peer_as = session.peer_as.value_or(0),
      .confederation_id = session.confederation_id.value_or(0)};
  if (session.internal) item.flags |= SIGLANE_INTERNAL_PEER;
  if (session.allow_zero_pcount) item.flags |= SIGLANE_ALLOW_ZERO_PCOUNT;
  if (session.peer_in_confederation) {
    item.flags |= SIGLANE_PEER_IN_CONFEDERATION;
  }
  return item;
}

PathResult FromResult(const siglane_result& given) {
  PathResult result{PathState::kNotValid, PathReason::kNone, given.hop,
                    given.asn};
  if (given.verdict == SIGLANE_VALID) result.state = PathState::kValid;
  if (given.verdict == SIGLANE_UNSIGNED) result.state = PathState::kUnsigned;
  if (given.verdict == SIGLANE_MALFORMED) result.state = PathState::kMalformed;
  if (given.reason <= static_cast<uint32_t>(PathReason::kTooLong)) {
    result.reason = static_cast<PathReason>(given.reason);
  }
  return result;
}

// The attribute as the newest hop of `path` sent it.
std::vector<uint8_t> ValueOf(const Path& path) {
  const bgpsec::SignatureSegment newest = path.newest_signature();
  std::vector<uint8_t> value(
      ExtendedSize(path.Older(), newest.signature().size()));
  WriteExtended(path.Older(), path.newest(), newest.ski(), newest.signature(),
                value.data());
  return value;
}

uint32_t AsOutside(const std::vector<HopExplanation>& hops) {
  uint32_t asn = 1;
  while (std::ranges::any_of(
      hops, [asn](const auto& hop) { return hop.segment.asn == asn; })) {
    ++asn;
  }
  return asn;
}

// Notes what `result` shows of `hops`, which are newest first, and gives how
// many of them need no further call.
size_t NoteVerdicts(const PathResult& result, absl::Span<HopExplanation> hops) {
  if (result.state == PathState::kValid) {
    for (HopExplanation& hop : hops) hop.verdict = HopVerdict::kValid;
    return hops.size();
  }
  if (result.hop == 0 || result.hop > hops.size()) return 1;
  const size_t failed = hops.size() - result.hop;
  if (result.reason == PathReason::kKeyNotFound) {
    // Keys are sought before any signature is checked, and every newer hop's
    // path holds this one, so no call can tell of those.
    hops[failed].verdict = HopVerdict::kKeyNotFound;
  } else if (result.reason == PathReason::kBadSignature) {
    for (HopExplanation& hop : hops.first(failed)) {
      hop.verdict = HopVerdict::kValid;
    }
    hops[failed].verdict = HopVerdict::kBadSignature;
  } else {
    return 1;
  }
  return failed + 1;
}

class ServerJudge : public Judge {
 public:
  explicit ServerJudge(Client client) : client_(std::move(client)) {}

  absl::StatusOr<std::vector<PathResult>> Validate(
      absl::Span<const ReceivedRoute> routes) override {
    std::vector<siglane_validate_route_item> items(routes.size());
    std::ranges::transform(routes, items.begin(), ToItem);
    std::vector<PathResult> results;
    for (const Client::Result& result : client_.Call(items)) {
      if (result->status != SIGLANE_OK) return client::ToStatus(*result);
      key_set_id_ = result->key_set_id;
      results.push_back(FromResult(*result));
    }
    return results;
  }

  absl::StatusOr<Explanation> Explain(const ValidationOptions& options,
                                      const Route& route) override {
    ASSIGN_OR_RETURN(const auto whole, Validate({{options, route}}));
    Explanation explanation{.result = whole.front()};
    if (route.bgpsec_path.empty()) return explanation;
    Path path;
    explanation.attribute_fault =
        Describe(Path::Parse(route.bgpsec_path, path));

    std::vector<Path> suffixes;
    for (uint32_t target_as = options.local_as; !path.empty();
         path = path.Older()) {
      HopExplanation& hop = explanation.hops.emplace_back(
          HopExplanation{static_cast<uint32_t>(path.hops()), path.newest(),
                         target_as, std::nullopt, HopVerdict::kNotChecked});
      target_as = hop.segment.asn;
      if (!path.supported()) continue;
      hop.ski = path.newest_signature().ski();
      suffixes.push_back(path);
    }
    if (explanation.result.reason == PathReason::kBadPrefix) return explanation;
    RETURN_IF_ERROR(JudgeHops(route, suffixes, explanation.hops));
    return explanation;
  }

 private:
  // Validates the path as each hop sent it, from the newest of which nothing is
  // known yet.
  absl::Status JudgeHops(Route route, const std::vector<Path>& suffixes,
                         std::vector<HopExplanation>& hops) {
    const uint64_t first_key_set_id = key_set_id_;
    // Only signatures matter here, so the session is one whose rules refuse as
    // little as they can: internal, and with loops sought for an absent AS.
    ValidationOptions options{.internal = true,
                              .confederation_id = AsOutside(hops)};
    for (size_t next = 0; next < suffixes.size();) {
      options.local_as = hops[next].target_as;
      if (options.local_as == 0) {
        ++next;
        continue;
      }
      const std::vector<uint8_t> value = ValueOf(suffixes[next]);
      route.bgpsec_path = value;
      ASSIGN_OR_RETURN(const auto results, Validate({{options, route}}));
      if (key_set_id_ != first_key_set_id) {
        return absl::AbortedError(
            "the server's router keys changed meanwhile; try again");
      }
      next += NoteVerdicts(results.front(), absl::MakeSpan(hops).subspan(next));
    }
    return absl::OkStatus();
  }

  Client client_;
  uint64_t key_set_id_ = 0;  // Of the last response.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Judge>> MakeServerJudge(
    const client::CallOptions& options) {
  ASSIGN_OR_RETURN(Client opened, client::Open(options));
  return std::make_unique<ServerJudge>(std::move(opened));
}

}  // namespace siglane::cli
