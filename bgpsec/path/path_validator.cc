#include "bgpsec/path/path_validator.h"

#include <algorithm>

#include "base/errors.h"
#include "bgpsec/path/hashed_octets.h"
#include "bgpsec/path/prefix.h"
#include "precompute/tables/verifier.h"

namespace siglane::bgpsec {
namespace {

// Each round takes this many times the hops of the round before, so that 255
// hops need five rounds, and a forged hop wastes at most four times the work
// that the good hops in front of it cost.
constexpr size_t kRoundGrowth = 4;

PathResult Malformed(PathReason reason, const Path& path, size_t hop) {
  return {PathState::kMalformed, reason, static_cast<uint32_t>(hop),
          path.segment(hop).asn};
}

// Checks 2 and 5 to 7, which are made where a route enters the AS.
std::optional<PathResult> CheckEdge(const ValidationOptions& options,
                                    const Path& path) {
  const PathSegment newest = path.newest();
  if (newest.asn != options.peer_as) {
    return Malformed(PathReason::kPeerAsMismatch, path, path.hops());
  }
  if (options.peer_in_confederation) {
    if (!newest.in_confederation()) {
      return Malformed(PathReason::kConfederationFlag, path, path.hops());
    }
  } else {
    for (size_t hop = path.hops(); hop > 0; --hop) {
      if (path.segment(hop).in_confederation()) {
        return Malformed(PathReason::kConfederationFlag, path, hop);
      }
    }
  }
  if (newest.pcount == 0 && !options.allow_zero_pcount) {
    return Malformed(PathReason::kZeroPcount, path, path.hops());
  }
  return std::nullopt;
}

// Check 8. A segment with a pCount of 0 is no part of the AS_PATH.
std::optional<PathResult> CheckLoop(const ValidationOptions& options,
                                    const Path& path) {
  const uint32_t public_as =
      options.confederation_id.value_or(options.local_as);
  for (size_t hop = path.hops(); hop > 0; --hop) {
    const PathSegment segment = path.segment(hop);
    const uint32_t ours =
        segment.in_confederation() ? options.local_as : public_as;
    if (segment.asn == ours && segment.pcount != 0) {
      return Malformed(PathReason::kAsLoop, path, hop);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<PathResult> CheckForm(const ValidationOptions& options,
                                    ByteView value, Path& path) {
  if (const PathFault fault = Path::Parse(value, path);
      fault != PathFault::kNone) {
    return PathResult{PathState::kMalformed, fault == PathFault::kTooManyHops
                                                 ? PathReason::kTooLong
                                                 : PathReason::kBadAttribute};
  }
  if (!options.internal) {
    if (auto failure = CheckEdge(options, path)) return failure;
  }
  if (auto failure = CheckLoop(options, path)) return failure;
  if (!path.supported()) {
    return PathResult{PathState::kUnsigned, PathReason::kUnsupportedSuite};
  }
  return std::nullopt;
}

absl::Status ValidationOptions::Check() const {
  if (local_as == 0) return Invalid("local_as is missing or 0");
  if (peer_as.has_value() == internal) {
    return Invalid("give either peer_as, or internal set to true");
  }
  if (peer_as == 0u) return Invalid("peer_as is 0");
  if (confederation_id == 0u) {
    return Invalid("confederation_id is 0");
  }
  return absl::OkStatus();
}

PathValidator::PathValidator(Verifier& verifier)
    : verifier_(verifier),
      layouts_(std::make_unique_for_overwrite<uint8_t[]>(kLayoutBytes)) {
  static_assert(kLayoutBytes > 2 * kMaxAttributeSize);
  static_assert(kBatchSize >= kMaxKeysPerId);
  items_.reserve(kBatchSize);
}

ValidationCounts PathValidator::Validate(const ValidationOptions& options,
                                         const RouterKeySet& keys,
                                         absl::Span<const Route> routes,
                                         absl::Span<PathResult> results) {
  counts_ = {};
  for (size_t i = 0; i < routes.size(); ++i) {
    Admit(options, keys, routes[i], results[i]);
  }
  CheckPending();
  return counts_;
}

void PathValidator::Admit(const ValidationOptions& options,
                          const RouterKeySet& keys, const Route& route,
                          PathResult& result) {
  if (route.bgpsec_path.empty()) {
    result = {PathState::kUnsigned, PathReason::kNoPath};
    return;
  }
  const auto prefix = Prefix::FromNlri(route.afi, route.safi, route.nlri);
  if (!prefix) {
    result = {PathState::kMalformed, PathReason::kBadPrefix};
    return;
  }
  Path path;
  if (const auto decided = CheckForm(options, route.bgpsec_path, path)) {
    result = *decided;
    return;
  }

  const Path older = path.Older();
  // Counting the whole attribute bounds the queues as well as the layouts.
  const size_t room =
      std::max(HashedSize(older, *prefix), route.bgpsec_path.size());
  if (room > kLayoutBytes - layouts_used_) CheckPending();

  // The keys are fetched from memory while the path is laid out.
  for (Path rest = older; !rest.empty(); rest = rest.Older()) {
    keys.Prefetch({rest.newest().asn, rest.newest_signature().ski()});
  }
  const ByteView octets =
      LayOutHashedOctets(older, path.newest(), options.local_as, *prefix,
                         &layouts_[layouts_used_]);

  const size_t first_keys = hop_keys_.size();
  for (Path rest = path; !rest.empty(); rest = rest.Older()) {
    const uint32_t asn = rest.newest().asn;
    const HopKeys found = keys.Find({asn, rest.newest_signature().ski()});
    if (found.empty()) {
      hop_keys_.resize(first_keys);
      result = {PathState::kNotValid, PathReason::kKeyNotFound,
                static_cast<uint32_t>(rest.hops()), asn};
      return;
    }
    hop_keys_.push_back(found);
  }

  layouts_used_ += room;
  // It stays so only if CheckPending finds no fault at any hop.
  result = {PathState::kValid};
  pending_.push_back({path, octets, first_keys, 1, &result});
}

void PathValidator::CheckPending() {
  while (!pending_.empty()) {
    for (Pending& pending : pending_) {
      AddHops(pending, std::min(pending.quota, pending.unchecked.hops()));
      pending.quota *= kRoundGrowth;
    }
    RunBatch();
    std::erase_if(pending_, [](const Pending& pending) {
      return pending.unchecked.empty() ||
             pending.result->state != PathState::kValid;
    });
  }
  hop_keys_.clear();
  layouts_used_ = 0;
}

void PathValidator::AddHops(Pending& pending, size_t count) {
  for (; count > 0; --count) {
    const Path& path = pending.unchecked;
    const HopKeys keys = hop_keys_[pending.next_keys++];
    if (items_.size() + keys.size() > kBatchSize) RunBatch();

    const auto signature = Signature::Parse(
        kP256, Encoding::kDer, path.newest_signature().signature());
    checks_.push_back({pending.result, static_cast<uint32_t>(path.hops()),
                       path.newest().asn, signature ? keys.size() : 0});
    if (!signature) return;  // A check without items fails the route.

    for (const RouterKey& key : keys) {
      items_.push_back({&key.key, {}, *signature});
    }
    // items_ never outgrows its capacity, so the address holds.
    hash_jobs_.push_back(
        {pending.octets, &items_[items_.size() - keys.size()].digest});
    pending.unchecked = path.Older();
    if (!pending.unchecked.empty()) {
      pending.octets = OlderHashedOctets(pending.octets);
    }
  }
}

void PathValidator::RunBatch() {
  if (!items_.empty()) {
    verifier_.backend().HashEachVartime(kP256, hash_jobs_);
    VerifyItem* first = items_.data();
    for (const HopCheck& check : checks_) {
      for (size_t i = 1; i < check.items; ++i) first[i].digest = first->digest;
      first += check.items;
    }
    verifier_.VerifyVartime(items_,
                            absl::MakeSpan(valid_.data(), items_.size()));
    counts_.signatures += items_.size();
    ++counts_.batches;
  }
  // A route's checks come newest first, so its first failure is the one to
  // keep.
  const bool* valid = valid_.data();
  for (const HopCheck& check : checks_) {
    const bool* end = valid + check.items;
    if (std::find(valid, end, true) == end &&
        check.result->state == PathState::kValid) {
      *check.result = {PathState::kNotValid, PathReason::kBadSignature,
                       check.hop, check.asn};
    }
    valid = end;
  }
  checks_.clear();
  items_.clear();
  hash_jobs_.clear();
}

}  // namespace siglane::bgpsec
