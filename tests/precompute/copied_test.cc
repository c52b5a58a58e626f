// Whenever a copy is made, and however it is announced, nothing from before it
// is used.

#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "tests/precompute/stand_in.h"
#include "tests/precompute/watched.h"

namespace siglane::test {
namespace {

class Copied : public testing::TestWithParam<StandIn::Kind> {
 protected:
  std::unique_ptr<SigningEngine> Start(size_t fillers = 1) {
    return Engine(
        {.fillers = fillers, .pool_size = 64, .platform = machine_.platform()},
        watched_.backend());
  }
  void Clone() {
    watched_.Snapshot();
    machine_.Restore();
  }
  static uint64_t Trips(const SigningEngine& engine) {
    const bool criu = GetParam() == StandIn::kCriu;
    return engine.guards()[criu ? CloneGuard::kCheckpoint : CloneGuard::kVm]
        .trips;
  }

  StandIn machine_{GetParam()};
  Watched watched_;
};

constexpr const char* kStandInNames[] = {"vmclock", "qemu", "sysgenid", "criu"};
INSTANTIATE_TEST_SUITE_P(By, Copied,
                         testing::Values(StandIn::kVmclock, StandIn::kQemu,
                                         StandIn::kSysgenid, StandIn::kCriu),
                         [](const auto& named) {
                           return kStandInNames[named.param];
                         });

TEST_P(Copied, DiscardsLeasesAndThePoolAndRefills) {
  const auto engine = Start();
  ASSERT_TRUE(Fills(*engine));
  // A copy that nothing announces goes on with the same nonces.
  watched_.Snapshot();
  EXPECT_EQ(watched_.SignAndCountCopied(*engine, 5), 5U);

  Clone();  // With most of a block still leased.
  EXPECT_EQ(watched_.SignAndCountCopied(*engine, 128), 0U);
  EXPECT_EQ(Trips(*engine), 1U);
  EXPECT_EQ(engine->stats().faults, 0U);

  // A block that was being filled as the guard tripped is lost too.
  EXPECT_TRUE(Eventually([&] {
    if (engine->stats().pool_depth < 48) return false;
    const uint64_t pooled = engine->stats().pooled;
    EXPECT_EQ(watched_.SignAndCountCopied(*engine, 48), 0U);
    return engine->stats().pooled == pooled + 48;
  }));
}

TEST_P(Copied, DiscardsAFillThatBeganBefore) {
  // The filler is held with its first block made but not handed over, while a
  // worker notices the restore and carries on.
  std::atomic<int> stage = 0;
  watched_.after_nonces = [&] {
    int expected = 0;
    if (stage.compare_exchange_strong(expected, 1)) stage.wait(1);
  };
  const auto engine = Start();
  EXPECT_TRUE(Eventually([&] { return stage == 1; }));
  Clone();
  EXPECT_EQ(watched_.SignAndCountCopied(*engine, 3), 0U);
  stage = 2;
  stage.notify_all();
  ASSERT_TRUE(Fills(*engine));
  EXPECT_EQ(watched_.SignAndCountCopied(*engine, 64), 0U);
  EXPECT_GE(engine->stats().pooled, 48U);
}

TEST_P(Copied, SignsAgainIfClonedJustBeforeTheSignaturesLeave) {
  for (const size_t fillers : {0, 1}) {
    const auto engine = Start(fillers);
    ASSERT_TRUE(Fills(*engine));
    int calls = 0;
    watched_.after_s = [&] {
      if (++calls == 1) Clone();
    };
    EXPECT_EQ(watched_.SignAndCountCopied(*engine, 5), 0U);
    EXPECT_EQ(calls, 2);
  }
}

TEST_P(Copied, GivesNoSignatureWhileTheGuardNeverRests) {
  const auto engine = Start();
  watched_.after_s = [&] { machine_.Restore(); };
  EXPECT_TRUE(absl::IsUnavailable(TrySigning(*engine, 5)));
  watched_.after_s = [] {};
  EXPECT_EQ(TrySigning(*engine, 5), absl::OkStatus());
}

// Each call is judged by the last snapshot that was restored before it began.
TEST_P(Copied, HoldsWhileWorkersAndFillersRace) {
  constexpr size_t kWorkers = 3;
  const auto engine = Engine({.signers = kWorkers,
                              .fillers = 2,
                              .pool_size = 100,
                              .platform = machine_.platform()},
                             watched_.backend());
  const PrivateKey key = RfcKey();
  std::atomic<size_t> signed_calls = 0;
  std::vector<std::jthread> workers;
  for (size_t worker = 1; worker < kWorkers; ++worker) {
    workers.emplace_back([&, worker](const std::stop_token& stop) {
      std::vector<Signature> signatures(3);
      while (!stop.stop_requested()) {
        signed_calls += engine->signer(worker)
                            .Sign(key, Hash::kSha256, SameDigests(3),
                                  absl::MakeSpan(signatures))
                            .ok();
        std::this_thread::sleep_for(std::chrono::microseconds(300));
      }
    });
  }
  for (int round = 0; round < 60; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(round % 4));
    Clone();
    EXPECT_EQ(watched_.SignAndCountCopied(*engine, 20), 0U);
  }
  EXPECT_TRUE(Eventually([&] { return signed_calls > 0; }));
  EXPECT_EQ(engine->stats().faults, 0U);
}

TEST_P(Copied, CoversEphemeralKeys) {
  // What the fillers have made is noted as it appears on the wire.
  static std::mutex mutex;
  static std::set<std::string> made;
  static std::function<void()> after_secrets;
  Kernels kernels = PortableKernels<kP256>();
  kernels.multiply_generator = [](absl::Span<ec::PointJob> jobs,
                                  ec::Arena arena) {
    const size_t used =
        PortableKernels<kP256>().multiply_generator(jobs, arena);
    const std::lock_guard lock(mutex);
    for (const ec::PointJob& job : jobs)
      made.insert("\4" + BytesOf(job.x) + BytesOf(job.y));
    return used;
  };
  kernels.multiply_points = [](absl::Span<ec::PointJob> jobs, ec::Arena arena) {
    const size_t used = PortableKernels<kP256>().multiply_points(jobs, arena);
    if (after_secrets) std::exchange(after_secrets, nullptr)();
    return used;
  };
  const Backend backend = WithKernels(Fastest(), kernels, kernels);
  const auto engine = Engine(
      {.pool_size = 32, .on_demand = true, .platform = machine_.platform()},
      backend);
  std::set<std::string> copied;
  const auto snapshot = [&] {
    const std::lock_guard lock(mutex);
    copied = made;
  };
  const auto count_copied = [&](size_t count) {
    return std::ranges::count_if(
        Shares(*engine, kP256, count),
        [&](const std::string& share) { return copied.contains(share); });
  };
  count_copied(1);
  ASSERT_TRUE(Eventually(
      [&] { return engine->ephemeral_stats(kP256).pool_depth >= 24; }));
  snapshot();
  EXPECT_EQ(count_copied(3), 3);
  machine_.Restore();
  EXPECT_EQ(count_copied(40), 0);
  after_secrets = [&] {
    snapshot();
    machine_.Restore();
  };
  EXPECT_EQ(count_copied(3), 0);
  EXPECT_EQ(Trips(*engine), 2U);
}

}  // namespace
}  // namespace siglane::test
