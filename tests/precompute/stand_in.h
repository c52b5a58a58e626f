// Stand-ins for a hypervisor and for CRIU, which can act at an exact moment.
// tests/copies runs the real programs.

#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <string>
#include <string_view>

#include "precompute/guards/platform.h"
#include "tests/support/files.h"

namespace siglane::test {

// The descriptor of the one pipe that this process holds for reading.
inline int WitnessPipe() {
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/self/fd")) {
    const int file = std::stoi(entry.path().filename());
    struct stat facts{};
    // Those that it inherited stay open across exec.
    if (fstat(file, &facts) == 0 && S_ISFIFO(facts.st_mode) &&
        fcntl(file, F_GETFD) == FD_CLOEXEC) {
      return file;
    }
  }
  return -1;
}

// A virtual x86 machine in a folder, with one way of announcing a copy.
class StandIn {
 public:
  enum Kind { kVmclock, kQemu, kSysgenid, kCriu };

  explicit StandIn(Kind kind) : kind_(kind) {
    if (kind == kCriu) return;
    const std::string path =
        kind == kSysgenid ? platform().sysgenid : platform().vmclock;
    WriteFile(path, std::string(kSize, 0));
    const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
    page_ = static_cast<char*>(
        mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    close(file);
    if (kind == kSysgenid) return;
    std::string_view("VCLK").copy(page_, 4);
    if (kind == kVmclock) {
      flags() = 1 << 8;
    } else {
      disruption() = 1;
      SetSysfs("bus/acpi/devices/QEMU0002:00/hid", "QEMU0002");
    }
  }
  ~StandIn() {
    if (page_ != nullptr) munmap(page_, kSize);
  }

  Platform platform() const {
    return {.vmclock = folder_ / "vmclock",
            .sysgenid = folder_ / "sysgenid",
            .sysfs = folder_ / "sys",
            .cpu_reports_hypervisor = true,
            .cpu_has_generator = true};
  }
  void SetSysfs(const std::string& name, const std::string& value) const {
    const std::filesystem::path path = folder_ / "sys" / name;
    create_directories(path.parent_path());
    WriteFile(path, value + "\n");
  }
  std::atomic<uint32_t>& sequence() { return At<uint32_t>(12); }
  std::atomic<uint64_t>& disruption() { return At<uint64_t>(16); }
  std::atomic<uint64_t>& flags() { return At<uint64_t>(24); }

  // What the real one does when it restores a copy.
  void Restore() {
    if (kind_ == kCriu) {
      ReplacePipe();
    } else if (kind_ == kSysgenid) {
      ++At<uint32_t>(0);
    } else {
      ++sequence();
      ++(kind_ == kQemu ? disruption() : At<uint64_t>(104));
      ++sequence();
    }
  }

 private:
  static constexpr size_t kSize = 4096;

  static void ReplacePipe() {
    const int witness = WitnessPipe();
    int ends[2];
    if (pipe(ends) != 0) return;
    // By system call, since ThreadSanitizer would take this for a race.
    syscall(SYS_dup3, ends[0], witness, O_CLOEXEC);
    for (const int end : ends) close(end);
  }

  template <class T>
  std::atomic<T>& At(size_t offset) {
    return *reinterpret_cast<std::atomic<T>*>(page_ + offset);
  }

  const Kind kind_;
  TempFolder folder_;
  char* page_ = nullptr;
};

}  // namespace siglane::test
