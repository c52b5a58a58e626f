#include "server/services/signature_service.h"

#include <memory>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "proto/wire.h"
#include "server/services/parsed_keys.h"
#include "server/services/signature_requests.h"
#include "server/services/wire_curves.h"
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

struct Context {
  explicit Context(WorkerCrypto& shared) : crypto(shared) {
    for (size_t i = 0; i < crypto.workers(); ++i) {
      scratch.emplace_back(crypto.backend(), crypto.backend().slice_size());
    }
  }

  std::vector<EncodedItems> Cut(EncodedItems items) const {
    return CutIntoSlices(items, crypto.backend().slice_size());
  }

  WorkerCrypto& crypto;
  std::vector<Scratch> scratch;
};

size_t MemoryOf(const std::vector<std::string_view>& list) {
  return list.capacity() * sizeof(std::string_view);
}

// Results are counted in the order of their enum, which starts at 1.
uint32_t& CountOf(int result, SliceOutput& output) {
  return output.counts[result - 1];
}

class SignWork final : public SlicedWork {
 public:
  static absl::StatusOr<Plan> Prepare(Context& context, SignRequestView request,
                                      SharedKey key) {
    RETURN_IF_ERROR(key->binding.CheckRaw(key->id));

    Plan plan;
    plan.tail = wire::BytesHeader(v1::SignBatchResponse::kSkiFieldNumber,
                                  key->ski.size());
    plan.tail += AsChars(key->ski);
    plan.memory =
        MemoryOf(request.items) + request.items.size() * kMaxResultSize;
    auto work =
        std::make_unique<SignWork>(context, std::move(request), std::move(key));
    plan.slices = work->slices_.size();
    plan.work = std::move(work);
    return plan;
  }

  SignWork(Context& context, SignRequestView request, SharedKey key)
      : context_(context),
        request_(std::move(request)),
        key_(std::move(key)),
        slices_(context.Cut(request_.items)) {}

  absl::Status Run(size_t slice, size_t worker,
                   SliceOutput& output) const override {
    const EncodedItems items = slices_[slice];
    Scratch& scratch = context_.scratch[worker];
    bool* const good = scratch.flags.get();
    size_t count = 0;
    for (size_t i = 0; i < items.size(); ++i) {
      InputView input;
      if (!ParseSignItem(items[i], input)) return MalformedRequest();
      const std::optional<Digest> digest =
          input.ToDigest(key_->curve(), request_.hash);
      good[i] = digest.has_value();
      if (digest) scratch.digests[count++] = *digest;
    }
    if (count > 0) {
      RETURN_IF_ERROR(context_.crypto.signer(worker).Sign(
          key_->signing_key(), request_.hash, {scratch.digests.data(), count},
          {scratch.signatures.data(), count}));
    }

    output.bytes.resize(items.size() * kMaxResultSize);
    auto* const begin = reinterpret_cast<uint8_t*>(output.bytes.data());
    uint8_t* next = begin;
    const Signature* signature = scratch.signatures.data();
    for (size_t i = 0; i < items.size(); ++i) {
      next += WriteResult(good[i] ? signature++ : nullptr, next);
    }
    output.bytes.resize(next - begin);
    CountOf(v1::ITEM_STATUS_OK, output) = count;
    CountOf(v1::ITEM_STATUS_BAD_INPUT, output) = items.size() - count;
    return absl::OkStatus();
  }

 private:
  static constexpr size_t kMaxResultSize =
      6 + ServedCurves::Largest(MaxSignatureSize);
  static_assert(kMaxResultSize < 0x80, "each length takes one byte");

  // Writes an entry of SignBatchResponse.results, and returns its size.
  size_t WriteResult(const Signature* signature, uint8_t* out) const {
    out[0] = wire::BytesTag(v1::SignBatchResponse::kResultsFieldNumber);
    out[1] = 2;
    out[2] = wire::VarintTag(v1::SignResult::kStatusFieldNumber);
    out[3] = signature ? v1::ITEM_STATUS_OK : v1::ITEM_STATUS_BAD_INPUT;
    if (signature == nullptr) return 4;
    const Curve& curve = key_->curve();
    const size_t size =
        request_.low_s ? signature->WithLowS(curve).Encode(
                             curve, request_.encoding, out + 6)
                       : signature->Encode(curve, request_.encoding, out + 6);
    out[1] = 4 + size;
    out[4] = wire::BytesTag(v1::SignResult::kSignatureFieldNumber);
    out[5] = size;
    return 6 + size;
  }

  Context& context_;
  const SignRequestView request_;
  const SharedKey key_;
  const std::vector<EncodedItems> slices_;
};

class VerifyWork final : public SlicedWork {
 public:
  static absl::StatusOr<Plan> Prepare(Context& context,
                                      std::string_view bytes) {
    ASSIGN_OR_RETURN(VerifyRequestView request,
                     VerifyRequestView::Parse(bytes));
    const size_t items = request.items.size();
    Plan plan;
    if (items == 0) return plan;
    // The verdicts are one packed field, a byte each.
    plan.head =
        wire::BytesHeader(v1::VerifyBatchResponse::kVerdictsFieldNumber, items);
    plan.memory =
        MemoryOf(request.items) + MemoryOf(request.public_keys) + items;
    auto work = std::make_unique<VerifyWork>(context, std::move(request));
    plan.slices = work->slices_.size();
    plan.work = std::move(work);
    return plan;
  }

  VerifyWork(Context& context, VerifyRequestView request)
      : context_(context),
        request_(std::move(request)),
        slices_(context.Cut(request_.items)) {}

  absl::Status Run(size_t slice, size_t worker,
                   SliceOutput& output) const override {
    const EncodedItems items = slices_[slice];
    Scratch& scratch = context_.scratch[worker];
    scratch.keys.BeginSlice(request_.public_keys, items.size());
    output.bytes.resize(items.size());
    size_t count = 0;
    for (size_t i = 0; i < items.size(); ++i) {
      VerifyItemView item;
      if (!ParseVerifyItem(items[i], item)) return MalformedRequest();
      const v1::Verdict verdict =
          Screen(item, scratch.keys, scratch.verify_items[count]);
      output.bytes[i] = static_cast<char>(verdict);
      count += verdict == kUndecided;
    }
    if (count > 0) {
      context_.crypto.verifier(worker).VerifyVartime(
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

 private:
  static constexpr v1::Verdict kUndecided = v1::VERDICT_UNSPECIFIED;

  // The verdict if it needs no arithmetic; otherwise fills `out`.
  v1::Verdict Screen(const VerifyItemView& item, ParsedKeys& keys,
                     VerifyItem& out) const {
    const PublicKey* key = keys.Find(item.key_index);
    if (key == nullptr) return v1::VERDICT_BAD_PUBLIC_KEY;
    const std::optional<Digest> digest =
        item.input.ToDigest(key->curve(), request_.hash);
    if (!digest) return v1::VERDICT_BAD_INPUT;
    const std::optional<Signature> signature = Signature::Parse(
        key->curve(), request_.encoding, AsBytes(item.signature));
    if (!signature) return v1::VERDICT_MALFORMED_SIGNATURE;
    if (request_.require_low_s && !signature->HasLowS(key->curve())) {
      return v1::VERDICT_INVALID;
    }
    out = {key, *digest, *signature};
    return kUndecided;
  }

  Context& context_;
  const VerifyRequestView request_;
  const std::vector<EncodedItems> slices_;
};

absl::StatusOr<Plan> SignBatch(Context& context, const Access& access,
                               const Caller& caller, std::string_view bytes) {
  absl::StatusOr<SignRequestView> request = SignRequestView::Parse(bytes);
  if (!request.ok()) {
    return access.Reject(caller, KeyUse::kSignBatch, request.status());
  }
  return access.UseKey(
      {caller, KeyUse::kSignBatch, request->key_id, request->items.size()},
      [&](SharedKey key) {
        return SignWork::Prepare(context, *std::move(request), std::move(key));
      });
}

absl::StatusOr<Plan> ListKeys(const Access& access, const Caller& caller) {
  ASSIGN_OR_RETURN(const std::vector<SharedKey> keys, access.ListKeys(caller));
  v1::ListKeysResponse response;
  for (const SharedKey& key : keys) {
    v1::KeyInfo& info = *response.add_keys();
    info.set_key_id(key->id);
    for (const auto& [number, curve] : kWireCurves) {
      if (*curve == key->curve()) info.set_curve(number);
    }
    info.set_public_key(key->spki);
    info.set_ski(std::string(AsChars(key->ski)));
    info.set_purpose(key->for_agreement() ? v1::KEY_PURPOSE_AGREEMENT
                                          : v1::KEY_PURPOSE_SIGNING);
  }
  return Plan{.head = response.SerializeAsString()};
}

}  // namespace

Service SignatureService(WorkerCrypto& crypto, const Access& access) {
  const auto context = std::make_shared<Context>(crypto);
  Service service{.name = "siglane.v1.SignatureService"};
  service.unary.push_back({
      .name = "SignBatch",
      .plan =
          [context, &access](const Caller& caller, std::string_view request) {
            return SignBatch(*context, access, caller, request);
          },
      .results = {"ok", "bad_input"},
  });
  service.unary.push_back({
      .name = "VerifyBatch",
      .plan =
          [context](const Caller&, std::string_view request) {
            return VerifyWork::Prepare(*context, request);
          },
      .results = {"valid", "invalid", "malformed_signature", "bad_public_key",
                  "bad_input"},
  });
  service.unary.push_back({
      .name = "ListKeys",
      .plan = [&access](const Caller& caller,
                        std::string_view) { return ListKeys(access, caller); },
  });
  return service;
}

}  // namespace siglane::server
