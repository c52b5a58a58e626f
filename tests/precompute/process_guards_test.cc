// The guards against fork and checkpoints.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include "tests/precompute/engines.h"
#include "tests/precompute/in_child.h"
#include "tests/precompute/stand_in.h"

namespace siglane::test {
namespace {

TEST(ForkGuard, AChildSharesNoNonceWithItsParent) {
  const auto engine = Engine({.pool_size = 64});
  ASSERT_TRUE(Fills(*engine));
  const auto next_r = [&] {
    return Sign(engine->signer(0), RfcKey(), SameDigests(1))[0].r;
  };
  next_r();
  const std::string in_child = InChild([&] {
    const Number r = next_r();
    // The guard has spared it from even looking at the wiped pool.
    return engine->guards()[CloneGuard::kFork].trips == 1 &&
                   engine->stats().faults == 0
               ? r
               : Number{};
  });
  EXPECT_THAT(in_child, testing::SizeIs(32));
  EXPECT_NE(in_child, BytesOf({}));
  for (int i = 0; i < 63; ++i) EXPECT_NE(BytesOf(next_r()), in_child);
  EXPECT_EQ(engine->guards()[CloneGuard::kFork].trips, 0U);
}

TEST(CheckpointGuard, RestsUntilThereIsARestoreAndCountsEach) {
  StandIn machine(StandIn::kCriu);
  const auto engine = Engine({.pool_size = 64, .platform = machine.platform()});
  for (uint64_t restores = 0; restores < 3; ++restores) {
    for (int call = 0; call < 2; ++call) {
      EXPECT_EQ(TrySigning(*engine, 1), absl::OkStatus());
      EXPECT_EQ(engine->guards()[CloneGuard::kCheckpoint].trips, restores);
    }
    machine.Restore();
  }
}

TEST(CheckpointGuard, HasSecretPagesWipedByForkAgain) {
  StandIn machine(StandIn::kCriu);
  const auto engine = Engine({.fillers = 0, .platform = machine.platform()});
  const SecretPages pages = SecretPages::Allocate(sizeof(Number)).value();
  Number& secret = *reinterpret_cast<Number*>(pages.bytes().data());
  secret = {{7}};
  const auto seen_by_child = [&] { return InChild([&] { return secret; }); };

  machine.Restore();
  ASSERT_EQ(madvise(&secret, PageSize(), MADV_KEEPONFORK), 0);
  EXPECT_EQ(seen_by_child(), BytesOf(secret));
  EXPECT_EQ(TrySigning(*engine, 1), absl::OkStatus());
  EXPECT_EQ(seen_by_child(), BytesOf({}));
}

TEST(CheckpointGuard, GivesNoSignatureWithoutItsPipe) {
  const auto engine = Engine({.fillers = 0});
  const int other = open("/dev/null", O_RDONLY | O_CLOEXEC);
  ASSERT_GE(dup3(other, WitnessPipe(), O_CLOEXEC), 0);
  close(other);
  EXPECT_THAT(TrySigning(*engine, 3).ToString(),
              testing::StartsWith("UNAVAILABLE: the pipe that guards"));
}

TEST(CheckpointGuard, ItsAbsenceIsAnError) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const rlimit none = {0, files.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  const absl::Status status = CloneGuard::Create({}).status();
  setrlimit(RLIMIT_NOFILE, &files);
  EXPECT_THAT(status.ToString(), testing::HasSubstr("Too many open files"));
}

}  // namespace
}  // namespace siglane::test
