// How many workers there are, and where they run.

#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace siglane::server {

// Reads a list such as "0,2,4-7", in its order. No CPU may come twice.
absl::StatusOr<std::vector<int>> ParseCpuList(std::string_view text);

// The tightest CPU quota, in CPUs, of this process's cgroup and those above it,
// v1 or v2. `root` is where /proc and /sys are.
std::optional<double> ReadCpuQuota(const std::filesystem::path& root = "/");

// `cpus` with one thread of every core ahead of any core's second.
std::vector<int> SpreadOverCores(const std::vector<int>& cpus,
                                 const std::filesystem::path& root = "/");

struct CpuBudget {
  static CpuBudget OfThisProcess();

  std::vector<int> allowed;  // The affinity mask, best first.
  std::optional<double> quota;
};

struct Placement {
  // `workers` and `cpus` are the flags of those names.
  static absl::StatusOr<Placement> Choose(std::optional<size_t> workers,
                                          std::string_view cpus,
                                          const CpuBudget& budget);

  // Names the calling thread `role` and `index`, and moves it to that worker's
  // CPU, if it has one.
  void Enter(const char* role, size_t index) const;

  std::string Describe() const;

  size_t workers = 1;
  std::vector<int> cpus;  // One for each worker, or none.
  std::string why_unpinned;
};

}  // namespace siglane::server
