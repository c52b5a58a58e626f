// The pieces of an inversion by Fermat's theorem. Include this inside the
// field's target region.

#pragma once

namespace siglane::papers {
namespace {

template <class F>
[[gnu::noinline]] F SquareRepeatedly(F a, int times) {
  for (; times > 0; --times) a = Square(a);
  return a;
}

// a^(2^ones - 1), in ones - 1 squarings.
template <class F>
F PowerOfOnes(const F& a, int ones) {
  if (ones == 1) return a;
  const bool odd = ones % 2 == 1;
  const F part = PowerOfOnes(a, odd ? ones - 1 : ones / 2);
  return SquareRepeatedly(part, odd ? 1 : ones / 2) * (odd ? a : part);
}

}  // namespace
}  // namespace siglane::papers
