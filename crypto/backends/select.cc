// Which back ends this CPU runs, and the choice among them.

#include <array>
#include <mutex>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "crypto/backend.h"
#include "crypto/backends/kernels.h"
#include "crypto/backends/self_test.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace siglane {
namespace {

struct Candidate {
  const char* name;
  const char* needs;
  std::optional<Backend> backend;  // Absent if the CPU lacks it.
  std::once_flag tested;
  absl::Status self_test;
};

// Slowest first.
struct Candidates {
  Candidates() {
    const p256::Kernels& portable = p256::kPortableKernels;
    all[0].backend.emplace(all[0].name, portable, portable);
#if defined(__x86_64__)
    // The builtin also checks that the system saves the vector registers.
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (__get_cpuid_count(7, 0, &a, &b, &c, &d) == 0 || (b & bit_ADX) == 0 ||
        !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2") ||
        !__builtin_cpu_supports("avx2")) {
      return;
    }
    all[1].backend.emplace(all[1].name, p256::kAdxKernels, p256::kAdxKernels);
    if (__builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512ifma")) {
      all[2].backend.emplace(all[2].name, p256::kIfmaKernels,
                             p256::kAdxKernels);
    }
#endif
  }

  std::array<Candidate, 3> all = {{
      {"portable", "a 64-bit CPU"},
      {"adx", "x86-64 with ADX, BMI2 and AVX2"},
      {"ifma", "x86-64 with AVX-512 F, VL, BW, DQ and IFMA"},
  }};
};

std::array<Candidate, 3>& AllCandidates() {
  static auto* const kCandidates = new Candidates;
  return kCandidates->all;
}

}  // namespace

std::vector<std::string_view> Backend::Supported() {
  std::vector<std::string_view> names;
  for (const Candidate& candidate : AllCandidates()) {
    if (candidate.backend) names.emplace_back(candidate.name);
  }
  return names;
}

absl::StatusOr<const Backend*> Backend::Select(std::string_view name) {
  const std::string_view fastest = Supported().back();
  if (name == "auto") name = fastest;
  for (Candidate& candidate : AllCandidates()) {
    if (name != candidate.name) continue;
    if (!candidate.backend) {
      return absl::FailedPreconditionError(
          absl::StrCat("this CPU cannot run the ", candidate.name,
                       " back end, which needs ", candidate.needs,
                       "; the fastest that it runs is ", std::string(fastest)));
    }
    std::call_once(candidate.tested,
                   [&] { candidate.self_test = SelfTest(*candidate.backend); });
    if (!candidate.self_test.ok()) return candidate.self_test;
    return &*candidate.backend;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "there is no back end \"", absl::CHexEscape(std::string(name)),
      "\"; choose auto, portable, adx or ifma"));
}

}  // namespace siglane
