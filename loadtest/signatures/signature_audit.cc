#include "loadtest/signatures/signature_audit.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/container/fixed_array.h"
#include "loadtest/measure/openssl_peer.h"
#include "precompute/tables/verifier.h"

namespace siglane::loadtest {
namespace {

constexpr size_t kOpenSslSample = 256;
constexpr size_t kCacheBytes = size_t{16} << 20;

// SM2's r is the digest plus what the nonce gave, modulo n.
void TakeDigestFromR(VerifyItem& item) {
  Number& r = item.signature.r;
  const Number digest = ReduceOnce(item.digest.value, kSm2.n);
  if (SubBorrow(r, digest, r) != 0) AddCarry(r, kSm2.n, r);
}

void FindRepeatedNonces(std::vector<VerifyItem>& items, Checks& checks) {
  for (VerifyItem& item : items) {
    if (item.key->curve().sm2) TakeDigestFromR(item);
  }
  std::sort(items.begin(), items.end(), [](const auto& a, const auto& b) {
    return std::memcmp(&a.signature.r, &b.signature.r, sizeof(Number)) < 0;
  });
  for (size_t i = 1; i < items.size(); ++i) {
    if (items[i].signature.r == items[i - 1].signature.r &&
        items[i].digest.value != items[i - 1].digest.value) {
      checks.Fail(1, "two digests were signed with one nonce");
    }
  }
}

}  // namespace

void AuditSignatures(const PublicKey& key,
                     absl::Span<const ReturnedSignature> signatures,
                     Checks& checks) {
  const absl::StatusOr<const Backend*> backend = Backend::Select();
  const auto cache = backend.ok() ? KeyCache::Create(**backend, kCacheBytes)
                                  : backend.status();
  if (!cache.ok()) {
    checks.Fail(signatures.size(), cache.status().ToString());
    return;
  }

  std::vector<VerifyItem> items;
  for (const ReturnedSignature& returned : signatures) {
    if (const auto signature = Signature::Parse(key.curve(), Encoding::kDer,
                                                returned.signature.view())) {
      items.push_back(
          {&key, ToDigest(returned.digest, key.curve()), *signature});
    } else {
      checks.Fail(1, "a signature is not minimal DER");
    }
  }
  absl::FixedArray<bool> valid(items.size());
  Verifier(**cache).VerifyVartime(items, absl::MakeSpan(valid));
  checks.signatures += items.size();
  for (const bool holds : valid) {
    if (!holds) checks.Fail(1, "a signature does not verify");
  }
  FindRepeatedNonces(items, checks);

  if (!OpenSslHas(key.curve())) return;
  const Spki spki = key.Spki();
  const size_t sample = std::min(kOpenSslSample, signatures.size());
  for (size_t i = 0; i < sample; ++i) {
    // A stride that divided the batch size would always pick the same lane.
    const size_t stride = signatures.size() / sample;
    const ReturnedSignature& returned = signatures[i * stride + i % stride];
    ++checks.signatures_by_openssl;
    if (!OpenSslAccepts(spki, returned.digest, returned.signature.view())) {
      checks.Fail(1, "OpenSSL rejects a signature");
    }
  }
}

}  // namespace siglane::loadtest
