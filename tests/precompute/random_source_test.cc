// What happens to nonces when the kernel's random source fails or repeats.

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "precompute/pool/scalar_generator.h"
#include "tests/precompute/engines.h"
#include "tests/precompute/in_child.h"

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
  // These start their generators, if any, only once the source has failed.
  const auto late = Engine({.on_demand = true});
  const auto deterministic =
      Engine({.mode = NonceMode::kDeterministic, .on_demand = true});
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
    EXPECT_TRUE(absl::IsUnavailable(late->agreer(0).status()));
    ASSERT_EQ(deterministic->agreer(0).status(), absl::OkStatus());
    EXPECT_EQ(TrySigning(*deterministic, 9), absl::OkStatus());
    for (SigningEngine* engine : {&*pooled, &*hedged, &*deterministic}) {
      for (const Curve& curve : {std::cref(kP256), std::cref(kX25519)}) {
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
TEST(RandomSource, ClonesWithTheSameSeedsDifferByCurveGenerationSaltOrKey) {
  KeySecret secret(SecretPages::Allocate(sizeof(KeySecret::Value)).value());
  const Material nonces = {kP256, Material::kNonces};
  ScalarGenerator generator(secret);
  const auto draw = [&](uint64_t generation) {
    OwnedSlots slot(kP256, {Number{}});
    generator.Draw(nonces, {.vm = {.generation = generation}}, slot.all())
        .IgnoreError();
    return slot.Get(0, 0);
  };
  draw(0);
  const KernelSource stuck(Kernel::kStuck);
  const auto unnoticed = [&] { return draw(0); };
  ASSERT_EQ(InChild(unnoticed), InChild(unnoticed));

  EXPECT_NE(
      InChild(unnoticed), InChild([&] {
        OwnedSlots slot(kSm2, {Number{}});
        generator.Draw({kSm2, Material::kNonces}, {}, slot.all()).IgnoreError();
        return slot.Get(0, 0);
      }));

  const auto noticed = [&] { return draw(1); };
  EXPECT_NE(InChild(noticed), InChild(noticed));
  const auto salted = [&] {
    generator.ForgetSalt();
    return draw(0);
  };
  EXPECT_NE(InChild(salted), InChild(salted));
  EXPECT_NE(InChild(unnoticed), InChild([&] {
              const PrivateKey key = RfcKey();
              secret.Mix({&key});
              return draw(0);
            }));
}

}  // namespace
}  // namespace siglane::test
