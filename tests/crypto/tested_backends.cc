#include "tests/crypto/tested_backends.h"

#include <deque>
#include <map>

#include "crypto/binary/curves.h"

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

const std::vector<const Curve*>& TestedBinaryCurves() {
  static const auto kCurves = [] {
    std::vector<const Curve*> curves(NamedBinaryCurves().begin(),
                                     NamedBinaryCurves().end());
    // Their cofactors are 2 and 6.
    for (const auto& [name, last] :
         {std::pair("c2tnb191v1", 5), std::pair("c2tnb239v2", 12)}) {
      const Bytes oid = {6,    8,    0x2a, 0x86, 0x48,
                         0xce, 0x3d, 3,    0,    static_cast<uint8_t>(last)};
      curves.push_back(DefineBinaryCurve(name, oid).value());
    }
    return curves;
  }();
  return kCurves;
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
