#include <memory>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "crypto/agreement.h"
#include "crypto/curves/served.h"
#include "crypto/secret/secret_memory.h"
#include "proto/limits.h"
#include "server/services/requests.h"
#include "server/services/results.h"
#include "server/services/services.h"
#include "siglane/v1/agreement.pb.h"

namespace siglane::server {
namespace {

// Two byte strings, a status, and their tags and lengths.
constexpr size_t kMaxDeriveResultSize =
    11 + ServedCurves::Largest([](const Curve& curve) {
      return curve.bytes() + curve.point_bytes();
    });
static_assert(kMaxBatchItems * kMaxDeriveResultSize < kMaxResponseBytes);

class AgreementMethods {
 public:
  explicit AgreementMethods(WorkerCrypto& crypto)
      : crypto_(crypto),
        slice_size_(crypto.backend().slice_size()),
        results_(crypto.workers(), std::vector<Derivation>(slice_size_)) {}

  // `key` is null for ephemeral keys.
  Plan DeriveBatch(DeriveRequestView request, SharedKey key) {
    const size_t items = request.peers.size();
    Plan plan{.slices = (items + slice_size_ - 1) / slice_size_,
              .memory = request.peers.capacity() * sizeof(ByteView) +
                        items * kMaxDeriveResultSize,
              .secret_response = true};
    if (key != nullptr) {
      wire::Writer(plan.tail).add_bytes(
          v1::DeriveBatchResponse::kSkiFieldNumber, AsChars(key->ski));
    }
    plan.work = [this, request = std::move(request), key = std::move(key)](
                    size_t slice, size_t worker, SliceOutput& output) {
      return Derive(request, key.get(), slice, worker, output);
    };
    return plan;
  }

 private:
  absl::Status Derive(const DeriveRequestView& request, const StoredKey* key,
                      size_t slice, size_t worker, SliceOutput& output) {
    ASSIGN_OR_RETURN(Agreer* const agreer, crypto_.agreer(worker));
    const auto peers = absl::MakeConstSpan(request.peers)
                           .subspan(slice * slice_size_, slice_size_);
    const absl::Span<Derivation> results(results_[worker].data(), peers.size());
    RETURN_IF_ERROR(key != nullptr
                        ? agreer->Derive(key->agreement_key(), peers, results)
                        : agreer->DeriveEphemeral(*request.ephemeral_curve,
                                                  peers, results));

    ResultWriter response(output.bytes, peers.size() * kMaxDeriveResultSize);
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
  const size_t slice_size_;
  std::vector<std::vector<Derivation>> results_;  // By worker. Left wiped.
};

}  // namespace

Service KeyAgreementService(WorkerCrypto& crypto, const Access& access) {
  const auto derive =
      std::bind_front(&AgreementMethods::DeriveBatch,
                      std::make_shared<AgreementMethods>(crypto));
  // Naming it from its descriptor also links that in, for reflection.
  const auto* const file = v1::DeriveBatchRequest::descriptor()->file();
  return {std::string(file->service(0)->full_name()),
          {{"DeriveBatch",
            access.KeyedMethod(KeyUse::kDeriveBatch, &DeriveRequestView::peers,
                               derive),
            {"ok", "bad_public_key"}}}};
}

}  // namespace siglane::server
