// Checks and decompresses public points.

#pragma once

#include "crypto/backends/prelude.h"
#include "crypto/ec/group.h"

namespace siglane::p256 {
namespace {

// y^2 = (x^2 - 3) x + b on plain coordinates, with both sides divided by R.
// That takes one conversion rather than two, and a request may bring a key per
// item.
template <class C, class F = typename C::Field>
bool IsOnCurveVartime(const Coordinates& point) {
  static const Int256 kScaledB = [] {
    Int256 b;
    Store(ec::FromMontgomery(F::Broadcast(C::kB)),
          [&](size_t) -> auto& { return b; });
    return b;
  }();
  const F x = F::Broadcast(point.x);
  const auto left = Square(F::Broadcast(point.y)) - F::Broadcast(kScaledB);
  const auto right = (ec::ToMontgomery(x) * x - F::Broadcast({{3}})) * x;
  return F::Lanes(IsZero(left - right)) != 0;
}

template <class F>
[[gnu::noinline]] F SquareTimes(F a, int times) {
  for (int i = 0; i < times; ++i) a = Reduce(Square(a));
  return a;
}

// A y for the plain x, if there is one. As p = 3 mod 4, a root is the power
// (p + 1)/4 = (((2^32 - 1) 2^32 + 1) 2^96 + 1) 2^94.
template <class C, class F = typename C::Field>
Int256 SolveForY(const Int256& x) {
  const F a = ec::CurveRightSide<C>(ec::ToMontgomery(F::Broadcast(x)));
  F root = a;
  for (int bits = 1; bits < 32; bits *= 2)
    root = ec::Product(SquareTimes(root, bits), root);
  for (const int bits : {32, 96})
    root = ec::Product(SquareTimes(root, bits), a);
  Int256 y;
  Store(ec::FromMontgomery(SquareTimes(root, 94)),
        [&](size_t) -> auto& { return y; });
  return y;
}

}  // namespace
}  // namespace siglane::p256
