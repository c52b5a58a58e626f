#include "bgpsec/path/path_signer.h"

#include <optional>

#include "base/errors.h"
#include "base/status_macros.h"
#include "bgpsec/path/hashed_octets.h"
#include "bgpsec/path/prefix.h"
#include "precompute/signer.h"

namespace siglane::bgpsec {
namespace {

// What becomes of a route. If it is signed, `prefix` and `path` are set.
struct Plan {
  SignState state;
  PathReason reason;
  std::optional<Prefix> prefix;
  Path path;
};

Plan MakePlan(const SignOptions& options, const Route& route) {
  if (route.bgpsec_path.empty() && !options.originate) {
    return {SignState::kSendUnsigned, PathReason::kNoPath};
  }
  const auto prefix = Prefix::FromNlri(route.afi, route.safi, route.nlri);
  if (!prefix) return {SignState::kMalformed, PathReason::kBadPrefix};

  Path path;
  if (!route.bgpsec_path.empty()) {
    const PathFault fault = Path::Parse(route.bgpsec_path, path);
    if (fault == PathFault::kTooManyHops) {
      return {SignState::kMalformed, PathReason::kTooLong};
    }
    if (fault != PathFault::kNone) {
      return {SignState::kMalformed, PathReason::kBadAttribute};
    }
  }
  const bool supported = path.supported();
  if (options.confederation == Confederation::kLeaving) {
    while (!path.empty() && path.newest().in_confederation())
      path = path.Older();
  }

  if (options.originate && !path.empty()) {
    return {SignState::kMalformed, PathReason::kBadAttribute};
  }
  if (!supported)
    return {SignState::kSendUnsigned, PathReason::kUnsupportedSuite};
  if (!options.originate && path.empty()) {
    return {SignState::kSendUnsigned, PathReason::kNoPath};
  }
  if (path.hops() == kMaxHops ||
      ExtendedSize(path, MaxSignatureSize(kP256)) > kMaxAttributeSize) {
    return {SignState::kMalformed, PathReason::kTooLong};
  }
  return {SignState::kSigned, PathReason::kNone, prefix, path};
}

// Never shrinks, so that the bytes are not cleared again on every call.
uint8_t* Room(std::vector<uint8_t>& buffer, size_t size) {
  if (buffer.size() < size) buffer.resize(size);
  return buffer.data();
}

}  // namespace

absl::Status SignOptions::Check() const {
  if (local_as == 0) return Invalid("local_as is missing or 0");
  if (target_as == 0) return Invalid("target_as is missing or 0");
  if (pcount > 255) return Invalid("pcount is over 255");
  if (confederation < Confederation::kNone ||
      confederation > Confederation::kLeaving) {
    return Invalid("confederation has an unknown value");
  }
  return absl::OkStatus();
}

size_t MaxSignedSize(const SignOptions& options, const Route& route) {
  const Plan plan = MakePlan(options, route);
  if (plan.state != SignState::kSigned) return 0;
  return ExtendedSize(plan.path, MaxSignatureSize(kP256));
}

absl::StatusOr<absl::Span<const SignedPath>> PathSigner::Sign(
    Signer& signer, const PrivateKey& key, const SignOptions& options,
    absl::Span<const Route> routes) {
  RETURN_IF_ERROR(options.Check());
  signatures_.resize(Prepare(signer.backend(), options, routes).size());
  if (!digests_.empty()) {
    RETURN_IF_ERROR(
        signer.Sign(key, Hash::kSha256, digests_, absl::MakeSpan(signatures_)));
  }
  return Finish(key.public_key().ComputeSki(), signatures_);
}

absl::Span<const Digest> PathSigner::Prepare(const Backend& backend,
                                             const SignOptions& options,
                                             absl::Span<const Route> routes) {
  const bool flagged = options.confederation == Confederation::kWithin;
  segment_ = {static_cast<uint8_t>(options.pcount),
              flagged ? PathSegment::kConfederationFlag : uint8_t{0},
              options.local_as};
  results_.clear();
  paths_.clear();
  prefixes_.clear();
  size_t size = 0;
  for (const Route& route : routes) {
    const Plan plan = MakePlan(options, route);
    results_.push_back({plan.state, plan.reason});
    if (plan.state != SignState::kSigned) continue;
    size += HashedSize(plan.path, *plan.prefix);
    paths_.push_back(plan.path);
    prefixes_.push_back(*plan.prefix);
  }

  uint8_t* out = Room(octets_, size);
  digests_.resize(paths_.size());
  hash_jobs_.clear();
  for (size_t i = 0; i < paths_.size(); ++i) {
    const ByteView octets = LayOutHashedOctets(
        paths_[i], segment_, options.target_as, prefixes_[i], out);
    hash_jobs_.push_back({octets, &digests_[i]});
    out += octets.size();
  }
  backend.HashEachVartime(kP256, hash_jobs_);
  return digests_;
}

absl::Span<const SignedPath> PathSigner::Finish(
    const Ski& ski, absl::Span<const Signature> signatures) {
  size_t bound = 0;
  for (const Path& path : paths_)
    bound += ExtendedSize(path, MaxSignatureSize(kP256));
  uint8_t* out = Room(output_, bound);

  size_t next = 0;
  for (SignedPath& result : results_) {
    if (result.state != SignState::kSigned) continue;
    uint8_t der[MaxSignatureSize(kP256)];
    const size_t der_size = signatures[next].Encode(kP256, Encoding::kDer, der);
    const size_t size =
        WriteExtended(paths_[next], segment_, ski, {der, der_size}, out);
    result.bgpsec_path = {out, size};
    out += size;
    ++next;
  }
  return results_;
}

}  // namespace siglane::bgpsec
