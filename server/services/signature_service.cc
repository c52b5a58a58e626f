#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/status_macros.h"
#include "proto/limits.h"
#include "proto/wire_curves.h"
#include "server/services/parsed_keys.h"
#include "server/services/requests.h"
#include "server/services/results.h"
#include "server/services/services.h"
#include "server/services/signed_digests.h"
#include "siglane/v1/signature.pb.h"

namespace siglane::server {
namespace {

// One worker's memory for a slice. Only good items reach the arithmetic, so
// these arrays are denser than the slice.
struct alignas(64) Scratch {
  Scratch(const Backend& backend, size_t items)
      : digests(items),
        signatures(items),
        verify_items(items),
        flags(std::make_unique<bool[]>(items)),
        keys(backend) {}

  std::vector<Digest> digests;
  std::vector<Signature> signatures;
  std::vector<VerifyItem> verify_items;
  std::unique_ptr<bool[]> flags;
  ParsedKeys keys;
};

size_t MemoryOf(const std::vector<std::string_view>& list) {
  return list.capacity() * sizeof(std::string_view);
}

// Results are counted in the order of their enum, which starts at 1.
uint32_t& CountOf(int result, SliceOutput& output) {
  return output.counts[result - 1];
}

std::vector<std::string> SignResults() { return {"ok", "bad_input"}; }
std::vector<std::string> VerifyResults() {
  return {"valid", "invalid", "malformed_signature", "bad_public_key",
          "bad_input"};
}

constexpr v1::Verdict kUndecided = v1::VERDICT_UNSPECIFIED;

// The verdict if it needs no arithmetic; otherwise fills `out`.
v1::Verdict Screen(const VerifyRequestView& request, const VerifyItemView& item,
                   Hash hash, ParsedKeys& keys, VerifyItem& out) {
  const PublicKey* key = keys.Find(item.key_index);
  if (key == nullptr) return v1::VERDICT_BAD_PUBLIC_KEY;
  const std::optional<Digest> digest = item.input.ToDigest(
      key->curve(), hash, [&] { return keys.PrefixOf(*key); });
  if (!digest) return v1::VERDICT_BAD_INPUT;
  const std::optional<Signature> signature =
      Signature::Parse(key->curve(), request.encoding, AsBytes(item.signature));
  if (!signature) return v1::VERDICT_MALFORMED_SIGNATURE;
  if (request.low_s && !signature->HasLowS(key->curve())) {
    return v1::VERDICT_INVALID;
  }
  out = {key, *digest, *signature};
  return kUndecided;
}

// Access deduces the request's type from this, and not that of its base.
constexpr std::vector<std::string_view> SignRequestView::* kItemsToSign =
    &SignRequestView::items;

class SignatureMethods {
 public:
  SignatureMethods(WorkerCrypto& crypto, const Access& access, Metrics& metrics)
      : crypto_(crypto),
        access_(access),
        signed_(crypto.curves(), &Curve::signs, "SignBatch", SignResults(),
                metrics),
        verified_(crypto.curves(), &Curve::signs, "VerifyBatch",
                  VerifyResults(), metrics) {
    for (size_t i = 0; i < crypto.workers(); ++i)
      scratch_.emplace_back(crypto.backend(), crypto.backend().slice_size());
  }

  absl::StatusOr<Plan> SignBatch(SignRequestView request, SharedKey key) {
    RETURN_IF_ERROR(key->binding.CheckRaw(key->id));
    const Curve& curve = key->curve();
    ASSIGN_OR_RETURN(request.hash, request.HashOn(curve));
    std::vector<EncodedItems> slices =
        CutIntoSlices(request.items, crypto_.curves().SliceSize(curve));
    Plan plan{
        .slices = slices.size(),
        .memory = MemoryOf(request.items) +
                  request.items.size() * ResultSize(MaxSignatureSize(curve)),
        .totals = signed_.Of(curve)};
    wire::Writer(plan.tail).add_bytes(v1::SignBatchResponse::kSkiFieldNumber,
                                      AsChars(key->ski));
    plan.work = [this, request = std::move(request), key = std::move(key),
                 slices = std::move(slices)](size_t slice, size_t worker,
                                             SliceOutput& output) {
      return Sign(request, key->signing_key(), slices[slice], worker, output);
    };
    return plan;
  }

  absl::StatusOr<Plan> VerifyBatch(const Caller&, std::string_view bytes) {
    ASSIGN_OR_RETURN(auto request, VerifyRequestView::Parse(bytes));
    ASSIGN_OR_RETURN(const Curve* const curve,
                     crypto_.curves().Find(request.curve));
    if (!curve->signs()) {
      return Invalid(curve->name, " is only for key agreement");
    }
    ASSIGN_OR_RETURN(request.hash, request.HashOn(*curve));
    std::string tail;
    if (request.curve.number != v1::CURVE_UNSPECIFIED) {
      wire::Writer(tail).add_enum(v1::VerifyBatchResponse::kCurveFieldNumber,
                                  request.curve.number);
    }
    const size_t items = request.items.size();
    if (items == 0) return Plan{.tail = tail};
    // Keys that hardly repeat have no tables, and a slice of them would keep
    // other calls waiting several times as long.
    const bool dear = 4 * request.public_keys.size() > 3 * request.items.size();
    size_t most = crypto_.curves().SliceSize(*curve) / (dear ? 2 : 1);
    // An identity is hashed with each key.
    if (request.sm2_id) {
      most = std::min(most, kSliceBytes / (1 + request.sm2_id->size()));
    }
    std::vector<EncodedItems> slices = CutIntoSlices(request.items, most);
    // The verdicts are one packed field, a byte each.
    Plan plan{.head = wire::BytesHeader(
                  v1::VerifyBatchResponse::kVerdictsFieldNumber, items),
              .tail = tail,
              .slices = slices.size(),
              .memory = MemoryOf(request.items) +
                        MemoryOf(request.public_keys) + items,
              .totals = verified_.Of(*curve)};
    plan.work = [this, curve, request = std::move(request),
                 slices = std::move(slices)](size_t slice, size_t worker,
                                             SliceOutput& output) {
      return Verify(request, *curve, slices[slice], worker, output);
    };
    return plan;
  }

  absl::StatusOr<Plan> ListKeys(const Caller& caller, std::string_view bytes) {
    v1::ListKeysRequest request;
    if (!request.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      return MalformedRequest();
    }
    ASSIGN_OR_RETURN(
        const auto keys,
        access_.ListKeys(caller, request.all_versions(), request.key_id()));
    v1::ListKeysResponse response;
    for (const auto& [key, usable] : keys) {
      v1::KeyInfo& info = *response.add_keys();
      info.set_key_id(key->id);
      info.set_curve(WireNumberOf(key->curve()));
      info.set_binary_curve(BinaryNameOf(key->curve()));
      info.set_public_key(key->spki);
      info.set_ski(std::string(AsChars(key->ski)));
      info.set_purpose(key->for_agreement() ? v1::KEY_PURPOSE_AGREEMENT
                                            : v1::KEY_PURPOSE_SIGNING);
      for (const uint32_t asn : key->binding.asns) info.add_bound_asns(asn);
      info.set_paths_only(!key->binding.CheckRaw(key->id).ok());
      info.set_state(static_cast<v1::KeyState>(key->state));
      info.set_usable(usable);
      if (!request.key_id().empty()) info.set_certificate(key->certificate);
    }
    // Only the explicit parameters of generic curves can make it so long.
    if (response.ByteSizeLong() > kMaxResponseBytes) {
      return absl::FailedPreconditionError(
          "the list of keys would exceed 4 MiB; ask for one key_id, or narrow "
          "this caller's grants");
    }
    return Plan{.head = response.SerializeAsString()};
  }

 private:
  absl::Status Sign(const SignRequestView& request, const PrivateKey& key,
                    EncodedItems items, size_t worker, SliceOutput& output) {
    const Curve& curve = key.curve();
    const Hash hash = request.hash.value();
    Scratch& scratch = scratch_[worker];
    bool* const good = scratch.flags.get();
    std::optional<Sm2Prefix> z;
    const auto prefix = [&] {
      if (!z) {
        z.emplace(key.public_key(),
                  AsBytes(request.sm2_id.value_or(kDefaultSm2Id)));
      }
      return *z;
    };
    size_t count = 0;
    for (size_t i = 0; i < items.size(); ++i) {
      InputView input;
      if (!ParseSignItem(items[i], input)) return MalformedRequest();
      const std::optional<Digest> digest = input.ToDigest(curve, hash, prefix);
      good[i] = digest.has_value();
      if (digest) scratch.digests[count++] = *digest;
    }
    if (count > 0) {
      RETURN_IF_ERROR(crypto_.signer(worker).Sign(
          key, hash, {scratch.digests.data(), count},
          {scratch.signatures.data(), count}));
    }

    ResultWriter response(output.bytes,
                          items.size() * ResultSize(MaxSignatureSize(curve)));
    Signature* next = scratch.signatures.data();
    uint8_t encoded[ServedCurves::Largest(MaxSignatureSize)];
    for (size_t i = 0; i < items.size(); ++i) {
      if (!good[i]) {
        response.Add(v1::ITEM_STATUS_BAD_INPUT);
        continue;
      }
      if (request.low_s) *next = next->WithLowS(curve);
      const size_t size = next++->Encode(curve, request.encoding, encoded);
      response.Add(v1::ITEM_STATUS_OK, ByteView(encoded, size));
    }
    CountOf(v1::ITEM_STATUS_OK, output) = count;
    CountOf(v1::ITEM_STATUS_BAD_INPUT, output) = items.size() - count;
    return absl::OkStatus();
  }

  absl::Status Verify(const VerifyRequestView& request, const Curve& curve,
                      EncodedItems items, size_t worker, SliceOutput& output) {
    Scratch& scratch = scratch_[worker];
    scratch.keys.BeginSlice(curve, request.public_keys, items.size(),
                            request.sm2_id.value_or(kDefaultSm2Id));
    output.bytes.resize(items.size());
    size_t count = 0;
    for (size_t i = 0; i < items.size(); ++i) {
      VerifyItemView item;
      if (!ParseVerifyItem(items[i], item)) return MalformedRequest();
      const v1::Verdict verdict =
          Screen(request, item, request.hash.value(), scratch.keys,
                 scratch.verify_items[count]);
      output.bytes[i] = static_cast<char>(verdict);
      count += verdict == kUndecided;
    }
    if (count > 0) {
      crypto_.verifier(worker).VerifyVartime(
          {scratch.verify_items.data(), count}, {scratch.flags.get(), count});
    }
    const bool* valid = scratch.flags.get();
    for (char& verdict : output.bytes) {
      if (verdict == kUndecided) {
        verdict = *valid++ ? v1::VERDICT_VALID : v1::VERDICT_INVALID;
      }
      ++CountOf(verdict, output);
    }
    return absl::OkStatus();
  }

  WorkerCrypto& crypto_;
  const Access& access_;
  const ItemsByCurve signed_;
  const ItemsByCurve verified_;
  std::vector<Scratch> scratch_;  // By worker.
};

}  // namespace

Service SignatureService(WorkerCrypto& crypto, const Access& access,
                         Metrics& metrics) {
  const auto methods =
      std::make_shared<SignatureMethods>(crypto, access, metrics);
  const auto sign = std::bind_front(&SignatureMethods::SignBatch, methods);
  return {
      "siglane.v1.SignatureService",
      {{.name = "SignBatch",
        .handler = access.KeyedMethod(KeyUse::kSignBatch, kItemsToSign, sign,
                                      DigestsOfSignBatch),
        .results = SignResults(),
        .stream_name = "SignStream"},
       {"VerifyBatch", std::bind_front(&SignatureMethods::VerifyBatch, methods),
        VerifyResults()},
       {"ListKeys", std::bind_front(&SignatureMethods::ListKeys, methods)}}};
}

}  // namespace siglane::server
