// The kernels that only tests and benchmarks call. They are built with the back
// end so that they exercise its real instructions.

#pragma once

#include <cstddef>

#include "crypto/backends/prelude.h"
#include "crypto/ec/group.h"
#include "crypto/ec/points.h"
#include "crypto/ec/public_mul.h"
#include "crypto/ec/secret_mul.h"

namespace siglane::ec {
namespace {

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
      return Product(a, b);
    case FieldOp::kSquare:
      return Reduce(Square(a));
    case FieldOp::kInvert:
      return Inverse(a);
    case FieldOp::kLazyFormula: {
      const auto difference = (a - b) + (a - b);
      const auto sum = (a + b) + (a + b);
      return Reduce(Square(difference + difference) - (sum + sum) * (a + a));
    }
    case FieldOp::kIsZeroDifference:
      return Select(IsZero(a - b), RadixPower<F, 0>(), F{});
  }
  return {};
}

template <class F>
void ApplyEach(FieldOp op, absl::Span<const Number> a,
               absl::Span<const Number> b, absl::Span<Number> results) {
  for (size_t g = 0; g < Groups<F>(a.size()); ++g) {
    const auto lanes_of = [&](auto span) {
      return [span, g](size_t lane) -> auto& {
        return span[ItemAt<F>(g, lane, span.size())];
      };
    };
    Store(Apply(op, F::Load(lanes_of(a)), F::Load(lanes_of(b))),
          lanes_of(results));
  }
}

template <class C>
void ProbeField(FieldOp op, bool modulo_n, absl::Span<const Number> a,
                absl::Span<const Number> b, absl::Span<Number> results) {
  if (modulo_n) {
    ApplyEach<typename C::Scalars>(op, a, b, results);
  } else {
    ApplyEach<typename C::Field>(op, a, b, results);
  }
}

template <class F>
Number MultiplyRepeatedly(const Number& seed, size_t rounds) {
  F chain[4];
  const F factor = Everywhere<F>(seed);
  for (F& value : chain) value = factor;
  for (size_t i = 0; i < 4 * rounds; ++i)
    chain[i % 4] = Reduce(chain[i % 4] * factor);
  return NumberOf(Reduce(chain[0] + chain[1] + chain[2] + chain[3]));
}

template <class F>
Number InvertAlone(const Number& a) {
  return Resize<Number>(
      field::ModularInverse(Resize<typename F::Int>(a), F::kModulus));
}

template <class C, class F = typename C::Field>
void MultiplyPointsVartime(absl::Span<PointJob> jobs, Arena arena) {
  const size_t groups = Groups<F>(jobs.size());
  auto* bases = arena.Take<Affine<F>>(groups);
  auto* products = arena.Take<Jacobian<F>>(groups);
  for (size_t g = 0; g < groups; ++g) {
    bases[g] = ToMontgomery(LoadPoint<F>([&](size_t lane) -> auto& {
      return jobs[ItemAt<F>(g, lane, jobs.size())];
    }));
  }
  MultiplyVartime<C>(
      bases, jobs.size(),
      [&](size_t i) {
        return MakeOdd(ScalarOf<F>(jobs[i]), C::Scalars::kModulus);
      },
      products, arena);
  ToAffineEach(products, groups, arena.Take<F>(groups),
               [&](size_t g, const Affine<F>& product) {
                 StoreProducts(product, IsOnCurve<C>(product), g, jobs);
               });
}

}  // namespace
}  // namespace siglane::ec
