// The back ends. A new one is an instruction set, a file that compiles the
// kernels with it, and a row here.

#pragma once

#include <vector>

#include "crypto/backend.h"
#include "crypto/backends/kernels.h"

namespace siglane {

struct BackendRow {
  const char* name;
  const char* needs;
  bool runs_here = false;
  std::vector<Backend::CurveKernels> kernels;
};

#if defined(__x86_64__)
bool CpuRunsAdx();
bool CpuRunsAvx2();
bool CpuRunsAvx512();
bool CpuRunsIfma();
#define SIGLANE_IF_X86(...) __VA_ARGS__
#else
#define SIGLANE_IF_X86(...)
#endif

#if defined(__aarch64__)
#define SIGLANE_IF_ARM(...) __VA_ARGS__
#else
#define SIGLANE_IF_ARM(...)
#endif

// Slowest first.
template <const Curve&... kC>
std::vector<BackendRow> BackendTable(CurveList<kC...>) {
  // clang-format off
  return {
      {"portable", "a 64-bit CPU",
       true, {{&PortableKernels<kC>(), &PortableKernels<kC>()}...}},
      {"arm64", "a 64-bit Arm CPU", SIGLANE_IF_ARM(
       true, {{&Arm64Kernels<kC>(), &Arm64Kernels<kC>()}...})},
      {"adx", "x86-64 with ADX, BMI2 and AVX2", SIGLANE_IF_X86(
       CpuRunsAdx(), {{&AdxKernels<kC>(), &AdxKernels<kC>()}...})},
      {"avx2", "x86-64 with AVX2", SIGLANE_IF_X86(
       CpuRunsAvx2(), {{&Avx2Kernels<kC>(),
                        CpuRunsAdx() ? &AdxKernels<kC>() : &PortableKernels<kC>(),
                        CpuRunsAdx() ? 4U : 3U}...})},
      {"avx512", "x86-64 with AVX-512 F, VL, BW and DQ", SIGLANE_IF_X86(
       CpuRunsAvx512(), {{&Avx512Kernels<kC>(), &AdxKernels<kC>(),
                          kC.words() > 4 ? 3U : 4U}...})},
      {"ifma", "x86-64 with AVX-512 F, VL, BW, DQ and IFMA", SIGLANE_IF_X86(
       CpuRunsIfma(), {{&IfmaKernels<kC>(), &AdxKernels<kC>()}...})},
  };
  // clang-format on
}

}  // namespace siglane
