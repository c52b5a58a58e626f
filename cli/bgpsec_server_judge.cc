#include <algorithm>

#include "cli/bgpsec_judge.h"
#include "client/client.h"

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

v1::ValidatePathsRequest ToRequest(const ValidationOptions& options,
                                   absl::Span<const Route> routes) {
  v1::ValidatePathsRequest request;
  request.set_local_as(options.local_as);
  if (options.peer_as) request.set_peer_as(*options.peer_as);
  if (options.internal) request.set_internal(true);
  request.set_allow_zero_pcount(options.allow_zero_pcount);
  request.set_peer_in_confederation(options.peer_in_confederation);
  if (options.confederation_id) {
    request.set_confederation_id(*options.confederation_id);
  }
  for (const Route& route : routes) {
    v1::Route& sent = *request.add_routes();
    sent.set_afi(route.afi);
    sent.set_safi(route.safi);
    sent.set_nlri(std::string(AsChars(route.nlri)));
    sent.set_bgpsec_path(std::string(AsChars(route.bgpsec_path)));
  }
  return request;
}

// A state that this version does not know is not valid.
PathResult FromWire(const v1::PathResult& wire) {
  PathResult result{PathState::kNotValid, PathReason::kNone, wire.hop(),
                    wire.asn()};
  if (wire.state() >= v1::PATH_STATE_VALID &&
      wire.state() <= v1::PATH_STATE_MALFORMED) {
    result.state = static_cast<PathState>(wire.state());
  }
  if (wire.reason() > 0 && wire.reason() <= v1::PATH_REASON_TOO_LONG) {
    result.reason = static_cast<PathReason>(wire.reason());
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
  explicit ServerJudge(const client::CallOptions& options) : client_(options) {}

  absl::StatusOr<std::vector<PathResult>> Validate(
      const ValidationOptions& options,
      absl::Span<const Route> routes) override {
    const auto response = client_.Validate(ToRequest(options, routes));
    if (!response.ok()) return response.status();
    key_set_id_ = response->key_set_id();
    std::vector<PathResult> results(routes.size());
    std::ranges::transform(response->results(), results.begin(), FromWire);
    return results;
  }

  absl::StatusOr<Explanation> Explain(const ValidationOptions& options,
                                      const Route& route) override {
    const auto whole = Validate(options, {&route, 1});
    if (!whole.ok()) return whole.status();
    Explanation explanation{.result = whole->front()};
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
    absl::Status status = JudgeHops(route, suffixes, explanation.hops);
    if (!status.ok()) return status;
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
      const auto results = Validate(options, {&route, 1});
      if (!results.ok()) return results.status();
      if (key_set_id_ != first_key_set_id) {
        return absl::AbortedError(
            "the server's router keys changed meanwhile; try again");
      }
      next +=
          NoteVerdicts(results->front(), absl::MakeSpan(hops).subspan(next));
    }
    return absl::OkStatus();
  }

  client::Client client_;
  uint64_t key_set_id_ = 0;  // Of the last response.
};

}  // namespace

std::unique_ptr<Judge> MakeServerJudge(const client::CallOptions& options) {
  return std::make_unique<ServerJudge>(options);
}

}  // namespace siglane::cli
