#include <memory>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/status_macros.h"
#include "crypto/agreement.h"
#include "crypto/curves/served.h"
#include "crypto/secret/secret_memory.h"
#include "proto/limits.h"
#include "proto/wire_curves.h"
#include "server/services/requests.h"
#include "server/services/results.h"
#include "server/services/services.h"
#include "siglane/v1/agreement.pb.h"

namespace siglane::server {
namespace {

// Two byte strings, a status, and their tags and lengths.
constexpr size_t DeriveResultSize(const Curve& curve) {
  return 11 + curve.bytes() + curve.point_bytes();
}
static_assert(kMaxBatchItems * ServedCurves::Largest(DeriveResultSize) <
              kMaxResponseBytes);

std::vector<std::string> DeriveResults() { return {"ok", "bad_public_key"}; }

class AgreementMethods {
 public:
  AgreementMethods(WorkerCrypto& crypto, Metrics& metrics)
      : crypto_(crypto),
        derived_(crypto.curves(), &Curve::agrees, "DeriveBatch",
                 DeriveResults(), metrics),
        results_(crypto.workers(),
                 std::vector<Derivation>(crypto.backend().slice_size())) {}

  // `key` is null for ephemeral keys.
  absl::StatusOr<Plan> DeriveBatch(DeriveRequestView request, SharedKey key) {
    ASSIGN_OR_RETURN(const Curve* const curve, CurveOf(request, key.get()));
    const size_t items = request.peers.size();
    const size_t size = crypto_.curves().SliceSize(*curve);
    Plan plan{.slices = (items + size - 1) / size,
              .memory = request.peers.capacity() * sizeof(ByteView) +
                        items * DeriveResultSize(*curve),
              .secret_response = true,
              .totals = derived_.Of(*curve)};
    if (key != nullptr) {
      wire::Writer(plan.tail).add_bytes(
          v1::DeriveBatchResponse::kSkiFieldNumber, AsChars(key->ski));
    }
    plan.work = [this, curve, size, all = std::move(request.peers),
                 key = std::move(key)](size_t slice, size_t worker,
                                       SliceOutput& output) {
      const auto peers = absl::MakeConstSpan(all).subspan(slice * size, size);
      return Derive(*curve, key.get(), peers, worker, output);
    };
    return plan;
  }

 private:
  absl::StatusOr<const Curve*> CurveOf(const DeriveRequestView& request,
                                       const StoredKey* key) const {
    const std::string_view name = request.curve.binary_name;
    if (key != nullptr && !name.empty() && name != BinaryNameOf(key->curve())) {
      return Invalid("binary_curve is not the key's curve, ",
                     key->curve().name);
    }
    ASSIGN_OR_RETURN(
        const Curve* const curve,
        key != nullptr ? &key->curve() : crypto_.curves().Find(request.curve));
    if (curve->agrees()) return curve;
    return Invalid(curve->name, " is only for signatures");
  }

  absl::Status Derive(const Curve& curve, const StoredKey* key,
                      absl::Span<const ByteView> peers, size_t worker,
                      SliceOutput& output) {
    ASSIGN_OR_RETURN(Agreer* const agreer, crypto_.agreer(worker));
    const absl::Span<Derivation> results(results_[worker].data(), peers.size());
    RETURN_IF_ERROR(key != nullptr
                        ? agreer->Derive(key->agreement_key(), peers, results)
                        : agreer->DeriveEphemeral(curve, peers, results));

    ResultWriter response(output.bytes, peers.size() * DeriveResultSize(curve));
    for (const Derivation& result : results) {
      const bool ok = result.status == Derivation::Status::kOk;
      response.Add(ok ? v1::ITEM_STATUS_OK : v1::ITEM_STATUS_BAD_PUBLIC_KEY,
                   result.secret(),
                   key == nullptr ? result.share() : ByteView());
      ++output.counts[ok ? 0 : 1];
    }
    Wipe(results.data(), results.size() * sizeof(Derivation));
    WipeStackTo(1024);  // For the registers that the copies used.
    return absl::OkStatus();
  }

  WorkerCrypto& crypto_;
  const ItemsByCurve derived_;
  std::vector<std::vector<Derivation>> results_;  // By worker. Left wiped.
};

}  // namespace

Service KeyAgreementService(WorkerCrypto& crypto, const Access& access,
                            Metrics& metrics) {
  const auto derive =
      std::bind_front(&AgreementMethods::DeriveBatch,
                      std::make_shared<AgreementMethods>(crypto, metrics));
  // Naming it from its descriptor also links that in, for reflection.
  const auto* const file = v1::DeriveBatchRequest::descriptor()->file();
  return {std::string(file->service(0)->full_name()),
          {{"DeriveBatch",
            access.KeyedMethod(KeyUse::kDeriveBatch, &DeriveRequestView::peers,
                               derive),
            DeriveResults()}}};
}

}  // namespace siglane::server
