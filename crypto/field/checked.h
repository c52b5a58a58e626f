// The checking build (-DSIGLANE_CHECKED=ON), in which every field operation
// asserts that its operands keep the bounds that their types state. It branches
// on secrets, so it is for tests only.

#pragma once

#include <cstdio>
#include <cstdlib>

namespace siglane {
namespace {

#if defined(SIGLANE_CHECKED)
constexpr bool kChecked = true;
#else
constexpr bool kChecked = false;
#endif

[[maybe_unused]] inline void CheckBound(bool holds) {
  if (holds) return;
  std::fputs("a field element is out of its bounds\n", stderr);
  std::abort();
}

}  // namespace
}  // namespace siglane
