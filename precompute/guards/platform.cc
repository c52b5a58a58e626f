#include "precompute/guards/platform.h"

#include <unistd.h>

#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace siglane {
namespace {

constexpr char kQemuDevice[] = "QEMU0002";

// ACPI devices that only a hypervisor provides: its configuration, its bus, its
// clock, or a generation id.
constexpr const char* kVirtualDevices[] = {kQemuDevice, "QEMUVGID", "VMBUS",
                                           "MSFT1000",  "VMW0001",  "AMZNC10C",
                                           "VMGENCTR"};

// Parts of the vendor and product that hypervisors put in the firmware's
// tables.
constexpr const char* kVirtualModels[] = {
    "QEMU",  "KVM",       "VMware", "Virtual",   "Xen",
    "Bochs", "Parallels", "BHYVE",  "OpenStack", "Hypervisor"};

#if defined(__x86_64__)
bool CpuFeature(unsigned bit) {
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid(1, &a, &b, &c, &d) != 0 && (c & bit) != 0;
}
#endif

bool HasAcpiDevice(const std::string& sysfs, const char* id) {
  const std::string path = absl::StrCat(sysfs, "/bus/acpi/devices/", id, ":00");
  return access(path.c_str(), F_OK) == 0;
}

// Empty if it cannot be read.
std::string SysfsValue(const std::string& path) {
  std::string value;
  std::getline(std::ifstream(path), value);
  return value;
}

}  // namespace

std::optional<bool> CpuReportsHypervisor() {
#if defined(__x86_64__)
  return CpuFeature(1U << 31);
#else
  return std::nullopt;
#endif
}

bool CpuHasGenerator() {
#if defined(__x86_64__)
  return CpuFeature(bit_RDRND);
#else
  return false;
#endif
}

bool Platform::IsQemu() const { return HasAcpiDevice(sysfs, kQemuDevice); }

absl::Status Platform::RuleOutHypervisor() const {
  const auto because = [](const auto&... words) {
    return absl::FailedPreconditionError(absl::StrCat(words...));
  };
  if (!cpu_reports_hypervisor) {
    return because("this CPU cannot tell whether it has a hypervisor");
  }
  if (*cpu_reports_hypervisor) return because("the CPU reports a hypervisor");

  // A hypervisor can be told to clear the CPU's flag, so the rest must agree.
  if (!SysfsValue(sysfs + "/hypervisor/type").empty()) {
    return because("the kernel reports a hypervisor");
  }
  for (const char* id : kVirtualDevices) {
    if (HasAcpiDevice(sysfs, id)) {
      return because("the firmware lists a hypervisor's device, ", id);
    }
  }
  const std::string tables = sysfs + "/class/dmi/id/";
  const std::string vendor = SysfsValue(tables + "sys_vendor");
  if (vendor.empty()) {
    return because("a hypervisor cannot be ruled out without ", tables,
                   "sys_vendor");
  }
  const std::string model = vendor + " " + SysfsValue(tables + "product_name");
  for (const char* name : kVirtualModels) {
    if (absl::StrContains(model, name)) {
      return because("the firmware names a virtual machine, ", model);
    }
  }
  return absl::OkStatus();
}

}  // namespace siglane
