// The real server's nonces: none repeats, and they look uniform and unrelated.

#include <gmock/gmock.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <mutex>
#include <set>
#include <thread>

#include "tests/secrets/recovery.h"

namespace siglane::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

// Counts repeats among random, nonzero 64-bit values. Among 50 million, chance
// gives one in 15,000 runs.
class RepeatCounter {
 public:
  explicit RepeatCounter(size_t most) : slots_(most + most / 2) {}

  void Add(const void* bytes) {
    uint64_t value = 0;
    std::memcpy(&value, bytes, sizeof(value));
    uint64_t* const slots = slots_.data();
    const size_t size = slots_.size();
    size_t at = value % size;
    while (slots[at] != 0 && slots[at] != value) at = (at + 1) % size;
    repeats += slots[at] == value;
    slots[at] = value;
    ++added;
  }

  size_t added = 0;
  size_t repeats = 0;

 private:
  std::vector<uint64_t> slots_;
};

// Signs with one key through many lives of a server, and collects every r.
class Campaign {
 public:
  Campaign(const char* mode, size_t signatures)
      : setup_{.keys = {{"a", OpenSslKey()}},
               .flags = {"--nonces", mode, "--workers", "3", "--cpus", "none"}},
        rs_(signatures + (kClients + 1) * kLargest) {
    const size_t lives = std::max<size_t>(4, signatures / 1'000'000);
    for (size_t life = 1; life <= lives; ++life) {
      RunOneLife(signatures * life / lives, life % 2 ? SIGKILL : SIGTERM);
    }
    std::cout << mode << ": " << rs_.added << " signatures, " << rs_.repeats
              << " repeats, " << lives << " starts, " << cancelled_
              << " calls cut short, " << static_cast<size_t>(pooled_)
              << " nonces from the pool\n";
    EXPECT_GE(rs_.added, signatures);
    EXPECT_GT(cancelled_, 0U);
  }

  size_t repeats() const { return rs_.repeats; }

 private:
  static constexpr size_t kClients = 3;
  static constexpr size_t kLargest = 4096;

  // Calls are in flight when the signal comes.
  void RunOneLife(size_t goal, int signal) {
    RunningServer server(setup_);
    const size_t before = collected_;
    if (before >= goal) return;
    std::vector<std::jthread> clients;
    clients.reserve(kClients);
    for (size_t i = 0; i < kClients; ++i) {
      clients.emplace_back([&, i](const std::stop_token& stop) {
        Call(SignatureClient(server), i + before, goal, stop);
      });
    }
    for (size_t last = before; last < goal; last = collected_) {
      ASSERT_TRUE(Eventually([&] { return collected_ > last; }));
    }
    pooled_ += server.Metric("siglane_nonce_pool_taken_total");
    server.process().Signal(signal);
    clients.clear();
    server.process().Wait();
  }

  void Call(const SignatureClient& client, size_t turn, size_t goal,
            const std::stop_token& stop) {
    v1::SignBatchResponse response;
    for (; !stop.stop_requested(); ++turn) {
      grpc::ClientContext context;
      // Past the goal, calls only keep the server busy.
      const bool cut_short = turn % 11 == 0 || collected_ >= goal;
      context.set_deadline(
          std::chrono::system_clock::now() +
          std::chrono::microseconds(cut_short ? 200 << turn % 6 : 60'000'000));
      const grpc::Status status = client.stub().SignBatch(
          &context, requests_[turn % requests_.size()], &response);
      const std::lock_guard lock(mutex_);
      cancelled_ += status.error_code() == grpc::DEADLINE_EXCEEDED;
      if (!status.ok() || rs_.added >= goal + kClients * kLargest) continue;
      for (const v1::SignResult& result : response.results()) {
        rs_.Add(result.signature().data());
      }
      collected_ = rs_.added;
    }
  }

  static std::vector<v1::SignBatchRequest> Requests() {
    std::vector<v1::SignBatchRequest> requests;
    for (const size_t size :
         {kLargest, size_t{1}, size_t{13}, size_t{700}, kLargest - 1}) {
      requests.push_back(SignRequest(size));
      requests.back().set_encoding(v1::ENCODING_RAW);
    }
    return requests;
  }

  const ServerSetup setup_;
  const std::vector<v1::SignBatchRequest> requests_ = Requests();
  std::mutex mutex_;
  RepeatCounter rs_;
  std::atomic<size_t> collected_ = 0;
  size_t cancelled_ = 0;
  double pooled_ = 0;
};

// SIGLANE_TEST_SIGNATURES sets the count. Each takes 12 bytes of memory.
TEST(NoRepeats, AcrossWorkersCancellationsRestartsAndKills) {
  const char* count = std::getenv("SIGLANE_TEST_SIGNATURES");
  EXPECT_EQ(Campaign("pool", count ? std::stoull(count) : 200'000).repeats(),
            0U);
}

TEST(NoRepeats, InHedgedModeEither) {
  EXPECT_EQ(Campaign("hedged", 50'000).repeats(), 0U);
}

// The digests recur, so in this mode the nonces do too.
TEST(NoRepeats, CheckCatchesPlantedRepeats) {
  EXPECT_GT(Campaign("deterministic", 20'000).repeats(), 10'000U);
}

constexpr size_t kSample = 8192;
// The greatest lag. Lanes, blocks and slices are 8, 256 and 512 nonces wide.
constexpr size_t kSpare = 512;

// One bit of each of kSample numbers, for each of the 256 positions.
struct BitColumns {
  explicit BitColumns(const Number* numbers) : words(256 * kWords) {
    uint64_t* const out = words.data();
    for (size_t i = 0; i < kSample; ++i) {
      for (size_t bit = 0; bit < 256; ++bit) {
        out[bit * kWords + i / 64] |=
            (numbers[i].word[bit / 64] >> bit % 64 & 1) << i % 64;
      }
    }
  }

  static constexpr size_t kWords = kSample / 64;
  std::vector<uint64_t> words;
};

// Whether a bit of `a` agrees with a bit of `b` too often or too seldom. At
// seven standard deviations, chance fails one whole run in 300,000.
bool Correlated(const BitColumns& a, const BitColumns& b, size_t b_bits = 256) {
  constexpr size_t kWords = BitColumns::kWords;
  for (size_t i = 0; i < 256; ++i) {
    for (size_t j = &a == &b ? i + 1 : 0; j < b_bits; ++j) {
      const uint64_t* x = &a.words[i * kWords];
      const uint64_t* y = &b.words[j * kWords];
      int differing = 0;
      for (size_t w = 0; w < kWords; ++w) {
        differing += __builtin_popcountll(x[w] ^ y[w]);
      }
      if (std::abs(differing - kSample / 2.0) > 7 * std::sqrt(kSample / 4.0)) {
        return true;
      }
    }
  }
  return false;
}

// What is wrong with kSample + kSpare nonces, made for NumberedDigest(0) on.
std::vector<std::string> Flaws(const std::vector<Number>& k) {
  std::vector<std::string> flaws;
  const BitColumns bits(k.data());
  std::vector<Number> digests(kSample);
  if (Correlated(bits, BitColumns(digests.data()), 1)) {
    flaws.emplace_back("a bit is biased");
  }
  if (Correlated(bits, bits)) flaws.emplace_back("two bits are related");
  for (size_t i = 0; i < kSample; ++i) digests[i] = NumberAt(NumberedDigest(i));
  if (Correlated(bits, BitColumns(digests.data()))) {
    flaws.emplace_back("a bit follows the digest");
  }
  for (const size_t lag : {1, 8, 256, 512}) {
    if (Correlated(bits, BitColumns(&k[lag]))) {
      flaws.push_back("a bit follows the nonce at lag " + std::to_string(lag));
    }
  }

  RepeatCounter runs(25 * k.size());
  for (const Number& nonce : k) {
    const std::string bytes = BytesOf(nonce);
    for (size_t at = 0; at + 8 <= bytes.size(); ++at) runs.Add(&bytes[at]);
    // Lattice attacks need only a few that are short, from above or below.
    if (nonce.word[3] >> 24 == 0 ||
        kModN.Subtract({}, nonce).word[3] >> 24 == 0) {
      flaws.emplace_back("a nonce is short");
    }
  }
  if (runs.repeats != 0) flaws.emplace_back("a run of 8 bytes recurs");

  // If k' = a k + b mod n, each of these is a.
  std::set<std::string> slopes;
  constexpr size_t kSlopes = 600;
  for (size_t i = 0; i < kSlopes; ++i) {
    if (k[i + 1] == k[i]) continue;
    slopes.insert(BytesOf(kModN.Divide(kModN.Subtract(k[i + 2], k[i + 1]),
                                       kModN.Subtract(k[i + 1], k[i]))));
  }
  if (slopes.size() != kSlopes) flaws.emplace_back("neighbours are affine");
  return flaws;
}

class RecoveredNonces : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(In, RecoveredNonces,
                         testing::Values("pool", "hedged", "deterministic"),
                         [](const auto& named) { return named.param; });

TEST_P(RecoveredNonces, ShowNoBiasOrRelation) {
  const OpenSslKey key;
  // In pool mode, some come from the pool and the rest are made in place.
  const RunningServer server(
      {.keys = {{"a", key}},
       .flags = {"--nonces", GetParam(), "--nonce-pool-size", "2048"}});
  ASSERT_TRUE(Eventually([&] {
    return server.Metric("siglane_nonce_pool_depth") ==
           server.Metric("siglane_nonce_pool_capacity");
  }));
  EXPECT_THAT(Flaws(RecoverNonces(server, key, 0, kSample + kSpare)),
              IsEmpty());
}

TEST(NonceStatistics, CatchPlantedFlaws) {
  std::mt19937_64 random(1);
  std::vector<Number> k(kSample + kSpare);
  for (size_t i = 0; i < k.size(); ++i) {
    k[i] = kModN.Random(random);
    const auto copy_bit = [&](int word, uint64_t bit) {
      k[i].word[word] = (k[i].word[word] & ~uint64_t{1}) | (bit & 1);
    };
    if (i % 5 == 0) k[i].word[3] &= ~uint64_t{0} >> 1;
    copy_bit(0, k[i].word[1] >> 9);
    copy_bit(1, NumberAt(NumberedDigest(i)).word[0]);
    if (i >= 256) copy_bit(2, k[i - 256].word[0] >> 3);
  }
  k[1000].word[3] >>= 40;
  k[2000].word[1] = k[7000].word[2];
  for (size_t i = 1; i < 4; ++i) {
    k[i] = kModN.Add(kModN.Multiply(k[i - 1], k[9]), k[10]);
  }
  const std::vector<std::string> flaws = Flaws(k);
  for (const char* flaw : {"biased", "two bits", "digest", "lag 256", "short",
                           "recurs", "affine"}) {
    EXPECT_THAT(flaws, Contains(HasSubstr(flaw)));
  }
}

}  // namespace
}  // namespace siglane::test
