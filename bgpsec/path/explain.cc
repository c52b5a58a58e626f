#include "bgpsec/path/explain.h"

#include "bgpsec/path/hashed_octets.h"
#include "bgpsec/path/prefix.h"
#include "precompute/tables/verifier.h"

namespace siglane::bgpsec {
namespace {

HopVerdict JudgeNewest(Verifier& verifier, const RouterKeySet& keys,
                       const Path& path, uint32_t target_as,
                       const Prefix& prefix) {
  const SignatureSegment segment = path.newest_signature();
  const auto candidates = keys.Find({path.newest().asn, segment.ski()});
  if (candidates.empty()) return HopVerdict::kKeyNotFound;
  const auto signature =
      Signature::Parse(kP256, Encoding::kDer, segment.signature());
  if (!signature) return HopVerdict::kBadSignature;

  std::vector<uint8_t> octets(HashedSize(path.Older(), prefix));
  LayOutHashedOctets(path.Older(), path.newest(), target_as, prefix,
                     octets.data());
  const Digest digest = Digest::OfMessage(kP256, Hash::kSha256, octets);
  for (const RouterKey& candidate : candidates) {
    const VerifyItem item{&candidate.key, digest, *signature};
    bool valid = false;
    verifier.VerifyVartime({&item, 1}, {&valid, 1});
    if (valid) return HopVerdict::kValid;
  }
  return HopVerdict::kBadSignature;
}

}  // namespace

std::string_view Name(HopVerdict verdict) {
  constexpr std::string_view kNames[] = {"valid", "bad_signature",
                                         "key_not_found", "not_checked"};
  return kNames[static_cast<int>(verdict)];
}

Explanation Explain(Verifier& verifier, const ValidationOptions& options,
                    const RouterKeySet& keys, const Route& route) {
  Explanation explanation;
  PathValidator(verifier).Validate(options, keys, {&route, 1},
                                   {&explanation.result, 1});
  if (route.bgpsec_path.empty()) return explanation;
  Path path;
  explanation.attribute_fault = Describe(Path::Parse(route.bgpsec_path, path));

  const auto prefix = Prefix::FromNlri(route.afi, route.safi, route.nlri);
  uint32_t target_as = options.local_as;
  for (; !path.empty(); path = path.Older()) {
    HopExplanation hop{static_cast<uint32_t>(path.hops()), path.newest(),
                       target_as, std::nullopt, HopVerdict::kNotChecked};
    if (path.supported()) {
      hop.ski = path.newest_signature().ski();
      if (prefix)
        hop.verdict = JudgeNewest(verifier, keys, path, target_as, *prefix);
    }
    explanation.hops.push_back(hop);
    target_as = hop.segment.asn;
  }
  return explanation;
}

}  // namespace siglane::bgpsec
