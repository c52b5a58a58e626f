#include "loadtest/measure/corpus.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <random>

#include "base/status_macros.h"
#include "loadtest/measure/parallel.h"
#include "precompute/signing_engine.h"

namespace siglane::loadtest {
namespace {

// With this Zipf exponent the busiest 100, 1,000 and 10,000 of 79,000 keys sign
// 69%, 84% and 94% of the items, which is within the range of real BGP tables.
constexpr double kSkew = 1.18;

constexpr size_t kMinItemsPerThread = 4096;

// The indexes of the items that each key signs.
std::vector<std::vector<uint32_t>> GroupByKey(
    absl::Span<const uint32_t> signers) {
  std::vector<std::vector<uint32_t>> groups;
  for (uint32_t item = 0; item < signers.size(); ++item) {
    if (signers[item] >= groups.size()) groups.resize(signers[item] + 1);
    groups[signers[item]].push_back(item);
  }
  std::erase_if(groups, [](const auto& group) { return group.empty(); });
  return groups;
}

absl::Status SignWithNewKey(const Curve& curve, const Backend& backend,
                            Signer& signer, uint32_t key_index,
                            absl::Span<const uint32_t> group, Corpus& corpus) {
  ASSIGN_OR_RETURN(const PrivateKey key, PrivateKey::Generate(curve, backend));
  corpus.keys[key_index] = key.public_key().Spki();

  std::vector<Digest> digests;
  digests.reserve(group.size());
  for (const uint32_t index : group) {
    digests.push_back(ToDigest(corpus.items[index].digest, curve));
  }
  std::vector<Signature> signatures(group.size());
  RETURN_IF_ERROR(signer.Sign(key, curve.sm2 ? Hash::kSm3 : Hash::kSha256,
                              digests, absl::MakeSpan(signatures)));

  for (size_t i = 0; i < group.size(); ++i) {
    SignedItem& item = corpus.items[group[i]];
    item.key = key_index;
    item.signature = DerSignature(signatures[i], curve);
    item.valid = group[i] % Corpus::kTamperInterval != 0;
    // A small curve ignores the last bytes.
    if (!item.valid) item.digest.front() ^= 1;
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<uint32_t> DrawSigners(Popularity popularity, size_t keys,
                                  size_t items) {
  std::mt19937_64 random(keys);
  std::vector<uint32_t> signers(items);
  if (popularity == Popularity::kSkewed) {
    std::vector<double> weights(keys);
    for (size_t i = 0; i < keys; ++i) weights[i] = std::pow(i + 1, -kSkew);
    std::discrete_distribution<uint32_t> draw(weights.begin(), weights.end());
    for (uint32_t& signer : signers) signer = draw(random);
  } else {
    for (size_t i = 0; i < items; ++i) signers[i] = i % keys;
    std::shuffle(signers.begin(), signers.end(), random);
  }
  return signers;
}

std::vector<Sha256Digest> RandomDigests(size_t count, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Sha256Digest> digests(count);
  for (Sha256Digest& digest : digests) {
    const uint64_t words[] = {random(), random(), random(), random()};
    std::memcpy(digest.data(), words, digest.size());
  }
  return digests;
}

absl::StatusOr<Corpus> Corpus::Make(absl::Span<const uint32_t> signers,
                                    const OnProgress& on_progress,
                                    const Curve& curve) {
  ASSIGN_OR_RETURN(const Backend* const backend, Backend::Select());
  RETURN_IF_ERROR(backend->SelfTestOnce(curve));
  const size_t threads =
      std::clamp<size_t>(signers.size() / kMinItemsPerThread, 1, UsableCpus());
  ASSIGN_OR_RETURN(
      const auto engine,
      SigningEngine::Create(*backend, {.signers = threads, .fillers = 0}));

  const std::vector<std::vector<uint32_t>> groups = GroupByKey(signers);
  Corpus corpus;
  corpus.keys.resize(groups.size());
  corpus.items.reserve(signers.size());
  for (const Sha256Digest& digest :
       RandomDigests(signers.size(), std::random_device()())) {
    corpus.items.push_back({.digest = digest});
  }

  std::atomic<size_t> done = 0;
  RETURN_IF_ERROR(
      RunInParallel(threads, groups.size(), [&](size_t thread, size_t key) {
        absl::Status outcome = SignWithNewKey(
            curve, *backend, engine->signer(thread), key, groups[key], corpus);
        done += groups[key].size();
        if (thread == 0 && on_progress) on_progress(done, signers.size());
        return outcome;
      }));
  return corpus;
}

}  // namespace siglane::loadtest
