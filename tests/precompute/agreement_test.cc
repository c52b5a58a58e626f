// The agreer, and the ephemeral keys' part of the pool.

#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <set>
#include <thread>

#include "crypto/backends/kernels.h"
#include "tests/precompute/engines.h"

namespace siglane::test {
namespace {

using Result = Derivation::Status;

constexpr std::reference_wrapper<const Curve> kCurves[] = {kP256, kX25519};

// Each share is handed to the peer, who must arrive at the same secret.
TEST(Agreer, BothSidesAgreeInEveryModeAndABadPeerIsAlone) {
  for (const NonceMode mode :
       {NonceMode::kPool, NonceMode::kDeterministic, NonceMode::kHedged}) {
    const auto engine = Engine({.mode = mode, .pool_size = 200});
    Agreer& agreer = *engine->agreer(0).value();
    for (const Curve& curve : kCurves) {
      const PrivateKey peer = PrivateKey::Generate(curve, Fastest()).value();
      const Bytes spki = peer.public_key().Spki();
      std::set<std::string> distinct;
      for (const size_t size : {0, 1, 9, 530}) {
        std::vector<ByteView> peers(size, spki);
        if (size > 4) peers[4] = AsBytes("no key");
        std::vector<Derivation> ours(size);
        ASSERT_EQ(agreer.DeriveEphemeral(curve, peers, absl::MakeSpan(ours)),
                  absl::OkStatus());
        for (size_t i = 0; i < size; ++i) peers[i] = ours[i].share();
        std::vector<Derivation> theirs(size);
        ASSERT_EQ(agreer.Derive(peer, peers, absl::MakeSpan(theirs)),
                  absl::OkStatus());
        for (size_t i = 0; i < size; ++i) {
          ASSERT_EQ(ours[i].status,
                    i == 4 ? Result::kBadPublicKey : Result::kOk);
          ASSERT_EQ(theirs[i].status, ours[i].status);
          ASSERT_EQ(AsChars(theirs[i].secret()), AsChars(ours[i].secret()));
          if (i != 4) distinct.emplace(AsChars(ours[i].secret()));
        }
      }
      EXPECT_EQ(distinct.size(), 538U);
      const SigningStats stats = engine->ephemeral_stats(curve);
      EXPECT_EQ(stats.pool_capacity > 0, mode == NonceMode::kPool);
      EXPECT_EQ(stats.pooled + stats.shortfall, 540U);
      EXPECT_EQ(stats.faults, 0U);
    }
  }
}

TEST(EphemeralPool, BorrowsFromTheNoncesOnlyOnceItIsUsed) {
  const auto engine = Engine({.pool_size = 4096});
  ASSERT_TRUE(Fills(*engine));
  EXPECT_EQ(engine->stats().pool_depth, 4096U);
  RfcKey();  // The first key locks a page for keys.
  const size_t lockable = LockableBytes();
  for (const Curve& curve : kCurves) {
    EXPECT_EQ(engine->ephemeral_stats(curve).pool_capacity, 0U);
    Shares(*engine, curve, 1);
  }
  EXPECT_EQ(engine->stats().pool_capacity, 3072U);
  for (const Curve& curve : kCurves) {
    EXPECT_EQ(engine->ephemeral_stats(curve).pool_capacity, 512U);
    ASSERT_TRUE(Eventually(
        [&] { return engine->ephemeral_stats(curve).pool_depth >= 511; }));
    const uint64_t shortfall = engine->ephemeral_stats(curve).shortfall;
    Shares(*engine, curve, 500);
    EXPECT_EQ(engine->ephemeral_stats(curve).shortfall, shortfall);
  }
  ASSERT_TRUE(Fills(*engine));
  Sign(engine->signer(0), RfcKey(), SameDigests(3072));
  EXPECT_EQ(engine->stats().shortfall, 0U);
  EXPECT_EQ(engine->stats().faults, 0U);
  EXPECT_EQ(LockableBytes(), lockable);
}

TEST(EphemeralPool, WithoutKeysNothingExistsUntilTheFirstCall) {
  const size_t lockable = LockableBytes();
  std::atomic<int> fillers = 0;
  const auto engine = Engine({.signers = 2,
                              .pool_size = 64,
                              .on_filler_start = [&](size_t) { ++fillers; },
                              .on_demand = true});
  EXPECT_EQ(LockableBytes(), lockable);
  EXPECT_EQ(engine->stats().pool_capacity, 0U);
  EXPECT_EQ(fillers, 0);
  {
    const std::jthread other([&] { Shares(*engine, kX25519, 1, 1); });
    Shares(*engine, kX25519, 1, 0);
  }
  EXPECT_TRUE(Eventually(
      [&] { return engine->ephemeral_stats(kX25519).pool_depth >= 40; }));
  EXPECT_EQ(fillers, 1);
  EXPECT_EQ(engine->stats().pool_capacity, 0U);
}

// A P-256 share's x is the r that its scalar would give as a nonce.
TEST(EphemeralPool, NoScalarServesTwiceOrAsANonceUnderContention) {
  constexpr size_t kWorkers = 3;
  const auto engine =
      Engine({.signers = kWorkers, .fillers = 2, .pool_size = 240});
  ASSERT_TRUE(Fills(*engine));
  const PrivateKey key = RfcKey();
  std::mutex mutex;
  std::multiset<std::string> seen;
  const auto work = [&](size_t worker) {
    for (size_t call = 0; call < 40; ++call) {
      const size_t size = 1 + (7 * call + worker) % 12;
      const auto signatures =
          Sign(engine->signer(worker), key, SameDigests(size));
      const auto p256 = Shares(*engine, kP256, size, worker);
      const auto x25519 = Shares(*engine, kX25519, size, worker);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      const std::lock_guard lock(mutex);
      for (size_t i = 0; i < size; ++i) {
        seen.insert(
            {BytesOf(signatures[i].r), p256[i].substr(1, 32), x25519[i]});
      }
    }
  };
  {
    const std::jthread first(work, 1);
    const std::jthread second(work, 2);
    work(0);
  }
  EXPECT_EQ(std::set<std::string>(seen.begin(), seen.end()).size(),
            seen.size());
  // A slot that two workers shared would have been found spent by the second.
  EXPECT_EQ(engine->stats().faults, 0U);
  for (const Curve& curve : kCurves) {
    EXPECT_EQ(engine->ephemeral_stats(curve).faults, 0U);
  }
}

TEST(Agreer, TriesAgainAfterAFaultAndGivesUpOnAFaultyMachine) {
  static int faults_left;
  Kernels faulty = PortableKernels<kP256>();
  faulty.multiply_points = [](absl::Span<ec::PointJob> jobs, ec::Arena arena) {
    const size_t used = PortableKernels<kP256>().multiply_points(jobs, arena);
    if (faults_left-- > 0) jobs.back().x = jobs.back().y = {};
    return used;
  };
  const Backend backend = WithKernels(Fastest(), faulty, faulty);
  const auto engine = Engine({.fillers = 0}, backend);
  faults_left = 2;
  Shares(*engine, kP256, 3);
  EXPECT_EQ(engine->ephemeral_stats(kP256).faults, 2U);

  faults_left = 100;
  const std::string peer = SomePeer(kP256);
  Derivation results[2];
  EXPECT_TRUE(absl::IsInternal(engine->agreer(0).value()->Derive(
      RfcKey(), {AsBytes(peer), AsBytes(peer)}, results)));
  EXPECT_EQ(results[0].status, Result::kFault);
  EXPECT_EQ(AsChars(results[0].secret_bytes), std::string(sizeof(Number), 0));
}

}  // namespace
}  // namespace siglane::test
