// The kinds of overload and bad input that the server must come through, each
// run against the real binary while a well-behaved client goes on calling.

#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "tests/transport/crowd.h"

namespace siglane::test {

struct FloodScale {
  size_t workers;
  size_t callers;  // At once.
  // For a flood that never ends by itself.
  std::chrono::milliseconds duration;
  // The well-behaved client's deadline for each attempt.
  std::chrono::milliseconds patience;
};

struct Flood {
  std::string name;
  // Given the address of an idle server, which it may measure.
  std::function<CrowdPlan(const FloodScale&, const std::string& address)> plan;
  // How its calls may end.
  std::set<std::string> endings;
};

const std::vector<Flood>& AllFloods();

inline constexpr size_t kFloodCacheMib = 4;

struct FloodReport {
  Endings endings;
  double seconds = 0;
  // The well-behaved client's calls, and the longest with its retries.
  size_t served = 0;
  size_t retries = 0;
  double longest_wait = 0;
  // From the end of the flood until the server held nothing for it.
  double recovery = 0;
  double peak_mib = 0;  // Resident, as the kernel recorded it.
  // Every way in which the server misbehaved. Time and memory are not judged.
  std::vector<std::string> faults;
};

// On a server of its own, over TCP on loopback.
FloodReport RunFlood(const Flood& flood, const FloodScale& scale);

}  // namespace siglane::test
