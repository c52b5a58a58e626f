#include "crypto/binary/plain.h"

#include <utility>

namespace siglane::binary {

PlainCurve::PlainCurve(const Curve& curve)
    : degree_(curve.bits),
      polynomial_(Resize<Bits>(curve.p)),
      a_(Resize<Bits>(curve.a)),
      b_(Resize<Bits>(curve.b)) {}

// z^(2^m) + z is the product of the irreducible polynomials whose degree
// divides m, each once. For a prime m those have degree m, or are z and z + 1,
// which cannot make up a degree above 2.
bool PlainCurve::HasIrreduciblePolynomialVartime() const {
  constexpr Bits kZ = {{2}};
  Bits power = kZ;
  for (size_t i = 0; i < degree_; ++i) power = SquareVartime(power);
  return power == kZ;
}

Bits PlainCurve::MultiplyVartime(Bits a, const Bits& b) const {
  Bits product = {};
  for (size_t i = 0; i < degree_; ++i) {
    if (BitOf(b, i)) product = product ^ a;
    AddCarry(a, a, a);
    if (BitOf(a, degree_)) a = a ^ polynomial_;
  }
  return product;
}

// The binary form of Euclid's algorithm. Throughout, u = a s and v = a t.
Bits PlainCurve::InverseVartime(const Bits& a) const {
  Bits u = a, s = {{1}};
  Bits v = polynomial_, t = {};
  while (u != Bits{}) {
    if (BitOf(u, 0)) {
      if (MaskIfLess(u, v) != 0) {
        std::swap(u, v);
        std::swap(s, t);
      }
      u = u ^ v;
      s = s ^ t;
    }
    u = ShiftRight(u, 1);
    s = ShiftRight(BitOf(s, 0) ? s ^ polynomial_ : s, 1);
  }
  return t;
}

bool PlainCurve::IsOnCurveVartime(const Point& point) const {
  const auto& [x, y] = point;
  return MultiplyVartime(y, y ^ x) ==
         (MultiplyVartime(SquareVartime(x), x ^ a_) ^ b_);
}

// With y = x z, the equation is z^2 + z = x + a + b/x^2. In a field of odd
// degree the half-trace of the right side is a root, if there is any.
Bits PlainCurve::SolveForYVartime(const Bits& x, bool odd) const {
  const Bits right =
      x ^ a_ ^ MultiplyVartime(b_, SquareVartime(InverseVartime(x)));
  Bits z = right;
  for (size_t i = 0; i < degree_ / 2; ++i) {
    z = SquareVartime(SquareVartime(z)) ^ right;
  }
  if (BitOf(z, 0) != odd) z.word[0] ^= 1;
  return MultiplyVartime(x, z);
}

PlainCurve::PointOrInfinity PlainCurve::AddVartime(
    const PointOrInfinity& p, const PointOrInfinity& q) const {
  if (!p || !q) return p ? p : q;
  if (*q == Point{p->x, p->x ^ p->y}) return std::nullopt;
  const Bits slope =
      p == q ? p->x ^ MultiplyVartime(p->y, InverseVartime(p->x))
             : MultiplyVartime(p->y ^ q->y, InverseVartime(p->x ^ q->x));
  const Bits x = SquareVartime(slope) ^ slope ^ p->x ^ q->x ^ a_;
  return Point{x, MultiplyVartime(slope, p->x ^ x) ^ x ^ p->y};
}

PlainCurve::PointOrInfinity PlainCurve::MultipleVartime(
    const Number& k, const Point& point) const {
  PointOrInfinity sum;
  for (size_t i = BitWidthVartime(k); i-- > 0;) {
    sum = AddVartime(sum, sum);
    if (BitOf(k, i)) sum = AddVartime(sum, point);
  }
  return sum;
}

}  // namespace siglane::binary
