// The kernels that only tests and benchmarks call. They are built with the back
// end so that they exercise its real instructions.

#pragma once

#include <cstddef>

#include "crypto/backends/prelude.h"
#include "crypto/ec/group.h"
#include "crypto/ec/public_mul.h"

namespace siglane::p256 {
namespace {

// Stores `point`'s lanes as plain coordinates in group g of `out`.
template <class F>
void StoreCoordinates(const ec::Affine<F>& point, size_t g,
                      absl::Span<Coordinates> out) {
  ec::StorePoint<F>({ec::FromMontgomery(point.x), ec::FromMontgomery(point.y)},
                    [&](size_t lane) -> auto& {
                      return out[ec::ItemAt<F>(g, lane, out.size())];
                    });
}

template <class F>
F Apply(FieldOp op, const F& a, const F& b) {
  switch (op) {
    case FieldOp::kAdd:
      return Reduce(a + b);
    case FieldOp::kSubtract:
      return Reduce(a - b);
    case FieldOp::kNegate:
      return Reduce(-a);
    case FieldOp::kHalve:
      return Reduce(Half(a));
    case FieldOp::kMultiply:
      return ec::Product(a, b);
    case FieldOp::kSquare:
      return Reduce(Square(a));
    case FieldOp::kInvert:
      return ec::Inverse(a);
    case FieldOp::kLazyFormula: {
      const auto difference = (a - b) + (a - b);
      const auto sum = (a + b) + (a + b);
      return Reduce(Square(difference + difference) - (sum + sum) * (a + a));
    }
    case FieldOp::kIsZeroDifference:
      return Select(IsZero(a - b), ec::RadixPower<F, 0>(), F{});
  }
  return {};
}

template <class F>
void ApplyEach(FieldOp op, absl::Span<const Int256> a,
               absl::Span<const Int256> b, absl::Span<Int256> results) {
  for (size_t g = 0; g < ec::Groups<F>(a.size()); ++g) {
    const auto lanes_of = [&](auto span) {
      return [span, g](size_t lane) -> auto& {
        return span[ec::ItemAt<F>(g, lane, span.size())];
      };
    };
    Store(Apply(op, F::Load(lanes_of(a)), F::Load(lanes_of(b))),
          lanes_of(results));
  }
}

template <class C>
void ProbeField(FieldOp op, bool modulo_n, absl::Span<const Int256> a,
                absl::Span<const Int256> b, absl::Span<Int256> results) {
  if (modulo_n) {
    ApplyEach<typename C::Scalars>(op, a, b, results);
  } else {
    ApplyEach<typename C::Field>(op, a, b, results);
  }
}

template <class F>
Int256 MultiplyRepeatedly(const Int256& seed, size_t rounds) {
  F chain[4];
  const F factor = F::Broadcast(seed);
  for (F& value : chain) value = factor;
  for (size_t i = 0; i < 4 * rounds; ++i)
    chain[i % 4] = Reduce(chain[i % 4] * factor);
  Int256 result;
  Store(Reduce(chain[0] + chain[1] + chain[2] + chain[3]),
        [&](size_t) -> auto& { return result; });
  return result;
}

template <class C, class F = typename C::Field>
void MultiplyPointsVartime(absl::Span<const Int256> scalars,
                           absl::Span<Coordinates> points, ec::Arena arena) {
  const size_t groups = ec::Groups<F>(points.size());
  auto* bases = arena.Take<ec::Affine<F>>(groups);
  auto* products = arena.Take<ec::Jacobian<F>>(groups);
  for (size_t g = 0; g < groups; ++g) {
    const auto point = [&](size_t lane) -> auto& {
      return points[ec::ItemAt<F>(g, lane, points.size())];
    };
    bases[g] =
        ec::LoadKeys<F>([&](size_t lane) -> auto& { return point(lane).x; },
                        [&](size_t lane) -> auto& { return point(lane).y; });
  }
  ec::MultiplyVartime<C>(
      bases, points.size(),
      [&](size_t i) { return ec::MakeOdd(scalars[i], Order::kValue); },
      products, arena);
  ec::ToAffineEach(products, groups, arena.Take<F>(groups),
                   [&](size_t g, const ec::Affine<F>& product) {
                     StoreCoordinates(product, g, points);
                   });
}

}  // namespace
}  // namespace siglane::p256
