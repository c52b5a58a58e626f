// What happens to nonces when the process is copied, or its random source
// fails. Files stand in for the hypervisor's devices.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <set>
#include <sstream>
#include <thread>

#include "crypto/p256/kernels.h"
#include "precompute/scalar_generator.h"
#include "tests/precompute/engines.h"

namespace {

enum class Kernel { kHealthy, kFailing, kStuck };
std::atomic<Kernel> kernel_source = Kernel::kHealthy;

}  // namespace

// In place of the C library's. OpenSSL takes its seeds from one of them.
extern "C" [[gnu::visibility("default")]] ssize_t getrandom(void* buffer,
                                                            size_t length,
                                                            unsigned flags) {
  if (kernel_source == Kernel::kHealthy) {
    return syscall(SYS_getrandom, buffer, length, flags);
  }
  std::memset(buffer, 7, length);
  errno = EIO;
  return kernel_source == Kernel::kStuck ? static_cast<ssize_t>(length) : -1;
}

extern "C" [[gnu::visibility("default")]] int getentropy(void* buffer,
                                                         size_t length) {
  return getrandom(buffer, length, 0) < 0 ? -1 : 0;
}

namespace siglane::test {
namespace {

using testing::HasSubstr;

enum { kFork, kCheckpoint, kVm };

// A counter file as /dev/vmclock0 or /dev/sysgenid lays it out.
class StandIn {
 public:
  explicit StandIn(bool vmclock) : vmclock_(vmclock) {
    const std::string path = vmclock ? devices().vmclock : devices().sysgenid;
    WriteFile(path, std::string(kSize, 0));
    const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
    page_ = static_cast<char*>(
        mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    close(file);
    if (!vmclock) return;
    std::string_view("VCLK").copy(page_, 4);
    flags() = 1 << 8;
  }
  ~StandIn() { munmap(page_, kSize); }

  GuardDevices devices() const {
    return {folder_ / "vmclock", folder_ / "sysgenid"};
  }
  std::atomic<uint32_t>& sequence() { return At<uint32_t>(12); }
  std::atomic<uint64_t>& flags() { return At<uint64_t>(24); }

  // What the hypervisor does when it restores a snapshot.
  void Restore() {
    if (vmclock_) {
      ++sequence();
      ++At<uint64_t>(104);
      ++sequence();
    } else {
      ++At<uint32_t>(0);
    }
  }

 private:
  static constexpr size_t kSize = 4096;

  template <class T>
  std::atomic<T>& At(size_t offset) {
    return *reinterpret_cast<std::atomic<T>*>(page_ + offset);
  }

  const bool vmclock_;
  TempFolder folder_;
  char* page_;
};

// A back end that notes every nonce it completes, which is what a snapshot
// would hold, and lets a test step in after either half of signing.
class Watched {
 public:
  Watched() {
    instance = this;
    kernels_.complete_nonces = [](absl::Span<Nonce> nonces, ec::Arena arena) {
      const size_t used = Real().complete_nonces(nonces, arena);
      {
        const std::lock_guard lock(instance->mutex_);
        for (const Nonce& nonce : nonces) {
          instance->made_.insert(BytesOf(nonce.r));
        }
      }
      instance->after_nonces();
      return used;
    };
    kernels_.compute_s = [](const Int256& key, absl::Span<const Digest> digests,
                            absl::Span<const Nonce> nonces,
                            absl::Span<Signature> signatures) {
      Real().compute_s(key, digests, nonces, signatures);
      instance->after_s();
    };
  }

  // Marks all nonces so far as known to a copy.
  void Snapshot() {
    const std::lock_guard lock(mutex_);
    copied_ = made_;
  }

  // Signs, and returns how many of the signatures have a copied nonce.
  size_t SignAndCountCopied(SigningEngine& engine, size_t count) {
    const auto signatures = Sign(engine.signer(0), key_, SameDigests(count));
    EXPECT_TRUE(OpenSslAccepts(
        {&key_.public_key(), SameDigests(1)[0], signatures.back()}));
    const std::lock_guard lock(mutex_);
    return std::ranges::count_if(signatures, [&](const Signature& signature) {
      return copied_.contains(BytesOf(signature.r));
    });
  }

  const Backend& backend() const { return backend_; }

  std::function<void()> after_nonces = [] {};
  std::function<void()> after_s = [] {};

 private:
  static const p256::Kernels& Real() { return Fastest().KernelsFor(1); }

  static inline Watched* instance = nullptr;
  p256::Kernels kernels_ = Real();
  const Backend backend_{"watched", kernels_, kernels_};
  const PrivateKey key_ = RfcKey();
  std::mutex mutex_;
  std::set<std::string> made_;
  std::set<std::string> copied_;
};

absl::Status TrySigning(SigningEngine& engine, size_t count) {
  std::vector<Signature> signatures(count);
  absl::Status status = engine.signer(0).Sign(
      RfcKey(), Hash::kSha256, SameDigests(count), absl::MakeSpan(signatures));
  if (!status.ok()) {
    EXPECT_EQ(signatures, std::vector<Signature>(count));
  }
  return status;
}

class VmGuard : public testing::TestWithParam<bool> {
 protected:
  std::unique_ptr<SigningEngine> Start(size_t fillers = 1) {
    return Engine(
        {.fillers = fillers, .pool_size = 64, .devices = counter_.devices()},
        watched_.backend());
  }
  void Clone() {
    watched_.Snapshot();
    counter_.Restore();
  }

  StandIn counter_{GetParam()};
  Watched watched_;
};
INSTANTIATE_TEST_SUITE_P(On, VmGuard, testing::Bool(), [](const auto& named) {
  return named.param ? "vmclock" : "sysgenid";
});

TEST_P(VmGuard, DiscardsLeasesAndThePoolAndRefills) {
  const auto engine = Start();
  EXPECT_TRUE(engine->guards()[kVm].active);
  ASSERT_TRUE(Fills(*engine));
  // A copy that nothing announces goes on with the same nonces.
  watched_.Snapshot();
  EXPECT_EQ(watched_.SignAndCountCopied(*engine, 5), 5U);

  Clone();  // With most of a block still leased.
  EXPECT_EQ(watched_.SignAndCountCopied(*engine, 128), 0U);
  EXPECT_EQ(engine->guards()[kVm].trips, 1U);
  EXPECT_EQ(engine->stats().faults, 0U);

  ASSERT_TRUE(Eventually([&] { return engine->stats().pool_depth >= 48; }));
  const uint64_t pooled = engine->stats().pooled;
  EXPECT_EQ(watched_.SignAndCountCopied(*engine, 48), 0U);
  EXPECT_EQ(engine->stats().pooled, pooled + 48);
}

TEST_P(VmGuard, DiscardsAFillThatBeganBefore) {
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

TEST_P(VmGuard, SignsAgainIfClonedJustBeforeTheSignaturesLeave) {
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

TEST_P(VmGuard, GivesNoSignatureWhileTheCounterNeverRests) {
  const auto engine = Start();
  watched_.after_s = [&] { counter_.Restore(); };
  EXPECT_TRUE(absl::IsUnavailable(TrySigning(*engine, 5)));
  watched_.after_s = [] {};
  EXPECT_EQ(TrySigning(*engine, 5), absl::OkStatus());
}

// Each call is judged by the last snapshot that was restored before it began.
TEST_P(VmGuard, HoldsWhileWorkersAndFillersRace) {
  constexpr size_t kWorkers = 3;
  const auto engine = Engine({.signers = kWorkers,
                              .fillers = 2,
                              .pool_size = 100,
                              .devices = counter_.devices()},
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

TEST_P(VmGuard, CoversEphemeralKeys) {
  // What the fillers have made is noted as it appears on the wire.
  static std::mutex mutex;
  static std::set<std::string> made;
  static std::function<void()> after_secrets;
  p256::Kernels kernels = p256::kPortableKernels;
  kernels.multiply_generator = [](absl::Span<p256::PointJob> jobs,
                                  ec::Arena arena) {
    const size_t used = p256::kPortableKernels.multiply_generator(jobs, arena);
    const std::lock_guard lock(mutex);
    for (const p256::PointJob& job : jobs)
      made.insert("\4" + BytesOf(job.x) + BytesOf(job.y));
    return used;
  };
  kernels.multiply_points = [](absl::Span<p256::PointJob> jobs,
                               ec::Arena arena) {
    const size_t used = p256::kPortableKernels.multiply_points(jobs, arena);
    if (after_secrets) std::exchange(after_secrets, nullptr)();
    return used;
  };
  const Backend backend("watched", kernels, kernels);
  const auto engine = Engine(
      {.pool_size = 32, .on_demand = true, .devices = counter_.devices()},
      backend);
  std::set<std::string> copied;
  const auto snapshot = [&] {
    const std::lock_guard lock(mutex);
    copied = made;
  };
  const auto count_copied = [&](size_t count) {
    return std::ranges::count_if(
        Shares(*engine, Curve::kP256, count),
        [&](const std::string& share) { return copied.contains(share); });
  };
  count_copied(1);
  ASSERT_TRUE(Eventually(
      [&] { return engine->ephemeral_stats(Curve::kP256).pool_depth >= 24; }));
  snapshot();
  EXPECT_EQ(count_copied(3), 3);
  counter_.Restore();
  EXPECT_EQ(count_copied(40), 0);
  after_secrets = [&] {
    snapshot();
    counter_.Restore();
  };
  EXPECT_EQ(count_copied(3), 0);
  EXPECT_EQ(engine->guards()[kVm].trips, 2U);
}

TEST(Vmclock, IsReadOnlyUnderItsSequenceLock) {
  StandIn counter(true);
  const auto pooled = Engine({.pool_size = 64, .devices = counter.devices()});
  const auto deterministic =
      Engine({.mode = NonceMode::kDeterministic, .devices = counter.devices()});
  ASSERT_TRUE(Fills(*pooled));
  ++counter.sequence();
  EXPECT_THAT(TrySigning(*pooled, 1).ToString(),
              HasSubstr("UNAVAILABLE: the hypervisor's generation counter"));
  EXPECT_EQ(TrySigning(*deterministic, 1), absl::OkStatus());
  ++counter.sequence();  // As after an update of the clock alone.
  EXPECT_EQ(TrySigning(*pooled, 1), absl::OkStatus());
  EXPECT_EQ(pooled->guards()[kVm].trips, 0U);

  counter.flags() = 0;
  EXPECT_EQ(TrySigning(*pooled, 1), absl::OkStatus());
  EXPECT_EQ(pooled->guards()[kVm].trips, 1U);
}

TEST(Vmclock, GivesWayToSysgenidOrSaysWhyThereIsNoGuard) {
  StandIn counter(true);
  const GuardDevices devices = counter.devices();
  const auto vm = [&] {
    return CloneGuard::Create(devices).value()->Report()[kVm];
  };
  WriteFile(devices.sysgenid, "1234");
  EXPECT_EQ(vm().detail, devices.vmclock);
  counter.flags() = 0xff;
  EXPECT_EQ(vm().detail, devices.sysgenid);
  EXPECT_TRUE(vm().active);

  WriteFile(devices.sysgenid, "");
  EXPECT_FALSE(vm().active);
  EXPECT_THAT(vm().detail, testing::ContainsRegex(
                               "no generation counter; .*sysgenid: too short"));
  std::filesystem::remove(devices.vmclock);
  EXPECT_THAT(vm().detail, HasSubstr("vmclock: No such file"));
}

// Has the kernel drop this process's droppable pages, as memory pressure or a
// checkpoint would.
void DropPages() {
  std::istringstream maps(ReadFile("/proc/self/smaps"));
  void* start = nullptr;
  for (std::string line; std::getline(maps, line);) {
    if (line.find('-') < line.find(' ')) std::istringstream(line) >> start;
    if (line.starts_with("VmFlags:") && line.find(" dp") != std::string::npos) {
      madvise(start, PageSize(), MADV_DONTNEED);
    }
  }
}

TEST(CheckpointGuard, DiscardsThePoolWheneverItsPageIsDropped) {
  const StandIn counter(false);
  Watched watched;
  const auto engine = Engine({.pool_size = 64, .devices = counter.devices()},
                             watched.backend());
  const GuardStatus guard = engine->guards()[kCheckpoint];
  if (!guard.active) GTEST_SKIP() << guard.detail;
  for (uint64_t round = 1; round <= 3; ++round) {
    ASSERT_TRUE(Eventually([&] { return engine->stats().pool_depth >= 48; }));
    watched.Snapshot();
    DropPages();
    EXPECT_EQ(watched.SignAndCountCopied(*engine, 100), 0U);
    EXPECT_GE(engine->guards()[kCheckpoint].trips, round);
  }
}

// The 32 bytes that `work` gives in a child. Empty if that fails.
std::string InChild(const std::function<Int256()>& work) {
  int ends[2];
  if (pipe(ends) != 0) return "";
  const pid_t child = fork();
  if (child == 0) {
    const Int256 result = work();
    _exit(write(ends[1], &result, sizeof(result)) < 0);
  }
  close(ends[1]);
  Int256 result;
  const ssize_t size = read(ends[0], &result, sizeof(result));
  close(ends[0]);
  waitpid(child, nullptr, 0);
  return size == sizeof(result) ? BytesOf(result) : "";
}

TEST(ForkGuard, AChildSharesNoNonceWithItsParent) {
  const StandIn counter(false);
  const auto engine = Engine({.pool_size = 64, .devices = counter.devices()});
  ASSERT_TRUE(Fills(*engine));
  const auto next_r = [&] {
    return Sign(engine->signer(0), RfcKey(), SameDigests(1))[0].r;
  };
  next_r();
  const std::string in_child = InChild([&] {
    const Int256 r = next_r();
    // The guard has spared it from even looking at the wiped pool.
    return engine->guards()[kFork].trips == 1 && engine->stats().faults == 0
               ? r
               : Int256{};
  });
  EXPECT_THAT(in_child, testing::SizeIs(32));
  EXPECT_NE(in_child, BytesOf({}));
  for (int i = 0; i < 63; ++i) EXPECT_NE(BytesOf(next_r()), in_child);
  EXPECT_EQ(engine->guards()[kFork].trips, 0U);
}

// While it lives, the kernel's random source is in the given state.
class KernelSource {
 public:
  explicit KernelSource(Kernel state) {
    // OpenSSL would fall back on /dev/urandom, if it could open a file.
    getrlimit(RLIMIT_NOFILE, &files_);
    const rlimit none = {0, files_.rlim_max};
    if (state == Kernel::kFailing) setrlimit(RLIMIT_NOFILE, &none);
    kernel_source = state;
  }
  ~KernelSource() {
    kernel_source = Kernel::kHealthy;
    setrlimit(RLIMIT_NOFILE, &files_);
  }

 private:
  rlimit files_{};
};

TEST(RandomSource, ItsFailureStopsSigningInEveryModeThatNeedsIt) {
  const auto pooled = Engine({.pool_size = 64});
  const auto unpooled = Engine({.fillers = 0});
  const auto hedged = Engine({.mode = NonceMode::kHedged});
  ASSERT_TRUE(Fills(*pooled));
  {
    const KernelSource failing(Kernel::kFailing);
    // What the pool held is sound, but does not cover this batch.
    for (SigningEngine* engine : {&*pooled, &*unpooled, &*hedged}) {
      for (const size_t count : {65, 1}) {
        EXPECT_EQ(TrySigning(*engine, count),
                  absl::UnavailableError("the random source has failed"));
      }
    }
    EXPECT_TRUE(
        absl::IsUnavailable(SigningEngine::Create(Fastest(), {}).status()));
    const auto deterministic = Engine({.mode = NonceMode::kDeterministic});
    EXPECT_EQ(TrySigning(*deterministic, 9), absl::OkStatus());
    for (SigningEngine* engine : {&*pooled, &*hedged, &*deterministic}) {
      for (const Curve curve : {Curve::kP256, Curve::kX25519}) {
        Derivation result;
        EXPECT_TRUE(
            absl::IsUnavailable(engine->agreer(0).value()->DeriveEphemeral(
                curve, {AsBytes(SomePeer(curve))}, {&result, 1})));
      }
    }
  }
  for (SigningEngine* engine : {&*pooled, &*unpooled, &*hedged}) {
    EXPECT_EQ(TrySigning(*engine, 1), absl::OkStatus());
  }
  EXPECT_TRUE(Eventually([&] { return pooled->stats().pool_depth >= 48; }));
}

// Children stand for clones of a machine whose kernel has not reseeded: they
// start from one state, and get the same seeds.
TEST(RandomSource, ClonesWithTheSameSeedsDifferByGenerationOrByKey) {
  KeySecret secret(SecretPages::Allocate(sizeof(Int256)).value());
  ScalarGenerator generator(kNonces, secret);
  const auto draw = [&](uint64_t vm) {
    Slot slot = {};
    generator.Draw({.vm = vm}, {&slot, 1}).IgnoreError();
    return slot.scalar;
  };
  draw(0);
  const KernelSource stuck(Kernel::kStuck);
  const auto unnoticed = [&] { return draw(0); };
  ASSERT_EQ(InChild(unnoticed), InChild(unnoticed));

  const auto noticed = [&] { return draw(1); };
  EXPECT_NE(InChild(noticed), InChild(noticed));
  EXPECT_NE(InChild(unnoticed), InChild([&] {
              const PrivateKey key = RfcKey();
              secret.Mix({&key});
              return draw(0);
            }));
}

}  // namespace
}  // namespace siglane::test
