// A binary curve's arithmetic straight from the definitions, a bit at a time
// and in variable time. It checks a generic curve's parameters and works out
// the answers of its self-test, so it shares nothing with the kernels.

#pragma once

#include <bit>
#include <cstddef>
#include <optional>

#include "crypto/curves/curve.h"
#include "crypto/field/integer.h"

namespace siglane::binary {

// A polynomial over GF(2), of degree 255 at most, or an integer of that size.
using Bits = Integer<4>;

template <size_t N>
[[gnu::always_inline]] constexpr Integer<N> operator^(Integer<N> a,
                                                      const Integer<N>& b) {
#pragma GCC unroll 16
  for (size_t i = 0; i < N; ++i) a.word[i] ^= b.word[i];
  return a;
}

template <size_t N>
constexpr size_t BitWidthVartime(const Integer<N>& a) {
  size_t words = N;
  while (words > 1 && a.word[words - 1] == 0) --words;
  return 64 * (words - 1) + std::bit_width(a.word[words - 1]);
}

// Polynomials modulo `curve.p`, and the curve's points.
class PlainCurve {
 public:
  struct Point {
    bool operator==(const Point&) const = default;

    Bits x, y;
  };
  using PointOrInfinity = std::optional<Point>;

  explicit PlainCurve(const Curve& curve);

  // For a prime degree.
  bool HasIrreduciblePolynomialVartime() const;

  Bits MultiplyVartime(Bits a, const Bits& b) const;
  // Zero if there is none.
  Bits InverseVartime(const Bits& a) const;

  bool IsOnCurveVartime(const Point& point) const;
  // As Kernels::solve_for_y, for an x that is not zero.
  Bits SolveForYVartime(const Bits& x, bool odd) const;
  PointOrInfinity AddVartime(const PointOrInfinity& p,
                             const PointOrInfinity& q) const;
  PointOrInfinity MultipleVartime(const Number& k, const Point& point) const;

 private:
  Bits SquareVartime(const Bits& a) const { return MultiplyVartime(a, a); }

  size_t degree_;
  Bits polynomial_, a_, b_;
};

}  // namespace siglane::binary
