// Runs the released object code of a back end on different secrets, and fails
// unless the traces are the same.
//
//   constant_time_traced BACKEND BATCH CURVE   or   constant_time_traced
//   planted

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "crypto/secret/secret_memory.h"
#include "tests/constant_time/operations.h"
#include "tests/constant_time/tracer.h"
#include "tests/crypto/tested_backends.h"

namespace siglane::test {
namespace {

constexpr int kSkipped = 77;

// Code can test for a value in some lane or in all of them, so the extremes
// come both mixed and alone.
std::vector<std::vector<Number>> SecretsToCompare(const Curve& curve,
                                                  size_t batch) {
  constexpr uint64_t kOnes = ~uint64_t{0};
  const auto order_less = [&](uint64_t small) {
    Number value = curve.n;
    value.word[0] -= small;
    return value;
  };
  const Number extremes[] = {
      order_less(2),  // The first is also the key, and SM2 has none higher.
      {{1}},
      order_less(1),
      {{2}},
      order_less(38),  // On P-384, its last addition in ECDH is a doubling.
      {{0, 0, 0, uint64_t{1} << 63}},
      {{kOnes, kOnes, kOnes, kOnes >> 1}},
      {{kOnes, kOnes}},
      {{0, 0, 1}},
  };
  std::mt19937_64 random(1);
  std::vector<std::vector<Number>> sets(3);
  for (size_t i = 0; i < batch; ++i) {
    sets[0].push_back(RandomSecret(curve, random, curve.order_bits));
    sets[1].push_back(extremes[i % std::size(extremes)]);
    sets[2].push_back({{1}});
  }
  return sets;
}

// The first thing that is wrong with a trace, or nothing.
std::string Flaw(const std::vector<Step>& trace,
                 const std::vector<Step>& first) {
  // Two traces that began alike also end alike, unless they part on the way.
  for (size_t i = 0; i < std::min(trace.size(), first.size()); ++i) {
    if (trace[i].instruction != first[i].instruction) {
      return "a branch depends on a secret: " + Describe(trace[i - 1]);
    }
    if (trace[i].gathers) return "a gather or scatter: " + Describe(trace[i]);
    if (trace[i].exposed != first[i].exposed) {
      return "an address, mask or division depends on a secret: " +
             Describe(trace[i]);
    }
  }
  return "";
}

std::string Check(const Operation& operation, const Curve& curve,
                  size_t batch) {
  const auto sets = SecretsToCompare(curve, batch);
  operation.load(sets[0]);
  operation.run();  // Builds the tables.
  std::vector<Step> first;
  std::string flaw;
  for (size_t i = 0; i < sets.size() && flaw.empty(); ++i) {
    operation.load(sets[i]);
    bool succeeded = false;
    const std::vector<Step> trace = Trace([&] { succeeded = operation.run(); });
    if (first.empty()) first = trace;
    flaw = succeeded && !trace.empty() ? Flaw(trace, first) : "it did not run";
  }
  std::printf("%-18s batch %3zu, %8zu steps: %s\n", operation.name.c_str(),
              batch, first.size(),
              flaw.empty() ? "the same for all secrets" : flaw.c_str());
  return flaw;
}

// The faults that this check exists to catch, each by the instruction that it
// has to name. The secret is in rax, and a table in rsi.
bool CatchesPlantedFaults() {
  static uint64_t secret;
  alignas(64) static uint8_t table[256];
#define SIGLANE_PLANT(code)                                        \
  [] {                                                             \
    uint64_t value = secret;                                       \
    asm volatile("" code                                           \
                 : "+a"(value)                                     \
                 : "S"(table)                                      \
                 : "rdx", "xmm0", "xmm1", "xmm2", "cc", "memory"); \
    return true;                                                   \
  }
  std::map<std::string, bool (*)()> faults = {
      {"`jz", SIGLANE_PLANT("cmpq $1, %%rax; jz 1f; nop; 1:")},
      {"`mov", SIGLANE_PLANT("andl $255, %%eax; movb (%%rsi,%%rax), %%dl")},
      {"`div", SIGLANE_PLANT("xorl %%edx, %%edx; divq %%rsi")}};
  if (__builtin_cpu_supports("avx512f")) {
    faults["`vmovdqa64"] =
        SIGLANE_PLANT("kmovw %%eax, %%k1; vmovdqa64 (%%rsi), %%zmm0%{%%k1%}");
  }
  if (__builtin_cpu_supports("avx2")) {
    faults["`vpgatherdd"] = SIGLANE_PLANT(
        "pxor %%xmm1, %%xmm1; vpgatherdd %%xmm1, (%%rsi,%%xmm2), %%xmm0");
  }
#undef SIGLANE_PLANT
  const auto load = [](absl::Span<const Number> secrets) {
    secret = secrets[0].word[0];
  };
  return std::ranges::all_of(faults, [&](const auto& fault) {
    return Check({"planted", load, fault.second}, kP256, 1).find(fault.first) !=
           std::string::npos;
  });
}

int Main(std::string_view name, size_t batch, std::string_view curve_name) {
  if (name == "planted") return CatchesPlantedFaults() ? 0 : 1;
  AllowUnlockedSecrets();
  const absl::StatusOr<const Backend*> backend = Backend::Select(name);
  if (!backend.ok()) {
    std::puts(backend.status().ToString().c_str());
    return absl::IsFailedPrecondition(backend.status()) ? kSkipped : 2;
  }
  const Backend& tested = *TestedBackend((*backend)->name());
  TestedBinaryCurves();
  const Curve* curve = FindCurve(curve_name);
  if (curve == nullptr || !curve->signs()) return 2;
  bool same = true;
  for (const Operation& operation : OperationsOn(tested, *curve, batch)) {
    // How often it draws again depends on the candidates that it rejects.
    if (operation.name == "RFC 6979" && !curve->has_tables()) continue;
    same &= Check(operation, *curve, batch).empty();
  }
  return same ? 0 : 1;
}

}  // namespace
}  // namespace siglane::test

int main(int argc, char** argv) {
  const size_t batch = argc == 4 ? std::strtoul(argv[2], nullptr, 10) : 1;
  if ((argc != 2 && argc != 4) || batch == 0) {
    std::fputs("usage: constant_time_traced BACKEND BATCH CURVE\n", stderr);
    return 2;
  }
  return siglane::test::Main(argv[1], batch, argc == 4 ? argv[3] : "");
}
