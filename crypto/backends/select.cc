// Which back ends this CPU runs, and the choice among them.

#include <algorithm>
#include <deque>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "crypto/backend.h"
#include "crypto/backends/table.h"
#include "crypto/curves/served.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace siglane {
namespace {

struct Candidate {
  explicit Candidate(const BackendRow& of)
      : row(of), backend(of.name, of.kernels) {}

  const BackendRow row;
  const Backend backend;
};

// Whether a 256-bit instruction runs as two, as on the first Zen and on Intel's
// efficient cores. Then AVX2's lanes would lose to ADX.
bool CpuSplitsAvx2() {
#if defined(__x86_64__)
  constexpr unsigned kHybrid = 1 << 15;
  constexpr unsigned kEfficientCore = 0x20;
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (__builtin_cpu_is("znver1")) return true;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && (d & kHybrid) == 0 &&
         __get_cpuid_count(0x1a, 0, &a, &b, &c, &d) != 0 &&
         a >> 24 == kEfficientCore;
#else
  return false;
#endif
}

std::deque<Candidate>& AllCandidates() {
  static auto* const kCandidates = [] {
    std::vector<BackendRow> rows = BackendTable(ServedCurves());
    const auto row = [&](std::string_view name) {
      return std::ranges::find(rows, name, &BackendRow::name);
    };
    if (CpuSplitsAvx2()) std::iter_swap(row("adx"), row("avx2"));
    return new std::deque<Candidate>(rows.begin(), rows.end());
  }();
  return *kCandidates;
}

}  // namespace

#if defined(__x86_64__)
// The builtin also checks that the system saves the vector registers.
bool CpuRunsAdx() {
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && (b & bit_ADX) != 0 &&
         __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
         __builtin_cpu_supports("avx2");
}

bool CpuRunsAvx2() { return __builtin_cpu_supports("avx2"); }

bool CpuRunsAvx512() {
  return CpuRunsAdx() && __builtin_cpu_supports("avx512f") &&
         __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq");
}

bool CpuRunsIfma() {
  return CpuRunsAvx512() && __builtin_cpu_supports("avx512ifma");
}
#endif

const Backend& Backend::Portable() { return AllCandidates().front().backend; }

std::vector<std::string_view> Backend::Supported() {
  std::vector<std::string_view> names;
  for (const Candidate& candidate : AllCandidates()) {
    if (candidate.row.runs_here) names.emplace_back(candidate.row.name);
  }
  return names;
}

absl::StatusOr<const Backend*> Backend::Select(std::string_view name) {
  const std::string_view fastest = Supported().back();
  if (name == "auto") name = fastest;
  std::string choices = "auto";
  for (Candidate& candidate : AllCandidates()) {
    const BackendRow& row = candidate.row;
    const bool last = &candidate == &AllCandidates().back();
    absl::StrAppend(&choices, last ? " or " : ", ", row.name);
    if (name != row.name) continue;
    if (!row.runs_here) {
      return absl::FailedPreconditionError(absl::StrCat(
          "this CPU cannot run the ", row.name, " back end, which needs ",
          row.needs, "; the fastest that it runs is ", std::string(fastest)));
    }
    RETURN_IF_ERROR(candidate.backend.SelfTestOnce(kP256));
    RETURN_IF_ERROR(candidate.backend.SelfTestOnce(kX25519));
    return &candidate.backend;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "there is no back end \"", absl::CHexEscape(std::string(name)),
      "\"; choose ", choices));
}

}  // namespace siglane
