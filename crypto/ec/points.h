// Checks and decompresses public points, whose coordinates are below p.

#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

#include "crypto/ec/group.h"

namespace siglane::ec {
namespace {

template <class F>
F Everywhere(const Number& a) {
  return F::Broadcast(Resize<typename F::Int>(a));
}

// The value of lanes that are all equal.
template <class F>
Number NumberOf(const F& a) {
  Number value = {};
  Store(a, [&](size_t) -> auto& { return value; });
  return value;
}

// y^2 = (x^2 - 3) x + b on plain coordinates, with both sides divided by R.
// That takes one conversion rather than two, and a request may bring a key per
// item.
template <class C, class F = typename C::Field>
bool IsOnCurveVartime(const Number& plain_x, const Number& plain_y) {
  static const Number kScaledB = NumberOf(FromMontgomery(F::Broadcast(C::kB)));
  const F x = Everywhere<F>(plain_x);
  const auto left = Square(Everywhere<F>(plain_y)) - Everywhere<F>(kScaledB);
  const auto right = (ToMontgomery(x) * x - F::Broadcast({{3}})) * x;
  return F::Lanes(IsZero(left - right)) != 0;
}

template <class F>
[[gnu::noinline]] F SquareTimes(F a, size_t times) {
  for (size_t i = 0; i < times; ++i) a = Reduce(Square(a));
  return a;
}

// The odd or even y for the plain x, if there is one. As p = 3 mod 4, a root is
// the power (p + 1)/4, which is taken a run of ones at a time.
template <class C, class F = typename C::Field>
Number SolveForY(const Number& x, bool odd) {
  constexpr Number kExponent = Successor(ShiftRight(C::kCurve.p, 2));
  const auto ones_below = [&](size_t top) {
    size_t count = 0;
    while (count < top && BitOf(kExponent, top - 1 - count)) ++count;
    return count;
  };
  // The bits of the exponent below this are still to come.
  size_t top = C::kCurve.bits - 1;
  while (!BitOf(kExponent, top - 1)) --top;

  // runs[j] has an exponent of 2^j ones.
  F runs[10] = {CurveRightSide<C>(ToMontgomery(Everywhere<F>(x)))};
  const size_t longest = std::bit_width(ones_below(top)) - 1;
  for (size_t j = 0; j < longest; ++j) {
    runs[j + 1] = Product(SquareTimes(runs[j], size_t{1} << j), runs[j]);
  }
  F root = runs[longest];
  size_t zeros = 0;
  for (top -= size_t{1} << longest; top > 0;) {
    if (!BitOf(kExponent, top - 1)) {
      ++zeros;
      --top;
      continue;
    }
    const size_t j =
        std::min<size_t>(longest, std::bit_width(ones_below(top)) - 1);
    root = Product(SquareTimes(root, zeros + (size_t{1} << j)), runs[j]);
    top -= size_t{1} << j;
    zeros = 0;
  }
  Number y = NumberOf(FromMontgomery(SquareTimes(root, zeros)));
  if (BitOf(y, 0) != odd) SubBorrow(C::kCurve.p, y, y);
  return y;
}

}  // namespace
}  // namespace siglane::ec
