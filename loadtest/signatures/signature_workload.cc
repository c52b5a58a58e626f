#include "loadtest/signatures/signature_workload.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/escape.h"
#include "base/status_macros.h"
#include "crypto/key_file.h"
#include "loadtest/signatures/signature_audit.h"
#include "proto/wire_curves.h"
#include "siglane/v1/signature.pb.h"

namespace siglane::loadtest {
namespace {

constexpr char kService[] = "/siglane.v1.SignatureService/";

// Requests repeat after at least this many items, so that the table entries
// which they make the server read fit in no CPU's cache.
constexpr size_t kLeastCycle = 128'000;

// About how many returned signatures are kept, to verify after the run.
constexpr size_t kKeptSignatures = 65'536;

// One method's requests, which cover consecutive runs of items.
struct Batches {
  struct Batch {
    size_t kind;
    size_t first;
    size_t size;
    std::string message;
  };

  std::optional<Request> Next(bool repeat) {
    if (repeat && next == list.size()) next = 0;
    if (next == list.size()) return std::nullopt;
    const Batch& batch = list[next];
    return Request{batch.kind, batch.message, batch.size, next++};
  }

  std::vector<Batch> list;
  size_t total_items = 0;
  size_t next = 0;
};

size_t ItemsPerCycle(const SignatureMix& mix) {
  if (mix.popularity == Popularity::kNew) return mix.keys;
  return mix.popularity == Popularity::kSkewed
             ? std::max(kLeastCycle, 2 * mix.keys)
             : (kLeastCycle + mix.keys - 1) / mix.keys * mix.keys;
}

class SignatureWorkload : public Workload {
 public:
  explicit SignatureWorkload(SignatureMix mix) : mix_(std::move(mix)) {}

  void PrepareSigning() {
    signing_ =
        Plan("SignBatch", Operation::kSign, mix_.sign_percent, kKeptSignatures);
    digests_ = RandomDigests(signing_.total_items, random_());
    v1::SignBatchRequest request;
    request.set_key_id(mix_.signing_key->id);
    for (Batches::Batch& batch : signing_.list) {
      request.clear_items();
      for (size_t i = batch.first; i < batch.first + batch.size; ++i) {
        request.add_items()->set_digest(digests_[i].data(), digests_[i].size());
      }
      batch.message = request.SerializeAsString();
    }
  }

  absl::Status PrepareVerifying(const OnProgress& on_progress) {
    verifying_ = Plan("VerifyBatch", Operation::kVerify,
                      100 - mix_.sign_percent, ItemsPerCycle(mix_));
    const size_t items = verifying_.total_items;
    // The last batch is filled up, with more keys if each must be new.
    const size_t keys = mix_.popularity == Popularity::kNew ? items : mix_.keys;
    ASSIGN_OR_RETURN(const Corpus corpus,
                     Corpus::Make(DrawSigners(mix_.popularity, keys, items),
                                  on_progress, *mix_.curve));

    v1::VerifyBatchRequest request;
    absl::flat_hash_map<uint32_t, uint32_t> listed;
    for (Batches::Batch& batch : verifying_.list) {
      request.Clear();
      if (*mix_.curve != kDefaultCurve) {
        request.set_curve(WireNumberOf(*mix_.curve));
        request.set_binary_curve(BinaryNameOf(*mix_.curve));
      }
      listed.clear();
      for (size_t i = batch.first; i < batch.first + batch.size; ++i) {
        const SignedItem& item = corpus.items[i];
        const auto [place, added] = listed.try_emplace(item.key, listed.size());
        const Spki& key = corpus.keys[item.key];
        if (added) request.add_public_keys(key.data(), key.size());
        v1::VerifyItem& out = *request.add_items();
        out.set_key_index(place->second);
        out.set_digest(item.digest.data(), item.digest.size());
        out.set_signature(item.signature.bytes.data(), item.signature.size);
        valid_.push_back(item.valid);
      }
      batch.message = request.SerializeAsString();
    }
    return absl::OkStatus();
  }

  std::optional<Request> Next() override {
    sign_credit_ += mix_.sign_percent;
    if (sign_credit_ < 100) {
      return verifying_.Next(/*repeat=*/mix_.popularity != Popularity::kNew ||
                             verifying_.total_items == 0);
    }
    sign_credit_ -= 100;
    return signing_.Next(/*repeat=*/true);
  }

  void Check(const Request& request, std::string_view response) override {
    if (kinds_[request.kind].operation == Operation::kSign) {
      CheckSigned(signing_.list[request.tag], response);
    } else {
      CheckVerdicts(verifying_.list[request.tag], response);
    }
  }

  Checks Finish() override {
    if (!kept_.empty()) {
      AuditSignatures(mix_.signing_key->public_key, kept_, checks_);
    }
    return checks_;
  }

 private:
  // Takes the sizes in turn, for `percent` of the calls or as many as hold
  // `items`.
  Batches Plan(const char* method, Operation operation, unsigned percent,
               size_t items) {
    const std::vector<size_t>& sizes = mix_.batch_sizes;
    const size_t first_kind = kinds_.size();
    for (const size_t size : sizes) {
      kinds_.push_back({absl::StrCat(kService, method), size, operation});
    }
    const size_t cycle = std::reduce(sizes.begin(), sizes.end());
    size_t calls =
        sizes.size() * (cycle == 0 ? 1 : (items + cycle - 1) / cycle);
    if (mix_.calls) calls = std::min(calls, (*mix_.calls * percent + 99) / 100);
    Batches plan;
    for (size_t i = 0; i < calls; ++i) {
      const size_t turn = i % sizes.size();
      plan.list.push_back({first_kind + turn, plan.total_items, sizes[turn]});
      plan.total_items += sizes[turn];
    }
    return plan;
  }

  void CheckVerdicts(const Batches::Batch& batch, std::string_view response) {
    if (!verdicts_.ParseFromArray(response.data(), response.size()) ||
        static_cast<size_t>(verdicts_.verdicts_size()) != batch.size) {
      checks_.Fail(std::max<size_t>(batch.size, 1),
                   "a response does not have one verdict for each item");
      return;
    }
    checks_.verdicts += batch.size;
    for (size_t i = 0; i < batch.size; ++i) {
      const bool valid = valid_[batch.first + i];
      if (verdicts_.verdicts(i) ==
          (valid ? v1::VERDICT_VALID : v1::VERDICT_INVALID)) {
        checks_.tampered_caught += !valid;
      } else {
        checks_.Fail(1, valid ? "a good signature was not reported valid"
                              : "a tampered item was not reported invalid");
      }
    }
  }

  void CheckSigned(const Batches::Batch& batch, std::string_view response) {
    if (!signed_.ParseFromArray(response.data(), response.size()) ||
        static_cast<size_t>(signed_.results_size()) != batch.size) {
      checks_.Fail(std::max<size_t>(batch.size, 1),
                   "a response does not have one result for each item");
      return;
    }
    for (size_t i = 0; i < batch.size; ++i) {
      const v1::SignResult& result = signed_.results(i);
      if (result.status() != v1::ITEM_STATUS_OK ||
          result.signature().size() > MaxSignatureSize(*mix_.curve)) {
        checks_.Fail(1, "a digest was not signed");
      } else if (ReturnedSignature* kept = PlaceToKeep()) {
        kept->digest = digests_[batch.first + i];
        kept->signature.size = result.signature().size();
        std::ranges::copy(result.signature(), kept->signature.bytes.begin());
      }
    }
  }

  // Reservoir sampling: every signature of the run is as likely to be kept.
  ReturnedSignature* PlaceToKeep() {
    if (++returned_ <= kKeptSignatures) return &kept_.emplace_back();
    const uint64_t place = random_() % returned_;
    return place < kKeptSignatures ? &kept_[place] : nullptr;
  }

  const SignatureMix mix_;
  Batches signing_;
  Batches verifying_;
  std::vector<Sha256Digest> digests_;
  std::vector<bool> valid_;
  unsigned sign_credit_ = 0;

  v1::SignBatchResponse signed_;
  v1::VerifyBatchResponse verdicts_;
  std::mt19937_64 random_{std::random_device()()};
  uint64_t returned_ = 0;
  std::vector<ReturnedSignature> kept_;
};

// A generic curve is defined here by the parameters in the server's key.
std::optional<PublicKey> PublicKeyIn(const v1::KeyInfo& info) {
  const ByteView spki = AsBytes(info.public_key());
  const Curve* curve = CurveOnTheWire(info.curve(), info.binary_curve());
  if (curve == nullptr) {
    curve =
        ParseGenericCurve(info.binary_curve(), spki).value_or(&kDefaultCurve);
  }
  return PublicKey::Parse(*curve, spki);
}

}  // namespace

absl::StatusOr<SigningKey> FindSigningKey(const Connection& connection,
                                          const std::string& id,
                                          Seconds timeout, const Curve* curve) {
  ASSIGN_OR_RETURN(
      const std::string response,
      CallOnce(connection, absl::StrCat(kService, "ListKeys"), "", timeout));
  v1::ListKeysResponse keys;
  if (!keys.ParseFromString(response)) {
    return absl::UnavailableError("the server's list of keys is unreadable");
  }
  std::optional<SigningKey> first;
  for (const v1::KeyInfo& info : keys.keys()) {
    if (!id.empty() && info.key_id() != id) continue;
    if (info.purpose() == v1::KEY_PURPOSE_AGREEMENT) continue;
    // A server without versions lists only what the caller may use.
    if (id.empty() && info.state() != 0 && !info.usable()) continue;
    const std::optional<PublicKey> key = PublicKeyIn(info);
    if (!key) continue;
    if (key->curve() == (curve != nullptr ? *curve : kDefaultCurve)) {
      return SigningKey{info.key_id(), *key};
    }
    if (!first) first = {info.key_id(), *key};
  }
  if (first && curve == nullptr) return *first;
  if (first) {
    return absl::NotFoundError(
        absl::StrCat("the server has no such key on ", curve->name, "; \"",
                     EscapeControls(first->id), "\" is on ",
                     first->public_key.curve().name));
  }
  if (id.empty()) {
    return absl::NotFoundError("the server has no key to sign with");
  }
  // The list hides a forbidden key. A batch without items puts the attempt in
  // the audit log.
  v1::SignBatchRequest attempt;
  attempt.set_key_id(id);
  CallOnce(connection, absl::StrCat(kService, "SignBatch"),
           attempt.SerializeAsString(), timeout)
      .IgnoreError();
  return absl::NotFoundError(absl::StrCat(
      "the server has no signing key named \"", EscapeControls(id), "\""));
}

absl::StatusOr<std::unique_ptr<Workload>> MakeSignatureWorkload(
    const SignatureMix& mix, const OnProgress& on_progress) {
  auto workload = std::make_unique<SignatureWorkload>(mix);
  if (mix.sign_percent > 0) workload->PrepareSigning();
  if (mix.sign_percent < 100) {
    RETURN_IF_ERROR(workload->PrepareVerifying(on_progress));
  }
  return workload;
}

}  // namespace siglane::loadtest
