#include "tests/constant_time/operations.h"

#include <algorithm>
#include <memory>

#include "crypto/agreement.h"
#include "crypto/huge_pages.h"
#include "precompute/rfc6979.h"
#include "tests/crypto/owned_slots.h"

namespace siglane::test {
namespace {

using Secrets = absl::Span<const Number>;

struct Batch {
  Batch(const Backend& on, const Curve& curve, size_t size)
      : backend(on),
        key(PrivateKey::Generate(curve, on).value()),
        peer(key.public_key().Point()),
        peers(size, peer),
        digests(size, Digest{{{1, 2, 3, 4}}}),
        memory(curve, std::vector<Number>(size)),
        signatures(size),
        results(size) {}

  // In place, since making a key also does variable-time work on its public
  // half.
  void SetKey(const Number& secret) const {
    secret.ToWords({const_cast<uint64_t*>(key.ExposeSecret().data()),
                    key.curve().words()});
  }
  // Deriving only copies the public half, so any will do.
  void SetSlots(Secrets secrets) const {
    for (size_t i = 0; i < slots.size(); ++i) {
      secrets[i].ToWords(slots.At(i));
      slots.At(i, 1)[0] = 1;
    }
  }
  bool LastHas(size_t part) const {
    return MaskIfZero(Number::FromWords(slots.At(slots.size() - 1, part))) == 0;
  }

  const Backend& backend;
  const HugePages scratch = HugePages::Require(Backend::kMaxNonceScratch);
  const PrivateKey key;
  const Bytes peer;
  const std::vector<ByteView> peers;
  const std::vector<Digest> digests;
  OwnedSlots memory;
  const Slots slots = memory.all();
  std::vector<Signature> signatures;
  std::vector<Derivation> results;
};

void AddAgreement(const std::shared_ptr<Batch>& b,
                  std::vector<Operation>& operations) {
  const std::string name = b->key.curve().name;
  const auto load = [b](Secrets secrets) { b->SetSlots(secrets); };
  operations.push_back({name + " key pairs", load, [b] {
                          CompleteKeyPairs(b->backend, b->slots,
                                           b->scratch.bytes());
                          return b->LastHas(1);
                        }});
  operations.push_back(
      {name + " agreement", load, [b] {
         return Derive(b->backend, b->slots, b->peers,
                       absl::MakeSpan(b->results), b->scratch.bytes()) == 0 &&
                b->results.back().status == Derivation::Status::kOk;
       }});
}

}  // namespace

std::vector<Operation> OperationsOn(const Backend& backend, const Curve& curve,
                                    size_t batch) {
  const auto b = std::make_shared<Batch>(backend, curve, batch);
  std::vector<Operation> operations = {
      {"RFC 6979",
       [b](Secrets secrets) {
         b->SetKey(secrets[0]);
         b->SetSlots(secrets);
       },
       [b] {
         DeriveNonces(b->backend, Hash::kSha256, b->key, b->digests,
                      /*hedged=*/true, 0, b->slots);
         return b->LastHas(0);
       }},
      {"nonces", [b](Secrets secrets) { b->SetSlots(secrets); },
       [b] {
         b->backend.CompleteNonces(b->slots, b->scratch.bytes());
         return b->LastHas(2);
       }},
      {"signing",
       [b](Secrets secrets) {
         b->SetKey(secrets[0]);
         b->SetSlots(secrets);
         b->backend.CompleteNonces(b->slots, b->scratch.bytes());
       },
       [b] {
         return b->backend.Sign(b->key, b->digests, b->slots,
                                absl::MakeSpan(b->signatures)) == 0;
       }}};
  if (curve.agrees()) AddAgreement(b, operations);
  if (curve == kP256) {
    AddAgreement(std::make_shared<Batch>(backend, kX25519, batch), operations);
  }
  return operations;
}

Number RandomSecret(const Curve& curve, std::mt19937_64& random, size_t bits) {
  for (;;) {
    Number secret = {};
    for (size_t i = 0; 64 * i < bits; ++i) {
      secret.word[i] = random() >> (64 - std::min<size_t>(64, bits - 64 * i));
    }
    if (curve.IsScalar(secret.word)) return secret;
  }
}

}  // namespace siglane::test
