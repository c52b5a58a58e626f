#include "server/services/agreement_service.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "crypto/agreement.h"
#include "crypto/secret/secret_memory.h"
#include "proto/limits.h"
#include "proto/wire.h"
#include "server/services/agreement_request.h"
#include "siglane/v1/agreement.pb.h"

namespace siglane::server {
namespace {

struct DeriveContext {
  explicit DeriveContext(WorkerCrypto& shared)
      : crypto(shared),
        slice_size(crypto.backend().slice_size()),
        results(crypto.workers(), std::vector<Derivation>(slice_size)) {}

  WorkerCrypto& crypto;
  const size_t slice_size;
  std::vector<std::vector<Derivation>> results;  // By worker. Left wiped.
};

class DeriveWork final : public SlicedWork {
 public:
  // `key` is null for ephemeral keys.
  static Plan Prepare(DeriveContext& context, DeriveRequestView request,
                      SharedKey key) {
    const size_t items = request.peers.size();
    Plan plan{.slices = (items + context.slice_size - 1) / context.slice_size,
              .memory = request.peers.capacity() * sizeof(ByteView) +
                        items * kMaxResultSize,
              .secret_response = true};
    if (key != nullptr) {
      plan.tail = wire::BytesHeader(v1::DeriveBatchResponse::kSkiFieldNumber,
                                    key->ski.size());
      plan.tail += AsChars(key->ski);
    }
    plan.work = std::make_unique<DeriveWork>(context, std::move(request),
                                             std::move(key));
    return plan;
  }

  DeriveWork(DeriveContext& context, DeriveRequestView request, SharedKey key)
      : context_(context), request_(std::move(request)), key_(std::move(key)) {}

  absl::Status Run(size_t slice, size_t worker,
                   SliceOutput& output) const override {
    ASSIGN_OR_RETURN(Agreer* const agreer, context_.crypto.agreer(worker));
    const auto peers =
        absl::MakeConstSpan(request_.peers)
            .subspan(slice * context_.slice_size, context_.slice_size);
    // Sized once, since growing would leave secrets in freed memory.
    output.bytes.resize(peers.size() * kMaxResultSize);
    const absl::Span<Derivation> results(context_.results[worker].data(),
                                         peers.size());
    RETURN_IF_ERROR(key_ != nullptr
                        ? agreer->Derive(key_->agreement_key(), peers, results)
                        : agreer->DeriveEphemeral(*request_.ephemeral_curve,
                                                  peers, results));

    auto* const begin = reinterpret_cast<uint8_t*>(output.bytes.data());
    uint8_t* next = begin;
    for (const Derivation& result : results) {
      next = WriteResult(result, next);
      ++output.counts[result.status == Derivation::Status::kOk ? 0 : 1];
    }
    output.bytes.resize(next - begin);
    Wipe(results.data(), results.size() * sizeof(Derivation));
    WipeStackTo(1024);  // For the registers that the copies used.
    return absl::OkStatus();
  }

 private:
  static constexpr size_t kMaxResultSize =
      8 + ServedCurves::Largest([](const Curve& curve) {
        return curve.bytes() + curve.point_bytes();
      });
  static_assert(kMaxResultSize < 0x80, "each length takes one byte");
  static_assert(kMaxBatchItems * kMaxResultSize < kMaxResponseBytes);

  static uint8_t* WriteBytes(uint32_t field, ByteView bytes, uint8_t* out) {
    out[0] = wire::BytesTag(field);
    out[1] = bytes.size();
    return std::ranges::copy(bytes, out + 2).out;
  }

  // Writes an entry of DeriveBatchResponse.results, and returns its end.
  uint8_t* WriteResult(const Derivation& result, uint8_t* out) const {
    using Message = v1::DeriveResult;
    const bool ok = result.status == Derivation::Status::kOk;
    out[0] = wire::BytesTag(v1::DeriveBatchResponse::kResultsFieldNumber);
    out[2] = wire::VarintTag(Message::kStatusFieldNumber);
    out[3] = ok ? v1::ITEM_STATUS_OK : v1::ITEM_STATUS_BAD_PUBLIC_KEY;
    uint8_t* end = out + 4;
    if (ok) {
      end = WriteBytes(Message::kSharedSecretFieldNumber, result.secret(), end);
    }
    if (ok && key_ == nullptr) {
      end = WriteBytes(Message::kPublicKeyFieldNumber, result.share(), end);
    }
    out[1] = end - (out + 2);
    return end;
  }

  DeriveContext& context_;
  const DeriveRequestView request_;
  const SharedKey key_;
};

absl::StatusOr<Plan> DeriveBatch(DeriveContext& context, const Access& access,
                                 const Caller& caller, std::string_view bytes) {
  absl::StatusOr<DeriveRequestView> request = DeriveRequestView::Parse(bytes);
  if (!request.ok()) {
    return access.Reject(caller, KeyUse::kDeriveBatch, request.status());
  }
  return access.UseKey(
      {caller, KeyUse::kDeriveBatch, request->key_id, request->peers.size()},
      [&](SharedKey key) {
        return DeriveWork::Prepare(context, *std::move(request),
                                   std::move(key));
      });
}

}  // namespace

Service KeyAgreementService(WorkerCrypto& crypto, const Access& access) {
  const auto context = std::make_shared<DeriveContext>(crypto);
  // Naming it from its descriptor also links that in, for reflection.
  const auto* const file = v1::DeriveBatchRequest::descriptor()->file();
  return {.name = std::string(file->service(0)->full_name()),
          .unary = {{.name = "DeriveBatch",
                     .plan =
                         [context, &access](const Caller& caller,
                                            std::string_view request) {
                           return DeriveBatch(*context, access, caller,
                                              request);
                         },
                     .results = {"ok", "bad_public_key"}}}};
}

}  // namespace siglane::server
