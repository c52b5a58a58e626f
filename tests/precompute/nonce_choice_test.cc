// What `--nonces auto` makes of each kind of machine.

#include <gmock/gmock.h>

#include "tests/precompute/engines.h"
#include "tests/precompute/stand_in.h"

namespace siglane::test {
namespace {

// Checks the engine's choice, and that it has a pool only if it says so.
void ExpectChoice(const Platform& platform, NonceMode mode,
                  const std::string& reason) {
  const auto engine =
      Engine({.mode = std::nullopt, .pool_size = 16, .platform = platform});
  EXPECT_EQ(engine->choice().mode, mode) << reason;
  EXPECT_THAT(engine->choice().reason, testing::HasSubstr(reason));
  EXPECT_EQ(engine->stats().pool_capacity, mode == NonceMode::kPool ? 16U : 0U);
  EXPECT_EQ(TrySigning(*engine, 1), absl::OkStatus());
}

// Makes `machine` look like a real one.
Platform BareMetal(const StandIn& machine) {
  machine.SetSysfs("class/dmi/id/sys_vendor", "Dell Inc.");
  machine.SetSysfs("class/dmi/id/product_name", "PowerEdge R650");
  Platform platform = machine.platform();
  platform.cpu_reports_hypervisor = false;
  return platform;
}

TEST(AutoNonces, AVirtualMachineGetsThePoolOnlyWithATrustedCounter) {
  for (const StandIn::Kind kind : {StandIn::kVmclock, StandIn::kQemu}) {
    ExpectChoice(StandIn(kind).platform(), NonceMode::kPool,
                 "every guard is active");
  }
  for (const StandIn::Kind kind : {StandIn::kSysgenid, StandIn::kCriu}) {
    ExpectChoice(
        StandIn(kind).platform(), NonceMode::kHedged,
        "the CPU reports a hypervisor, and the vm guard is not active");
  }
}

TEST(AutoNonces, BareMetalGetsThePoolOnlyWhereItIsKnownToBeBare) {
  const StandIn machine(StandIn::kCriu);
  Platform platform = BareMetal(machine);
  ExpectChoice(platform, NonceMode::kPool, "show no hypervisor");

  platform.cpu_reports_hypervisor = std::nullopt;
  ExpectChoice(platform, NonceMode::kHedged, "this CPU cannot tell");

  platform.cpu_reports_hypervisor = false;
  std::filesystem::remove_all(platform.sysfs);
  ExpectChoice(platform, NonceMode::kHedged, "cannot be ruled out");
}

TEST(AutoNonces, AHypervisorThatClearsTheCpusFlagIsStillFound) {
  const struct {
    const char* file;
    const char* value;
    const char* reason;
  } signs[] = {
      {"hypervisor/type", "xen", "the kernel reports"},
      {"bus/acpi/devices/QEMU0002:00/hid", "QEMU0002", "device, QEMU0002"},
      {"bus/acpi/devices/VMGENCTR:00/hid", "VMGENCTR", "device, VMGENCTR"},
      {"class/dmi/id/sys_vendor", "VMware, Inc.", "machine, VMware"},
      {"class/dmi/id/product_name", "Virtual Machine", "Virtual Machine"}};
  for (const auto& sign : signs) {
    const StandIn machine(StandIn::kCriu);
    const Platform platform = BareMetal(machine);
    machine.SetSysfs(sign.file, sign.value);
    ExpectChoice(platform, NonceMode::kHedged, sign.reason);
  }
}

TEST(AutoNonces, TheCpusFlagIsTheOneThatTheKernelShows) {
  if (!CpuReportsHypervisor()) GTEST_SKIP() << "this CPU has no such flag";
  EXPECT_EQ(CpuReportsHypervisor(),
            ReadFile("/proc/cpuinfo").find(" hypervisor") != std::string::npos);
}

}  // namespace
}  // namespace siglane::test
