#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <string>

#include "crypto/secret/secret_memory.h"
#include "loadtest/driver/histogram.h"
#include "loadtest/measure/corpus.h"
#include "loadtest/measure/race.h"
#include "tests/support/openssl_key.h"

namespace siglane::loadtest {
namespace {

using Nanoseconds = std::chrono::nanoseconds;

TEST(HistogramTest, PercentilesAreRanks) {
  Histogram histogram;
  EXPECT_EQ(histogram.Percentile(50), Nanoseconds(0));
  for (int i = 0; i < 999; ++i) histogram.Record(Nanoseconds(i < 500 ? 7 : 9));
  histogram.Record(Nanoseconds(123'456'789));
  EXPECT_EQ(histogram.Percentile(50), Nanoseconds(7));
  EXPECT_EQ(histogram.Percentile(50.1), Nanoseconds(9));
  EXPECT_EQ(histogram.Percentile(99.9), Nanoseconds(9));
  EXPECT_EQ(histogram.Percentile(100), Nanoseconds(123'456'789));
}

TEST(HistogramTest, NeverUnderstatesAndStaysWithinItsPrecision) {
  for (int64_t value = 1; value < INT64_MAX / 2; value += value / 37 + 1) {
    Histogram histogram;
    histogram.Record(Nanoseconds(value));
    histogram.Record(Nanoseconds::max());
    const int64_t median = histogram.Percentile(50).count();
    ASSERT_GE(median, value);
    ASSERT_LE(median - value, value / 256);
  }
}

std::vector<size_t> UsesByKey(Popularity popularity, size_t keys,
                              size_t items) {
  std::vector<size_t> uses(keys);
  for (const uint32_t key : DrawSigners(popularity, keys, items))
    ++uses.at(key);
  return uses;
}

TEST(CorpusTest, UniformKeysComeEquallyOftenAndInNoOrder) {
  EXPECT_EQ(UsesByKey(Popularity::kUniform, 50, 350),
            std::vector<size_t>(50, 7));
  const std::vector<uint32_t> signers =
      DrawSigners(Popularity::kUniform, 50, 50);
  EXPECT_FALSE(std::ranges::is_sorted(signers));
}

TEST(CorpusTest, SkewIsWithinTheRangeOfRealTables) {
  const std::vector<size_t> uses =
      UsesByKey(Popularity::kSkewed, 79'000, 100'000);
  const auto percent = [&](size_t busiest) {
    return std::reduce(uses.begin(), uses.begin() + busiest) / 1000.0;
  };
  EXPECT_NEAR(percent(100), 60, 12);
  EXPECT_NEAR(percent(1000), 80, 7);
  EXPECT_NEAR(percent(10'000), 95, 2);
}

TEST(CorpusTest, NewKeysNeverRepeatAndOpenSslAgreesOnEachItem) {
  AllowUnlockedSecrets();
  std::set<Spki> keys;
  size_t tampered = 0;
  for (int i = 0; i < 2; ++i) {
    const auto corpus = Corpus::Make(DrawSigners(Popularity::kNew, 101, 101));
    ASSERT_TRUE(corpus.ok()) << corpus.status();
    for (const SignedItem& item : corpus->items) {
      const Spki& key = corpus->keys.at(item.key);
      keys.insert(key);
      tampered += !item.valid;
      EXPECT_EQ(test::OpenSslKey::FromSpki(AsChars(key))
                    .VerifyDigest(AsChars(item.digest),
                                  AsChars(item.signature.view())),
                item.valid);
    }
  }
  EXPECT_EQ(keys.size(), 202);
  EXPECT_EQ(tampered, 4);
}

// Writes its letter at each turn, and takes three steps of two items.
class Logger : public Contender {
 public:
  Logger(char letter, std::string& log)
      : Contender({.items_per_step = 2, .min_turn = 6, .max_turn = 6}),
        letter_(letter),
        log_(log) {}

  void Step() override {}
  void Check() override {
    log_ += letter_;
    Expect(!log_.starts_with('!'), "wrong");
  }
  double BackgroundSeconds() const override { return 1200; }

 private:
  char letter_;
  std::string& log_;
};

TEST(RaceTest, AlternatesCountsBackgroundTimeAndStopsAtAWrongResult) {
  std::string log;
  Race race;
  race.Add("ours", std::make_unique<Logger>('a', log));
  race.Add("peer", std::make_unique<Logger>('b', log));
  ASSERT_TRUE(race.Start().ok());
  log.clear();
  ASSERT_TRUE(race.Round().ok());
  ASSERT_TRUE(race.Round().ok());
  EXPECT_EQ(log, "baba");
  EXPECT_EQ(race.entries()[0].items, 12);
  EXPECT_NEAR(race.entries()[0].SecondsPerItem(), 100, 1);
  log = "!";
  EXPECT_EQ(race.Round().message(), "peer: wrong");
}

}  // namespace
}  // namespace siglane::loadtest
