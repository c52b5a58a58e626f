// The four-word assembly that the server has for this architecture. Code that
// uses it stands between SIGLANE_BEGIN_CARRY_CHAINS and the end of that region,
// and is compiled only if they are defined.

#pragma once

#include "crypto/backends/prelude.h"
#include "crypto/backends/table.h"

#if defined(__x86_64__)

#define SIGLANE_BEGIN_CARRY_CHAINS SIGLANE_BEGIN_TARGET("adx,bmi,bmi2,avx2")
#define SIGLANE_END_CARRY_CHAINS SIGLANE_END_TARGET
SIGLANE_BEGIN_CARRY_CHAINS
#include "crypto/isa/adx.h"
SIGLANE_END_CARRY_CHAINS

namespace siglane::papers {
using CarryChains = field::AdxWords;
inline bool CpuRunsCarryChains() { return CpuRunsAdx(); }
}  // namespace siglane::papers

#elif defined(__aarch64__)

#define SIGLANE_BEGIN_CARRY_CHAINS
#define SIGLANE_END_CARRY_CHAINS
#include "crypto/isa/arm64.h"

namespace siglane::papers {
using CarryChains = field::Arm64Words;
inline bool CpuRunsCarryChains() { return true; }
}  // namespace siglane::papers

#endif

namespace siglane::papers {
inline constexpr char kNoCarryChains[] =
    "this CPU runs neither the adx nor the arm64 back end";
}
