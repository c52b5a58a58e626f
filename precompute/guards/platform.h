// What the CPU and the kernel tell of the machine under this process.

#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"

namespace siglane {

// Nothing where the architecture has no such flag, as on Arm.
std::optional<bool> CpuReportsHypervisor();

// Whether it has RDRAND.
bool CpuHasGenerator();

// This machine, unless a test describes another.
struct Platform {
  // Whether the firmware lists QEMU's configuration device.
  bool IsQemu() const;

  // OK only if there is known to be no hypervisor. Otherwise the message says
  // what shows one, or why there is no telling.
  absl::Status RuleOutHypervisor() const;

  std::string vmclock = "/dev/vmclock0";
  std::string sysgenid = "/dev/sysgenid";
  std::string sysfs = "/sys";
  std::optional<bool> cpu_reports_hypervisor = CpuReportsHypervisor();
  bool cpu_has_generator = CpuHasGenerator();
};

}  // namespace siglane
