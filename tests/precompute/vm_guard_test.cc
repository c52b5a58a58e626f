// Which of a hypervisor's counters are trusted, and how they are read.

#include <gmock/gmock.h>

#include "tests/precompute/engines.h"
#include "tests/precompute/stand_in.h"

namespace siglane::test {
namespace {

using testing::HasSubstr;

GuardStatus VmGuardOn(const Platform& platform) {
  return CloneGuard::Create(platform).value()->Report()[CloneGuard::kVm];
}

MATCHER_P2(IsGuard, active, detail, "") {
  *result_listener << arg.active << ", " << arg.detail;
  return arg.active == active && testing::Value(arg.detail, HasSubstr(detail));
}

TEST(VmGuard, ReadsVmclockOnlyUnderItsSequenceLock) {
  StandIn counter(StandIn::kVmclock);
  const auto pooled = Engine({.pool_size = 64, .platform = counter.platform()});
  const auto deterministic = Engine(
      {.mode = NonceMode::kDeterministic, .platform = counter.platform()});
  ASSERT_TRUE(Fills(*pooled));
  ++counter.sequence();
  EXPECT_THAT(TrySigning(*pooled, 1).ToString(),
              HasSubstr("UNAVAILABLE: the hypervisor's generation counter"));
  EXPECT_EQ(TrySigning(*deterministic, 1), absl::OkStatus());
  ++counter.sequence();  // As after an update of the clock alone.
  EXPECT_EQ(TrySigning(*pooled, 1), absl::OkStatus());
  EXPECT_EQ(pooled->guards()[CloneGuard::kVm].trips, 0U);

  counter.flags() = 0;
  EXPECT_EQ(TrySigning(*pooled, 1), absl::OkStatus());
  EXPECT_EQ(pooled->guards()[CloneGuard::kVm].trips, 1U);
  EXPECT_FALSE(pooled->guards()[CloneGuard::kVm].active);
}

TEST(VmGuard, TrustsVmclockOnlyWithItsGenerationCounter) {
  StandIn machine(StandIn::kVmclock);
  const Platform platform = machine.platform();
  EXPECT_THAT(VmGuardOn(platform), IsGuard(true, "the generation counter of"));
  machine.flags() = 0xff;
  machine.disruption() = 1;
  EXPECT_THAT(VmGuardOn(platform), IsGuard(false, "no generation counter"));
  WriteFile(platform.vmclock, std::string(4096, '\xff'));
  EXPECT_THAT(VmGuardOn(platform), IsGuard(false, "not a vmclock"));
  WriteFile(platform.vmclock, "");
  EXPECT_THAT(VmGuardOn(platform), IsGuard(false, "too short"));
  std::filesystem::remove(platform.vmclock);
  EXPECT_THAT(VmGuardOn(platform), IsGuard(false, "vmclock: No such file"));
}

TEST(VmGuard, TrustsQemusMarkerIfItIsDrivenAndCopiesCanDiffer) {
  StandIn machine(StandIn::kQemu);
  Platform platform = machine.platform();
  EXPECT_THAT(VmGuardOn(platform), IsGuard(true, "QEMU's disruption marker"));
  platform.cpu_has_generator = false;
  EXPECT_THAT(VmGuardOn(platform), IsGuard(false, "RDRAND"));
  machine.disruption() = 0;
  EXPECT_THAT(VmGuardOn(machine.platform()),
              IsGuard(false, "no generation counter"));
}

TEST(VmGuard, NeverTrustsSysgenid) {
  const StandIn machine(StandIn::kSysgenid);
  EXPECT_THAT(VmGuardOn(machine.platform()),
              IsGuard(false, "sysgenid is watched"));
}

TEST(VmGuard, WatchesEveryCounterThatItDoesNotTrust) {
  StandIn machine(StandIn::kVmclock);
  const Platform platform = machine.platform();
  machine.flags() = 0;
  WriteFile(platform.sysgenid, "0000");
  const auto guard = CloneGuard::Create(platform).value();
  const Generation first = guard->Current().value();
  ++machine.disruption();
  const Generation second = guard->Current().value();
  EXPECT_NE(second, first);
  WriteFile(platform.sysgenid, "1000");
  EXPECT_NE(guard->Current().value(), second);
}

}  // namespace
}  // namespace siglane::test
