#include "tests/crypto/tested_backends.h"

#include <deque>
#include <map>

namespace siglane::test {
namespace {

template <const Curve&... kC>
std::vector<BackendRow> RowsFor(CurveList<kC...> curves) {
  std::vector<BackendRow> rows = BackendTable(curves);
  rows.push_back({"emulated_lanes", "-DSIGLANE_TEST_EMULATED_LANES=ON"});
#if defined(SIGLANE_TEST_EMULATED_LANES)
  rows.back().runs_here = true;
  rows.back().kernels = {{&EmulatedKernels<kC>(), &PortableKernels<kC>()}...};
#endif
  // So that small batches reach every kernel that large ones would.
  static std::deque<Kernels> eager;
  for (BackendRow& row : rows) {
    for (Backend::CurveKernels& kernels : row.kernels) {
      eager.push_back(*kernels.wide);
      eager.back().least_to_sign = kernels.wide->lanes;
      kernels.wide = &eager.back();
    }
  }
  return rows;
}

}  // namespace

const std::vector<BackendRow>& TestedBackendRows() {
  static const std::vector<BackendRow> kRows = RowsFor(ServedCurves());
  return kRows;
}

const Backend* TestedBackend(std::string_view name) {
  static const auto kBackends = [] {
    std::map<std::string_view, Backend> backends;
    for (const BackendRow& row : TestedBackendRows()) {
      if (row.runs_here) backends.try_emplace(row.name, row.name, row.kernels);
    }
    return backends;
  }();
  return kBackends.contains(name) ? &kBackends.at(name) : nullptr;
}

Backend WithKernels(const Backend& real, const Kernels& wide,
                    const Kernels& narrow) {
  std::vector<Backend::CurveKernels> kernels = {{&wide, &narrow}};
  for (const Curve* curve : real.curves()) {
    if (*curve == *wide.curve) continue;
    kernels.push_back(
        {&real.KernelsFor(*curve, 64), &real.KernelsFor(*curve, 1)});
  }
  return {"planted", kernels};
}

}  // namespace siglane::test
