// The comparison of Gura and others: named binary curves against generic ones,
// and both against OpenSSL. Ours run in batches, through what the server calls,
// and read and check each item's key. OpenSSL has its keys prepared.

// The low-level calls are deprecated, and are OpenSSL's fastest.
#define OPENSSL_SUPPRESS_DEPRECATED

#include <openssl/ec.h>
#include <openssl/objects.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "crypto/agreement.h"
#include "crypto/binary/curves.h"
#include "crypto/huge_pages.h"
#include "crypto/key_file/openssl.h"
#include "loadtest/measure/corpus.h"
#include "loadtest/papers/comparisons.h"
#include "precompute/signing_engine.h"

namespace siglane::papers {
namespace {

using key_file::Owned;
using EcKey = Owned<EC_KEY, EC_KEY_free>;

constexpr size_t kBatch = 64;

enum class Operation { kEcdh, kSign, kVerify };

// A key, and a batch of peers with their secrets and signatures, from OpenSSL.
class Sample {
 public:
  explicit Sample(const char* name) : nid_(OBJ_sn2nid(name)), own_(NewKey()) {
    for (size_t i = 0; own_ != nullptr && i < kBatch; ++i) {
      peers_.push_back(NewKey());
      uint8_t* point = nullptr;
      const size_t size = EC_KEY_key2buf(
          peers_[i].get(), POINT_CONVERSION_UNCOMPRESSED, &point, nullptr);
      points.emplace_back(point, point + size);
      OPENSSL_free(point);
      secrets.push_back(Agree(i));
      signatures.push_back(Sign(peers_[i], i));
    }
  }

  bool ok() const { return own_ != nullptr; }

  Bytes Parameters() const {
    return Written(
        1024, [&](uint8_t* out) { return i2d_ECParameters(own_.get(), &out); });
  }
  Bytes Scalar() const {
    return Written(
        64, [&](uint8_t* out) { return EC_KEY_priv2oct(own_.get(), out, 64); });
  }
  Bytes Agree(size_t i) const {
    return Written(64, [&](uint8_t* out) {
      return ECDH_compute_key(out, 64, EC_KEY_get0_public_key(peers_[i].get()),
                              own_.get(), nullptr);
    });
  }
  Bytes Sign(size_t i) const { return Sign(own_, i); }
  bool AcceptsOwn(size_t i, ByteView signature) const {
    return Accepts(own_, i, signature);
  }
  bool AcceptsPeer(size_t i) const {
    return Accepts(peers_[i], i, signatures[i]);
  }

  const std::vector<loadtest::Sha256Digest> digests =
      loadtest::RandomDigests(kBatch, 163);
  std::vector<Bytes> points, secrets, signatures;

 private:
  static Bytes Written(size_t most, const auto& write) {
    Bytes bytes(most);
    bytes.resize(std::max<int>(write(bytes.data()), 0));
    return bytes;
  }

  EcKey NewKey() const {
    EcKey key(EC_KEY_new_by_curve_name(nid_));
    if (key != nullptr && EC_KEY_generate_key(key.get()) != 1) key.reset();
    return key;
  }

  Bytes Sign(const EcKey& key, size_t i) const {
    return Written(128, [&](uint8_t* out) {
      unsigned size = 0;
      ECDSA_sign(0, digests[i].data(), digests[i].size(), out, &size,
                 key.get());
      return size;
    });
  }

  bool Accepts(const EcKey& key, size_t i, ByteView signature) const {
    return ECDSA_verify(0, digests[i].data(), digests[i].size(),
                        signature.data(), signature.size(), key.get()) == 1;
  }

  const int nid_;
  const EcKey own_;
  std::vector<EcKey> peers_;
};

class ByOpenSsl : public loadtest::Contender {
 public:
  ByOpenSsl(const Sample& sample, Operation operation)
      : Contender({}), sample_(sample), operation_(operation) {}

  void Step() override {
    const size_t i = steps_++ % kBatch;
    Expect(operation_ == Operation::kEcdh   ? !sample_.Agree(i).empty()
           : operation_ == Operation::kSign ? !sample_.Sign(i).empty()
                                            : sample_.AcceptsPeer(i),
           "the operation failed");
  }

 private:
  const Sample& sample_;
  const Operation operation_;
  size_t steps_ = 0;
};

class BySiglane : public loadtest::Contender {
 public:
  BySiglane(const Sample& sample, Operation operation, const PrivateKey& key,
            Signer& signer)
      : Contender({kBatch}),
        sample_(sample),
        operation_(operation),
        key_(key),
        signer_(signer) {}

  void Step() override {
    operation_ == Operation::kEcdh   ? Agree()
    : operation_ == Operation::kSign ? Sign()
                                     : Verify();
  }

  void Check() override {
    if (operation_ != Operation::kSign) return;
    const size_t i = checks_++ % kBatch;
    Expect(sample_.AcceptsOwn(i, {encoded_[i], sizes_[i]}),
           "OpenSSL rejects a signature");
  }

 private:
  Digest DigestOf(size_t i) const {
    return Digest::Leftmost(curve_, sample_.digests[i]);
  }

  void Agree() {
    const std::vector<ByteView> peers(sample_.points.begin(),
                                      sample_.points.end());
    Derivation results[kBatch];
    Expect(Derive(backend_, key_, peers, results, scratch_.bytes()) == 0 &&
               std::ranges::equal(results, sample_.secrets, {},
                                  &Derivation::secret,
                                  [](const Bytes& b) { return ByteView(b); }),
           "a secret differs from OpenSSL's");
  }

  // Each nonce is made in the step.
  void Sign() {
    Digest digests[kBatch];
    Signature signatures[kBatch] = {};
    for (size_t i = 0; i < kBatch; ++i) digests[i] = DigestOf(i);
    Expect(signer_.Sign(key_, Hash::kSha256, digests, signatures));
    for (size_t i = 0; i < kBatch; ++i) {
      sizes_[i] = signatures[i].Encode(curve_, Encoding::kDer, encoded_[i]);
    }
  }

  // The first has another's digest.
  void Verify() {
    std::optional<PublicKey> keys[kBatch];
    VerifyItem items[kBatch];
    for (size_t i = 0; i < kBatch; ++i) {
      keys[i] = PublicKey::Parse(curve_, sample_.points[i], backend_);
      const auto signature =
          Signature::Parse(curve_, Encoding::kDer, sample_.signatures[i]);
      if (!keys[i] || !signature) return Expect(false, "an item is unreadable");
      items[i] = {&*keys[i], DigestOf(std::max<size_t>(i, 1)), *signature};
    }
    bool valid[kBatch];
    backend_.VerifyVartime(items, {}, valid, workspace_);
    Expect(!valid[0] && std::ranges::count(valid, true) == kBatch - 1,
           "a verdict is wrong");
  }

  const Sample& sample_;
  const Operation operation_;
  const PrivateKey& key_;
  Signer& signer_;
  const Curve& curve_ = key_.curve();
  const Backend& backend_ = signer_.backend();
  const HugePages scratch_ = HugePages::Require(Backend::kMaxNonceScratch);
  VerifyWorkspace workspace_;
  uint8_t encoded_[kBatch][MaxSignatureSize(kSect233r1)];
  size_t sizes_[kBatch] = {};
  size_t checks_ = 0;
};

// `generic` is OpenSSL's name for a curve that is defined at run time.
absl::Status Compare(const Report& report, const Curve& named,
                     const std::string& generic, const Backend& backend) {
  const Sample sample(named.name), generic_sample(generic.c_str());
  if (!sample.ok() || !generic_sample.ok()) {
    Report::Skip(generic, "OpenSSL lacks the curve");
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(
      const Curve* defined,
      DefineBinaryCurve("generic-" + generic, generic_sample.Parameters()));
  ASSIGN_OR_RETURN(const PrivateKey key,
                   PrivateKey::FromBytes(named, sample.Scalar(), backend));
  ASSIGN_OR_RETURN(
      const PrivateKey generic_key,
      PrivateKey::FromBytes(*defined, generic_sample.Scalar(), backend));
  // An engine serves the curves that were defined before it.
  ASSIGN_OR_RETURN(const auto engine,
                   SigningEngine::Create(backend, {.fillers = 0}));
  Signer& signer = engine->signer(0);
  for (const auto& [operation, what] : {std::pair(Operation::kEcdh, "ECDH"),
                                        {Operation::kSign, "signing"},
                                        {Operation::kVerify, "verifying"}}) {
    loadtest::Race race;
    race.Add("named",
             std::make_unique<BySiglane>(sample, operation, key, signer));
    race.Add(
        absl::StrCat("generic ", generic, ", cofactor ", defined->cofactor),
        std::make_unique<BySiglane>(generic_sample, operation, generic_key,
                                    signer));
    race.Add("OpenSSL", std::make_unique<ByOpenSsl>(sample, operation));
    RETURN_IF_ERROR(report.Run(
        absl::StrCat("Gura and others: ", what, " on ", named.name), race));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CompareBinaryCurves(const Report& report) {
  ASSIGN_OR_RETURN(const Backend* backend, Backend::Select());
  for (const Curve* curve : NamedBinaryCurves()) {
    RETURN_IF_ERROR(Compare(report, *curve, curve->name, *backend));
  }
  // Its cofactor takes a further ladder to check each key.
  return Compare(report, kSect233r1, "c2tnb239v2", *backend);
}

}  // namespace siglane::papers
