// The group law on y^2 = x^3 - 3x + b, in Jacobian coordinates: (X, Y, Z) is
// (X/Z^2, Y/Z^3), and infinity if Z = 0. Within a formula, products that do not
// depend on each other stand together, so that the CPU overlaps them.

#pragma once

#include <cstddef>

#include "crypto/ec/curve_over.h"
#include "crypto/ec/field.h"

namespace siglane::ec {
namespace {

template <class F>
struct Jacobian {
  F x, y, z;
};

template <class F>
Jacobian<F> ToJacobian(const Affine<F>& p) {
  return {p.x, p.y, One<F>()};
}

template <class F>
Jacobian<F> SelectPoint(typename F::Mask mask, const Jacobian<F>& a,
                        const Jacobian<F>& b) {
  return {Select(mask, a.x, b.x), Select(mask, a.y, b.y),
          Select(mask, a.z, b.z)};
}

template <class F>
[[gnu::always_inline]] inline F NegateIf(typename F::Mask mask, const F& a) {
  return Select(mask, Reduce(-a), a);
}

// at(lane) has an x and a y.
template <class F, class At>
[[gnu::always_inline]] inline Affine<F> LoadPoint(const At& at) {
  return {F::Load([&](size_t lane) -> auto& { return at(lane).x; }),
          F::Load([&](size_t lane) -> auto& { return at(lane).y; })};
}

template <class F>
Affine<F> ToMontgomery(const Affine<F>& plain) {
  return {ToMontgomery(plain.x), ToMontgomery(plain.y)};
}

template <class F, class At>
void StorePoint(const Affine<F>& p, const At& at) {
  Store(p.x, [&](size_t lane) -> auto& { return at(lane).x; });
  Store(p.y, [&](size_t lane) -> auto& { return at(lane).y; });
}

// x^3 - 3x + b.
template <class C, class F = typename C::Field>
F CurveRightSide(const F& x) {
  static constexpr auto kB = TimesPowerOfTwo(C::kB, F::kRadixBits, F::kModulus);
  return Reduce(Square(x) * x - (x + x + x) + F::Broadcast(kB));
}

template <class C, class F = typename C::Field>
typename F::Mask IsOnCurve(const Affine<F>& p) {
  return IsZero(Square(p.y) - CurveRightSide<C>(p.x));
}

// The tangent's slope, over the denominator YZ.
template <class F>
[[gnu::always_inline]] inline auto Slope(const F& x, const F& zz) {
  const auto third = (x - zz) * (x + zz);
  return Factor(third + Half(third));
}

// p = 2p, for every p: 4 products and 4 squares. The result is scaled by a
// half, which leaves the formula without small multiples.
template <class F>
[[gnu::noinline]] void Double(Jacobian<F>& p) {
  const F zz = Reduce(Square(p.z));
  const F yy = Reduce(Square(p.y));
  p.z = Reduce(p.y * p.z);
  const auto slope = Slope(p.x, zz);
  const auto xyy = p.x * yy;
  p.x = Reduce(Square(slope) - xyy - xyy);
  p.y = Reduce(ProductMinusSquare(slope, xyy - p.x, yy));
}

inline constexpr size_t kDoubledTogether = 2;

// Doubles each point `times` times. A doubling is a chain of four products, too
// long for the CPU to see past, so a few points advance together.
template <class F>
[[gnu::noinline]] void DoubleEach(Jacobian<F>* points, size_t count,
                                  size_t times) {
  constexpr size_t kRun = kDoubledTogether;
  size_t first = 0;
  for (; F::kLanes > 1 && first + kRun <= count; first += kRun) {
    Jacobian<F>* p = points + first;
    F zz[kRun];
    F yy[kRun];
    decltype(Slope(p->x, p->z)) slope[kRun];
    decltype(p->x * p->y) xyy[kRun];
    for (size_t time = 0; time < times; ++time) {
      for (size_t j = 0; j < kRun; ++j) {
        zz[j] = Reduce(Square(p[j].z));
        yy[j] = Reduce(Square(p[j].y));
      }
      for (size_t j = 0; j < kRun; ++j) {
        slope[j] = Slope(p[j].x, zz[j]);
        xyy[j] = p[j].x * yy[j];
      }
      for (size_t j = 0; j < kRun; ++j) {
        p[j].x = Reduce(Square(slope[j]) - xyy[j] - xyy[j]);
        p[j].z = Reduce(p[j].y * p[j].z);
      }
      for (size_t j = 0; j < kRun; ++j) {
        p[j].y = Reduce(ProductMinusSquare(slope[j], xyy[j] - p[j].x, yy[j]));
      }
    }
  }
  for (size_t time = 0; time < times; ++time) {
    for (size_t j = first; j < count; ++j) Double(points[j]);
  }
}

// The end of both additions. The first point is (x1, y1) over a denominator z
// that the second shares, and the second differs from it by (dx, dy).
template <class F>
[[gnu::always_inline]] inline void FinishAddition(const F& x1, const F& y1,
                                                  const F& z, const auto& dx,
                                                  const auto& dy,
                                                  Jacobian<F>& sum) {
  const F dx2 = Reduce(Square(dx));
  const auto dy2 = Square(dy);
  const F dx3 = Reduce(dx2 * dx);
  const auto x1_dx2 = x1 * dx2;
  const F z3 = Reduce(z * dx);
  sum.x = Reduce(dy2 - dx3 - x1_dx2 - x1_dx2);
  sum.y = Reduce(ProductMinusProduct(dy, x1_dx2 - sum.x, y1, dx3));
  sum.z = z3;
}

// sum = p + q: 8 products and 3 squares. `sum` may be p. If p is infinity or
// +-q, the result has Z = 0; of those, only p = q also gives X = 0 for finite
// p.
template <class F>
[[gnu::noinline]] void AddDistinct(const Jacobian<F>& p, const Affine<F>& q,
                                   Jacobian<F>& sum) {
  const F zz = Reduce(Square(p.z));
  const F yz = Reduce(q.y * p.z);
  const auto dx = q.x * zz - p.x;
  const auto dy = yz * zz - p.y;
  FinishAddition(p.x, p.y, p.z, Factor(dx), Factor(dy), sum);
}

// The same for a Jacobian q: 12 products and 4 squares.
template <class F>
[[gnu::noinline]] void AddDistinct(const Jacobian<F>& p, const Jacobian<F>& q,
                                   Jacobian<F>& sum) {
  const F pzz = Reduce(Square(p.z));
  const F qzz = Reduce(Square(q.z));
  const F pyz = Reduce(p.y * q.z);
  const F qyz = Reduce(q.y * p.z);
  const F x1 = Reduce(p.x * qzz);
  const F y1 = Reduce(pyz * qzz);
  const auto dx = q.x * pzz - x1;
  const auto dy = qyz * pzz - y1;
  FinishAddition(x1, y1, Reduce(p.z * q.z), Factor(dx), Factor(dy), sum);
}

template <class F>
Jacobian<F> ToJacobian(const Jacobian<F>& p) {
  return p;
}

// Corrects the lanes in which AddDistinct(p, q, sum) met an exceptional case.
template <class F>
[[gnu::cold]] void MendSum(const Jacobian<F>& p, const Jacobian<F>& q,
                           Jacobian<F>& sum) {
  Jacobian<F> twice = p;
  Double(twice);
  sum = SelectPoint<F>(IsZero(sum.z) & IsZero(sum.x), twice, sum);
  sum = SelectPoint(IsZero(p.z), q, sum);
  sum = SelectPoint(IsZero(q.z), p, sum);
}

// p += q, where q is the term of a scalar's lowest digit d, and p the sum of
// the others; digits.h does not cover that step. p stands for k - d, so it is a
// doubling only if k = n + 2d, which needs d < 0. But d = (k mod 2^(w+1)) -
// 2^w, which for such a k makes d = 2^w - (n mod 2^(w+1)), and that is positive
// if bit w of n is clear.
template <class C, size_t kWidth, class F>
void AddLowestTerm(Jacobian<F>& p, const Affine<F>& q) {
  if constexpr (BitOf(C::kCurve.n, kWidth)) {
    const Jacobian<F> before = p;
    AddDistinct(before, q, p);
    MendSum(before, ToJacobian(q), p);
  } else {
    AddDistinct(p, q, p);
  }
}

// p += q, for all inputs. Branches on them: public points only.
template <class F, class Point>
void AddVartime(Jacobian<F>& p, const Point& q) {
  Jacobian<F> sum;
  AddDistinct(p, q, sum);
  // Whoever picks the key and the signature can force this in any lane.
  if (F::Lanes(IsZero(sum.z)) != 0) MendSum(p, ToJacobian(q), sum);
  p = sum;
}

// Calls use(i, point) with each of the finite `points` in affine form.
template <class F, class Use>
void ToAffineEach(const Jacobian<F>* points, size_t count, F* prefix,
                  const Use& use, Inverter<F> invert = kInvert<F>) {
  InvertEach(
      count, prefix, [&](size_t i) -> const F& { return points[i].z; },
      [&](size_t first, size_t size, const F* inverses) {
        for (size_t j = 0; j < size; ++j) {
          const Jacobian<F>& p = points[first + j];
          const F squared = Reduce(Square(inverses[j]));
          const F y = Reduce(p.y * inverses[j]);
          use(first + j, Affine<F>{Reduce(p.x * squared), Reduce(y * squared)});
        }
      },
      invert);
}

}  // namespace
}  // namespace siglane::ec
