#include "server/process/cpus.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/config/options.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// Linux's own limit, which is more than one cpu_set_t holds.
constexpr int kMaxCpus = 8192;
using CpuMask = std::array<cpu_set_t, kMaxCpus / CPU_SETSIZE>;

// Empty if the file cannot be read.
std::string FirstLine(const fs::path& file) {
  std::ifstream in(file);
  std::string line;
  std::getline(in, line);
  return line;
}

bool NamesCpuController(const std::string& list) {
  return absl::c_linear_search(Words(absl::StrSplit(list, ',')), "cpu");
}

std::optional<double> QuotaOf(const fs::path& group, bool v2) {
  const Words words =
      v2 ? Words(absl::StrSplit(FirstLine(group / "cpu.max"), ' '))
         : Words{FirstLine(group / "cpu.cfs_quota_us"),
                 FirstLine(group / "cpu.cfs_period_us")};
  double quota = 0;
  double period = 0;
  // No quota reads "max" in v2 and -1 in v1.
  if (words.size() != 2 || !absl::SimpleAtod(words[0], &quota) ||
      !absl::SimpleAtod(words[1], &period) || quota <= 0 || period <= 0) {
    return std::nullopt;
  }
  return quota / period;
}

std::optional<fs::path> OwnGroup(const fs::path& root, bool v2) {
  std::ifstream in(root / "proc/self/cgroup");
  for (std::string line; std::getline(in, line);) {
    const Words parts = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() == 3 &&
        (v2 ? parts[0] == "0" : NamesCpuController(parts[1]))) {
      return parts[2];
    }
  }
  return std::nullopt;
}

// mountinfo writes spaces and backslashes in octal.
fs::path MountPath(const std::string& field) {
  std::string path;
  return absl::CUnescape(field, &path) ? path : field;
}

absl::StatusOr<Placement> PlaceOnList(std::optional<size_t> workers,
                                      std::string_view list,
                                      const CpuBudget& budget) {
  ASSIGN_OR_RETURN(std::vector<int> cpus, ParseCpuList(list));
  for (const int cpu : cpus) {
    if (!absl::c_linear_search(budget.allowed, cpu)) {
      return Invalid("--cpus: this process may not run on CPU ", cpu,
                     "; it may run on ", absl::StrJoin(budget.allowed, ","));
    }
  }
  const size_t count =
      workers.value_or(std::min(cpus.size(), Options::kMaxWorkers));
  if (count > cpus.size()) {
    return Invalid("--workers ", count, " needs a CPU for each worker, but ",
                   "--cpus lists ", cpus.size());
  }
  cpus.resize(count);
  return Placement{.workers = count, .cpus = std::move(cpus)};
}

}  // namespace

absl::StatusOr<std::vector<int>> ParseCpuList(std::string_view text) {
  const auto bad = [&](const auto&... cause) {
    return Invalid("--cpus ", Quoted(text), ": ", cause...);
  };
  std::vector<int> cpus;
  for (const std::string& range :
       Words(absl::StrSplit(std::string(text), ','))) {
    const Words ends = absl::StrSplit(range, '-');
    int first = 0;
    int last = 0;
    if (ends.size() > 2 || !absl::SimpleAtoi(ends.front(), &first) ||
        !absl::SimpleAtoi(ends.back(), &last) || first > last ||
        last >= kMaxCpus) {
      return bad("expected none, or a list such as 0,2,4-7");
    }
    for (int cpu = first; cpu <= last; ++cpu) {
      if (absl::c_linear_search(cpus, cpu)) {
        return bad("CPU ", cpu, " is listed twice");
      }
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

std::optional<double> ReadCpuQuota(const fs::path& root) {
  std::optional<double> tightest;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // id parent device ROOT MOUNT-POINT ... - TYPE source OPTIONS
    const Words fields = absl::StrSplit(line, ' ');
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    const bool v2 = type == "cgroup2";
    if (!v2 && !(type == "cgroup" && NamesCpuController(fields.back()))) {
      continue;
    }
    const std::optional<fs::path> own = OwnGroup(root, v2);
    if (!own) continue;
    // A container may see only a part of the hierarchy.
    const fs::path below = own->lexically_relative(MountPath(fields[3]));
    if (below.empty() || *below.begin() == "..") continue;

    fs::path group = root / MountPath(fields[4]).relative_path();
    for (const fs::path& step : "." / below) {
      group /= step;
      const std::optional<double> quota = QuotaOf(group, v2);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
    }
  }
  return tightest;
}

std::vector<int> SpreadOverCores(const std::vector<int>& cpus,
                                 const fs::path& root) {
  std::set<std::string> cores;
  std::vector<int> first;
  std::vector<int> rest;
  for (const int cpu : cpus) {
    const std::string core =
        FirstLine(root / absl::StrCat("sys/devices/system/cpu/cpu", cpu,
                                      "/topology/thread_siblings_list"));
    (core.empty() || cores.insert(core).second ? first : rest).push_back(cpu);
  }
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

CpuBudget CpuBudget::OfThisProcess() {
  CpuMask mask{};
  sched_getaffinity(0, sizeof(mask), mask.data());
  std::vector<int> allowed;
  for (int cpu = 0; cpu < kMaxCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof(mask), mask.data())) allowed.push_back(cpu);
  }
  return {.allowed = SpreadOverCores(allowed), .quota = ReadCpuQuota()};
}

absl::StatusOr<Placement> Placement::Choose(std::optional<size_t> workers,
                                            std::string_view cpus,
                                            const CpuBudget& budget) {
  if (!cpus.empty() && cpus != "none") {
    return PlaceOnList(workers, cpus, budget);
  }
  const size_t allowed = budget.allowed.size();
  const bool throttled =
      budget.quota && *budget.quota < static_cast<double>(allowed);
  const size_t usable =
      throttled ? static_cast<size_t>(std::ceil(*budget.quota)) : allowed;

  Placement placement;
  placement.workers =
      workers.value_or(std::clamp<size_t>(usable, 1, Options::kMaxWorkers));
  if (cpus == "none") {
    placement.why_unpinned = "--cpus none";
  } else if (throttled) {
    placement.why_unpinned = absl::StrCat(
        "the cgroup's quota is ", *budget.quota, " of ", allowed,
        " allowed CPUs, so replicas would pick the same ones; --cpus pins");
  } else if (placement.workers > allowed) {
    placement.why_unpinned =
        absl::StrCat("more workers than the ", allowed, " allowed CPUs");
  } else {
    placement.cpus = budget.allowed;
    placement.cpus.resize(placement.workers);
  }
  return placement;
}

void Placement::Enter(const char* role, size_t index) const {
  const std::string name = absl::StrCat(role, "-", index);
  pthread_setname_np(pthread_self(), name.c_str());
  if (cpus.empty()) return;
  CpuMask mask{};
  CPU_SET_S(cpus[index], sizeof(mask), mask.data());
  if (sched_setaffinity(0, sizeof(mask), mask.data()) != 0) {
    LogWarning("cannot pin ", name, " to CPU ", cpus[index], ": ",
               SystemMessage());
  }
}

std::string Placement::Describe() const {
  return absl::StrCat(
      workers, workers == 1 ? " worker, " : " workers, ",
      cpus.empty() ? absl::StrCat("unpinned (", why_unpinned, ")")
                   : absl::StrCat("pinned to CPU ", absl::StrJoin(cpus, ",")));
}

}  // namespace siglane::server
