#include "precompute/tables/key_cache.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <memory>
#include <thread>
#include <vector>

#include "crypto/backends/kernels.h"
#include "precompute/tables/table_policy.h"
#include "precompute/tables/verifier.h"
#include "tests/crypto/backends.h"
#include "tests/crypto/oracle.h"

namespace siglane::test {
namespace {

// The cache's decisions alone: its back end builds nothing, and counts the
// cost.
class CachePolicy : public testing::Test {
 protected:
  void Open(size_t blocks, size_t lanes = 1) {
    kernels_.lanes = lanes;
    kernels_.build_tables_vartime = [](absl::Span<const ec::TableJob> jobs,
                                       ec::Arena) {
      const size_t group = kernels_.lanes;
      spent +=
          (jobs.size() + group - 1) / group *
              table_policy::GroupCost(kP256, group, jobs[0].table.width) +
          jobs.size() * table_policy::EntriesCost(kP256, jobs[0].table.width);
    };
    spent = 0;
    earned_ = 0;
    cache_ = KeyCache::Create(backend_, blocks * sizeof(TableBlock)).value();
  }

  const PublicKey& Key(size_t i) {
    while (keys_.size() <= i) keys_.push_back(TimesG({{keys_.size() + 1}}));
    return keys_[i];
  }

  // Returns the width of the table that served, or 0.
  int Use(const PublicKey& key, uint32_t count) {
    KeyCache::Use use = {&key, count};
    cache_->Lookup({&use, 1}, workspace_);
    const int width = use.table ? use.table->width : 0;
    earned_ += count * table_policy::VerifyCost(kP256, width);
    EXPECT_LE(spent, earned_);
    EXPECT_LE(cache_->stats().bytes, cache_->stats().capacity_bytes);
    return width;
  }

  int UseRepeatedly(size_t key, int calls, uint32_t count = 1) {
    int width = 0;
    for (int i = 0; i < calls; ++i) width = Use(Key(key), count);
    return width;
  }

  static inline Kernels kernels_ = {.curve = &kP256};
  static inline int64_t spent = 0;
  const Backend backend_{"counting", {{&kernels_, &kernels_}}};
  int64_t earned_ = 0;
  std::deque<PublicKey> keys_;
  VerifyWorkspace workspace_;
  std::unique_ptr<KeyCache> cache_;
};

TEST_F(CachePolicy, AKeyEarnsATableAndThenWiderOnes) {
  Open(64);
  for (size_t i = 1; i < 100; ++i)
    Use(Key(i), 1);  // Credit alone earns nothing.
  EXPECT_EQ(UseRepeatedly(0, 7), 0);
  EXPECT_EQ(UseRepeatedly(0, 1), 4);
  EXPECT_EQ(UseRepeatedly(0, 151), 4);
  EXPECT_EQ(UseRepeatedly(0, 1), 6);
  EXPECT_EQ(UseRepeatedly(0, 351), 6);
  EXPECT_EQ(UseRepeatedly(0, 1), 8);
  const KeyCacheStats stats = cache_->stats();
  EXPECT_EQ(stats.bytes, size_t{256} << 10);
  EXPECT_EQ(stats.keys, 1U);
  EXPECT_EQ(stats.builds, 3U);
  EXPECT_EQ(stats.hits, 505U);
  EXPECT_EQ(stats.misses, 106U);
}

TEST_F(CachePolicy, ALargerCacheGivesASmallTableFirst) {
  Open(128);
  for (size_t i = 1; i < 100; ++i) Use(Key(i), 1);
  EXPECT_EQ(UseRepeatedly(0, 1), 0);
  EXPECT_EQ(UseRepeatedly(0, 1), KeyTable::kSmall);
  EXPECT_EQ(cache_->stats().bytes, 4096U);
  EXPECT_EQ(UseRepeatedly(0, 45), KeyTable::kSmall);
  EXPECT_EQ(UseRepeatedly(0, 1), 4);
  EXPECT_EQ(cache_->stats().bytes, sizeof(TableBlock));
}

TEST_F(CachePolicy, ALoneKeyWaitsLongerForAGroupOfLanes) {
  Open(128, 8);
  for (size_t i = 1; i < 100; ++i) Use(Key(i), 1);
  EXPECT_EQ(UseRepeatedly(0, 4), 0);
  EXPECT_EQ(UseRepeatedly(0, 1), KeyTable::kSmall);
  std::vector<KeyCache::Use> uses;
  for (size_t i = 1; i <= 5; ++i) uses.push_back({&Key(i), 1});
  cache_->Lookup(absl::MakeSpan(uses), workspace_);
  EXPECT_EQ(std::ranges::count(uses, nullptr, &KeyCache::Use::table), 0);
}

TEST_F(CachePolicy, SmallTablesKeepToTheirPartAndYieldOnlyOnceUnused) {
  constexpr size_t kSlots = 256;
  Open(128);
  for (size_t i = 0; i < kSlots + 20; ++i) UseRepeatedly(i, 3);
  EXPECT_EQ(cache_->stats().keys, kSlots);
  EXPECT_EQ(cache_->stats().bytes, cache_->stats().capacity_bytes / 4);
  EXPECT_EQ(UseRepeatedly(kSlots + 20, 7), 0);
  EXPECT_EQ(UseRepeatedly(kSlots + 20, 1), 4);
  UseRepeatedly(kSlots + 20, 1000, 100);  // Several epochs pass.
  EXPECT_EQ(UseRepeatedly(kSlots + 21, 5), KeyTable::kSmall);
  EXPECT_EQ(cache_->stats().evictions, 1U);
}

TEST_F(CachePolicy, ACrowdGetsOnlyTheTablesThatItsTablesPayFor) {
  constexpr size_t kKeys = table_policy::kCrowd + 1000;
  Open(4096);
  for (size_t i = 0; i < kKeys; ++i) UseRepeatedly(i, 2);
  const size_t after_strangers = cache_->stats().keys;
  EXPECT_GT(after_strangers, table_policy::kCrowd);
  EXPECT_LT(after_strangers, kKeys - 200);
  for (size_t i = 0; i < 2 * kKeys; ++i) UseRepeatedly(i % kKeys, 1, 4);
  EXPECT_EQ(cache_->stats().keys, kKeys);
}

TEST_F(CachePolicy, AKeysNegativeIsAnotherKey) {
  Open(64);
  ASSERT_EQ(UseRepeatedly(0, 10), 4);
  EXPECT_EQ(Use(TimesG(kModN.Of(-1)), 1), 0);
}

// The lookups are long, so that tables are installed in the middle of one.
TEST_F(CachePolicy, AHotKeyIsFoundWhileOthersAreInstalled) {
  constexpr size_t kOthers = 200;
  Open(2 * kOthers);
  ASSERT_EQ(UseRepeatedly(0, 48), 4);
  Key(kOthers);
  const PublicKey& hot = Key(0);
  std::atomic<int> lookups = 0;
  std::jthread reader([&](const std::stop_token& stop) {
    VerifyWorkspace workspace;
    for (; !stop.stop_requested(); ++lookups) {
      std::vector<KeyCache::Use> uses(2000, {&hot, 0});
      cache_->Lookup(absl::MakeSpan(uses), workspace);
      EXPECT_EQ(std::ranges::count(uses, nullptr, &KeyCache::Use::table), 0);
    }
  });
  for (size_t i = 1; i <= kOthers; ++i) {
    if (i % 10 == 1) {
      for (const int seen = lookups; lookups == seen;)
        std::this_thread::yield();
    }
    EXPECT_EQ(UseRepeatedly(i, 48), 4);
  }
}

TEST_F(CachePolicy, WithNoMemoryThereAreNoTables) {
  Open(0);
  EXPECT_EQ(UseRepeatedly(0, 100, 100), 0);
  EXPECT_EQ(cache_->stats().misses, 10000U);
}

TEST_F(CachePolicy, StrangersEvictNoHotKey) {
  constexpr size_t kHot = 8;
  Open(kHot);
  for (size_t i = 0; i < kHot; ++i) ASSERT_EQ(UseRepeatedly(i, 60), 4);
  // Each stranger is used enough to earn a table, had there been room, and the
  // stream lasts for several epochs.
  for (size_t i = kHot; i < 6000; ++i) {
    ASSERT_EQ(Use(Key(i), 1 + i % 24), 0) << i;
    if (i % 10 == 0) {
      ASSERT_EQ(Use(Key(i / 10 % kHot), 2), 4);
    }
  }
  EXPECT_EQ(cache_->stats().evictions, 0U);
}

TEST_F(CachePolicy, AKeyThatWentColdMakesWay) {
  Open(1);
  ASSERT_EQ(UseRepeatedly(0, 1000, 10), 4);
  EXPECT_EQ(UseRepeatedly(1, 100, 10), 0);
  EXPECT_EQ(UseRepeatedly(1, 2000, 10), 4);
  EXPECT_EQ(cache_->stats().evictions, 1U);
  EXPECT_EQ(Use(Key(0), 1), 0);
}

TEST_F(CachePolicy, WideTablesLeaveRoomForNewKeys) {
  Open(64);
  for (int round = 0; round < 20; ++round) {
    for (size_t i = 0; i < 10; ++i) UseRepeatedly(i, 1, 100);
  }
  EXPECT_GT(cache_->stats().bytes, 30 * sizeof(TableBlock));
  for (size_t i = 10; i < 20; ++i) EXPECT_EQ(UseRepeatedly(i, 8), 4);
  EXPECT_EQ(cache_->stats().evictions, 0U);
}

// Use() checks the bound after every call. Each key leaves just as it has
// earned a table, which is the worst that a caller can do.
TEST_F(CachePolicy, TablesNeverCostMoreThanVerifying) {
  for (const size_t lanes : {1, 8}) {
    for (const table_policy::Tier& tier : table_policy::kTiers) {
      Open(4096, lanes);
      for (size_t i = 0; i < 300; ++i) Use(Key(i), tier.heat);
      EXPECT_GT(cache_->stats().builds, 20U);
    }
  }
}

TEST_F(CachePolicy, AnEvictedTableKeepsItsMemoryWhileInUse) {
  Open(1);
  ASSERT_EQ(UseRepeatedly(0, 10), 4);
  KeyCache::Use held = {&Key(0), 1};
  cache_->Lookup({&held, 1}, workspace_);
  EXPECT_EQ(UseRepeatedly(1, 100), 0);
  EXPECT_EQ(cache_->stats().evictions, 1U);
  held.table.reset();
  EXPECT_EQ(UseRepeatedly(1, 1), 4);
}

class CachedVerifying : public BackendTest {};
SIGLANE_ON_EVERY_BACKEND(CachedVerifying);

TEST_P(CachedVerifying, VerdictsHoldWhileThreadsBuildAndEvict) {
  constexpr size_t kKeys = 24;
  std::mt19937_64 seeds(9);
  std::deque<PublicKey> keys;
  std::vector<VerifyItem> signed_items;
  for (size_t i = 0; i < kKeys; ++i) {
    const Number d = n_.Random(seeds);
    const Digest digest = {n_.Random(seeds)};
    signed_items.push_back({&keys.emplace_back(TimesG(d)), digest,
                            SignatureOf(d, n_.Random(seeds), digest)});
  }
  const auto cache =
      KeyCache::Create(backend(),
                       10 * KeyTable::Blocks(curve_, 4) * sizeof(TableBlock))
          .value();
  const auto verify = [&](size_t seed, size_t first_key, size_t key_count,
                          int calls) {
    Verifier verifier(*cache);
    std::mt19937_64 random(seed);
    for (int call = 0; call < calls; ++call) {
      std::vector<VerifyItem> items(1 + random() % 24);
      bool want[24];
      bool valid[24];
      for (size_t i = 0; i < items.size(); ++i) {
        const size_t key = first_key + random() % key_count;
        want[i] = random() % 4 != 0;
        items[i] = signed_items[want[i] ? key : (key + 1) % kKeys];
        items[i].key = &keys[key];
      }
      verifier.VerifyVartime(items, {valid, items.size()});
      for (size_t i = 0; i < items.size(); ++i) ASSERT_EQ(valid[i], want[i]);
    }
  };
  verify(0, 0, 20, 20);  // Fills the cache with lukewarm keys.
  {
    std::vector<std::jthread> threads;
    for (const size_t seed : {1, 2, 3})
      threads.emplace_back(verify, seed, 20, 4, 50);
    threads.emplace_back(verify, 4, 0, kKeys, 20);
  }
  const KeyCacheStats stats = cache->stats();
  EXPECT_GT(stats.evictions, 0U);
  EXPECT_GT(stats.hits, 500U);
  EXPECT_LE(stats.bytes, stats.capacity_bytes);
}

TEST(Verifier, SignaturesOutOfRangeEarnNoTable) {
  const auto cache =
      KeyCache::Create(*Backend::Select().value(), 1 << 20).value();
  const PublicKey key = TimesG({{1}});
  Verifier verifier(*cache);
  bool valid[3000];
  verifier.VerifyVartime(std::vector<VerifyItem>(3000, {&key, {}, {}}), valid);
  EXPECT_EQ(std::ranges::count(valid, true), 0);
  EXPECT_EQ(cache->stats().builds, 0U);
}

}  // namespace
}  // namespace siglane::test
