#include "tests/constant_time/operations.h"

#include <algorithm>
#include <memory>

#include "crypto/agreement.h"
#include "crypto/curves/p256.h"
#include "crypto/huge_pages.h"
#include "precompute/rfc6979.h"

namespace siglane::test {
namespace {

using Secrets = absl::Span<const Int256>;

struct Batch {
  Batch(const Backend& on, size_t size)
      : backend(on),
        key(PrivateKey::Generate(on).value()),
        digests(size, Digest{{{1, 2, 3, 4}}}),
        nonces(size),
        signatures(size),
        pairs(size),
        results(size) {}

  // In place, since making a key also does variable-time work on its public
  // half.
  void SetKey(const Int256& secret) const {
    const_cast<Int256&>(key.ExposeSecret()) = secret;
  }
  void SetNonces(Secrets secrets) {
    for (size_t i = 0; i < nonces.size(); ++i) nonces[i].k = secrets[i];
  }
  bool CompleteNonces() {
    backend.CompleteNonces(absl::MakeSpan(nonces), scratch.bytes());
    return MaskIfZero(nonces.back().r) == 0;
  }
  // Deriving only copies the public half, so any will do.
  void SetPairs(Secrets secrets) {
    for (size_t i = 0; i < pairs.size(); ++i) {
      pairs[i].scalar = secrets[i];
      pairs[i].x = {{1}};
    }
  }

  const Backend& backend;
  const HugePages scratch = HugePages::Require(Backend::kMaxNonceScratch);
  const PrivateKey key;
  const std::vector<Digest> digests;
  std::vector<Nonce> nonces;
  std::vector<Signature> signatures;
  std::vector<KeyPair> pairs;
  std::vector<Derivation> results;
};

}  // namespace

std::vector<Operation> OperationsOn(const Backend& backend, size_t batch) {
  const auto b = std::make_shared<Batch>(backend, batch);
  std::vector<Operation> operations = {
      {"RFC 6979", [b](Secrets secrets) { b->SetKey(secrets[0]); },
       [b] {
         Int256& k = b->nonces[0].k;
         DeriveNonce(Hash::kSha256, b->key, b->digests[0], {}, 0, k);
         return MaskIfZero(k) == 0;
       }},
      {"nonces", [b](Secrets secrets) { b->SetNonces(secrets); },
       [b] { return b->CompleteNonces(); }},
      {"signing",
       [b](Secrets secrets) {
         b->SetKey(secrets[0]);
         b->SetNonces(secrets);
         b->CompleteNonces();
       },
       [b] {
         return b->backend.Sign(b->key, b->digests, absl::MakeSpan(b->nonces),
                                absl::MakeSpan(b->signatures)) == 0;
       }}};

  for (const Curve curve : {Curve::kP256, Curve::kX25519}) {
    const std::string name = curve == Curve::kP256 ? "P-256" : "X25519";
    const auto load = [b](Secrets secrets) { b->SetPairs(secrets); };
    operations.push_back({name + " key pairs", load, [b, curve] {
                            CompleteKeyPairs(b->backend, curve,
                                             absl::MakeSpan(b->pairs),
                                             b->scratch.bytes());
                            return MaskIfZero(b->pairs.back().x) == 0;
                          }});
    const auto peer = std::make_shared<std::string>(
        AgreementKey::Generate(curve, backend)->public_key().Share());
    operations.push_back(
        {name + " agreement", load,
         [b, curve, peer, peers = std::vector(batch, AsBytes(*peer))] {
           return Derive(b->backend, curve, absl::MakeSpan(b->pairs), peers,
                         absl::MakeSpan(b->results), b->scratch.bytes()) == 0 &&
                  b->results.back().status == Derivation::Status::kOk;
         }});
  }
  return operations;
}

Int256 RandomSecret(std::mt19937_64& random, int bits) {
  for (;;) {
    Int256 secret = {};
    for (int i = 0; 64 * i < bits; ++i) {
      secret.word[i] = random() >> std::max(0, 64 * (i + 1) - bits);
    }
    if (MaskIfInRange(secret, p256::Order::kValue) != 0) return secret;
  }
}

}  // namespace siglane::test
