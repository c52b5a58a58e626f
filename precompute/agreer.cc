#include "precompute/agreer.h"

#include "precompute/pool/supplier.h"

namespace siglane {
namespace {

// derive(peers, results, again) serves some of the first peers, at least one,
// and returns how many. Those that meet a fault get further attempts.
template <class DeriveSome>
absl::Status DeriveAll(const DeriveSome& derive,
                       absl::Span<const ByteView> peers,
                       absl::Span<Derivation> results,
                       Supplier::Counts& counts) {
  for (size_t done = 0; done < peers.size();) {
    const absl::StatusOr<size_t> count =
        derive(peers.subspan(done), results.subspan(done), false);
    if (!count.ok()) return count.status();
    done += *count;
  }
  constexpr int kAttempts = 3;
  for (size_t i = 0; i < peers.size(); ++i) {
    for (int attempts = 1; results[i].status == Derivation::Status::kFault;
         ++attempts) {
      if (attempts == kAttempts) {
        return absl::InternalError(
            "key agreement keeps failing its own checks: the memory or the CPU "
            "is faulty, or the key was wiped");
      }
      ++counts.faults;
      const absl::StatusOr<size_t> count =
          derive(peers.subspan(i, 1), results.subspan(i, 1), true);
      if (!count.ok()) return count.status();
    }
  }
  return absl::OkStatus();
}

absl::Status WipedUnlessOk(absl::Status status,
                           absl::Span<Derivation> results) {
  if (status.ok()) return status;
  Wipe(results.data(), results.size() * sizeof(Derivation));
  for (Derivation& result : results) result.status = Derivation::Status::kFault;
  return status;
}

}  // namespace

absl::Status Agreer::Derive(const AgreementKey& key,
                            absl::Span<const ByteView> peers,
                            absl::Span<Derivation> results) {
  const Maker& maker = supplier_.maker();
  const auto derive = [&](absl::Span<const ByteView> some,
                          absl::Span<Derivation> out, bool /*again*/) {
    // DeriveAll looks for the faults.
    static_cast<void>(
        siglane::Derive(maker.backend(), key, some, out, maker.scratch()));
    return some.size();
  };
  return WipedUnlessOk(
      DeriveAll(derive, peers, results, supplier_.counts(PairsOf(key.curve()))),
      results);
}

absl::Status Agreer::DeriveEphemeral(Curve curve,
                                     absl::Span<const ByteView> peers,
                                     absl::Span<Derivation> results) {
  const Maker& maker = supplier_.maker();
  const Material material = PairsOf(curve);
  const auto derive = [&](absl::Span<const ByteView> some,
                          absl::Span<Derivation> out,
                          bool again) -> absl::StatusOr<size_t> {
    const auto pairs = again ? supplier_.Make(material, some.size())
                             : supplier_.Take(material, some.size());
    if (!pairs.ok()) return pairs.status();
    const size_t count = pairs->size();
    static_cast<void>(
        siglane::Derive(maker.backend(), curve, SlotsAs<KeyPair>(*pairs),
                        some.first(count), out.first(count), maker.scratch()));
    return count;
  };
  const auto derive_all = [&] {
    return DeriveAll(derive, peers, results, supplier_.counts(material));
  };
  return WipedUnlessOk(maker.guard().Run(derive_all), results);
}

}  // namespace siglane
