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

absl::Status Agreer::Derive(const PrivateKey& key,
                            absl::Span<const ByteView> peers,
                            absl::Span<Derivation> results) {
  const Material& pairs =
      supplier_.materials().Of(key.curve(), Material::kKeyPairs);
  const auto derive = [&](absl::Span<const ByteView> some,
                          absl::Span<Derivation> out, bool /*again*/) {
    // DeriveAll looks for the faults.
    static_cast<void>(siglane::Derive(supplier_.backend(), key, some, out,
                                      supplier_.scratch()));
    return some.size();
  };
  return WipedUnlessOk(
      DeriveAll(derive, peers, results, supplier_.counts(pairs)), results);
}

absl::Status Agreer::DeriveEphemeral(const Curve& curve,
                                     absl::Span<const ByteView> peers,
                                     absl::Span<Derivation> results) {
  const Material& material =
      supplier_.materials().Of(curve, Material::kKeyPairs);
  const auto derive = [&](absl::Span<const ByteView> some,
                          absl::Span<Derivation> out,
                          bool again) -> absl::StatusOr<size_t> {
    const auto pairs = supplier_.Take(material, some.size(), again);
    if (!pairs.ok()) return pairs.status();
    const size_t count = pairs->size();
    static_cast<void>(siglane::Derive(supplier_.backend(), *pairs,
                                      some.first(count), out.first(count),
                                      supplier_.scratch()));
    return count;
  };
  const auto derive_all = [&] {
    return DeriveAll(derive, peers, results, supplier_.counts(material));
  };
  return WipedUnlessOk(supplier_.guard().Run(derive_all), results);
}

}  // namespace siglane
