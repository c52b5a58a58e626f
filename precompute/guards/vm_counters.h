#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "precompute/guards/mapped_page.h"
#include "precompute/guards/platform.h"

namespace siglane {

// The counters through which a hypervisor may announce that it has restored or
// cloned this machine. All that can be mapped are watched, trusted or not.
class VmCounters {
 public:
  // Zero for those that are absent.
  struct Reading {
    bool operator==(const Reading&) const = default;

    uint64_t generation = 0;  // Of vmclock.
    uint64_t disruption = 0;  // Of vmclock.
    uint64_t sysgenid = 0;
  };

  explicit VmCounters(const Platform& platform);

  // Makes no system call. Nothing if the hypervisor has left vmclock locked.
  std::optional<Reading> Read() const;

  // Whether one is known to move before a restored machine runs.
  bool trusted() const;
  // Which that is, or why there is none.
  std::string Describe() const;

 private:
  bool HasGeneration() const;

  const Platform platform_;
  MappedPage vmclock_;
  MappedPage sysgenid_;
  bool trust_disruption_ = false;
  std::string vmclock_doubt_ = "no generation counter";
};

}  // namespace siglane
