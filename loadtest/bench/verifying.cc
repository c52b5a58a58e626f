#include <optional>
#include <vector>

#include "absl/container/fixed_array.h"
#include "loadtest/bench/contenders.h"
#include "loadtest/measure/corpus.h"
#include "precompute/tables/verifier.h"

namespace siglane::loadtest {
namespace {

constexpr size_t kCacheBytes = size_t{512} << 20;  // The server's default.

Corpus MakeCorpus(Popularity popularity, size_t keys, size_t items,
                  const Curve& curve = kDefaultCurve) {
  return OrExit(Corpus::Make(DrawSigners(popularity, keys, items), {}, curve));
}

std::vector<PublicKey> ParseKeys(const Corpus& corpus,
                                 const Curve& curve = kDefaultCurve) {
  std::vector<PublicKey> keys;
  keys.reserve(corpus.keys.size());
  for (const Spki& spki : corpus.keys) {
    keys.push_back(PublicKey::Parse(curve, spki).value());
  }
  return keys;
}

VerifyItem ParseItem(const SignedItem& item, const PublicKey& key) {
  return {&key, ToDigest(item.digest, key.curve()),
          Signature::Parse(key.curve(), Encoding::kDer, item.signature.view())
              .value()};
}

// A cache, and the items that go through it in turn.
struct Stream {
  explicit Stream(const Setup& setup)
      : curve(setup.curve),
        cache(OrExit(KeyCache::Create(setup.backend, kCacheBytes))),
        verifier(*cache) {}

  const Curve& curve;
  std::unique_ptr<KeyCache> cache;
  Verifier verifier;
  Corpus corpus;
  size_t next = 0;
  std::vector<PublicKey> parsed_keys;  // Empty if each item parses its own.
};

class Verifying : public Contender {
 public:
  Verifying(Stream& stream, size_t batch)
      : Contender({batch}),
        stream_(stream),
        keys_(batch),
        items_(batch),
        expected_(batch),
        valid_(batch) {}

  void Step() override {
    const Corpus& corpus = stream_.corpus;
    for (size_t i = 0; i < items_.size(); ++i) {
      if (stream_.next == corpus.items.size()) stream_.next = 0;
      const SignedItem& item = corpus.items[stream_.next++];
      if (stream_.parsed_keys.empty()) {
        keys_[i] = PublicKey::Parse(stream_.curve, corpus.keys[item.key],
                                    stream_.cache->backend());
        items_[i] = ParseItem(item, keys_[i].value());
      } else {
        items_[i] = ParseItem(item, stream_.parsed_keys[item.key]);
      }
      expected_[i] = item.valid;
    }
    stream_.verifier.VerifyVartime(items_, absl::MakeSpan(valid_));
    Expect(valid_ == expected_, "a verdict is wrong");
  }

 protected:
  Stream& stream_;

 private:
  std::vector<std::optional<PublicKey>> keys_;
  std::vector<VerifyItem> items_;
  absl::FixedArray<bool> expected_;
  absl::FixedArray<bool> valid_;
};

class VerifyingNewKeys : public Verifying {
 public:
  using Verifying::Verifying;

  void Prepare(size_t items) override {
    stream_.corpus = MakeCorpus(Popularity::kNew, items, items, stream_.curve);
    stream_.next = 0;
  }

  void Check() override {
    Expect(stream_.cache->stats().hits == 0,
           "the cache knew a key that should be new");
  }
};

class TableBuilding : public Contender {
 public:
  TableBuilding(const Backend& backend, int width)
      : Contender({kKeys}),
        backend_(backend),
        blocks_(kKeys * KeyTable::Blocks(kDefaultCurve, width)) {
    for (TableBlock& block : blocks_) block_pointers_.push_back(&block);
    for (size_t i = 0; i < kKeys; ++i) {
      key_pointers_.push_back(&keys_[i]);
      tables_.push_back({width, &block_pointers_[i * blocks_.size() / kKeys]});
    }
  }

  void Step() override {
    backend_.BuildTablesVartime(key_pointers_, tables_, workspace_);
  }

  void Check() override {
    for (const SignedItem& item : corpus_.items) {
      const KeyTable* table = &tables_[item.key];
      bool valid = false;
      backend_.VerifyVartime({ParseItem(item, keys_[item.key])}, {&table, 1},
                             {&valid, 1}, workspace_);
      Expect(valid == item.valid, "a verdict is wrong");
    }
  }

 private:
  static constexpr size_t kKeys = 8;

  const Backend& backend_;
  const Corpus corpus_ = MakeCorpus(Popularity::kNew, kKeys, kKeys);
  const std::vector<PublicKey> keys_ = ParseKeys(corpus_);
  std::vector<const PublicKey*> key_pointers_;
  std::vector<TableBlock> blocks_;
  std::vector<TableBlock*> block_pointers_;
  std::vector<KeyTable> tables_;
  VerifyWorkspace workspace_;
};

}  // namespace

BatchMaker VerifyCached(const Setup& setup) {
  // So many that the table entries which they read fit in no CPU's cache.
  constexpr size_t kItemsPerKey = 128;
  // Tables widen in stages, with long pauses between. The last is before this.
  constexpr size_t kLeastUses = 700;
  constexpr size_t kQuietUses = 50;
  const size_t keys = setup.quick ? 20 : setup.cached_keys;

  auto stream = std::make_shared<Stream>(setup);
  stream->corpus =
      MakeCorpus(Popularity::kUniform, keys, keys * kItemsPerKey, setup.curve);
  stream->parsed_keys = ParseKeys(stream->corpus, setup.curve);

  Verifying warm_up(*stream, keys * 2);
  for (size_t uses = 0, quiet = 0; uses < kLeastUses || quiet < kQuietUses;) {
    const uint64_t builds = stream->cache->stats().builds;
    warm_up.Step();
    uses += 2;
    quiet = stream->cache->stats().builds == builds ? quiet + 2 : 0;
    // A cache that never settles is measured as it is, rebuilding and all.
    if (uses > 4 * kLeastUses) break;
  }
  return [stream](size_t batch) {
    return std::make_unique<Verifying>(*stream, batch);
  };
}

BatchMaker VerifyNew(const Setup& setup) {
  return [stream = std::make_shared<Stream>(setup)](size_t batch) {
    return std::make_unique<VerifyingNewKeys>(*stream, batch);
  };
}

std::unique_ptr<Contender> BuildTables(const Backend& backend, int width) {
  return std::make_unique<TableBuilding>(backend, width);
}

}  // namespace siglane::loadtest
