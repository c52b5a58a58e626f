// ECDSA and SM2 signing in two halves: what needs only the nonce, and the rest.
// Both are constant time.

#pragma once

#include <algorithm>
#include <cstddef>

#include "absl/types/span.h"
#include "crypto/ec/arena.h"
#include "crypto/ec/generator_mul.h"
#include "crypto/ec/types.h"
#include "crypto/hash.h"

namespace siglane::ec {
namespace {

// Sets r, or zeroes it if k*G is off the curve. Returns the memory taken.
template <class C>
size_t ComputeR(const SecretTable<C>& table,
                absl::Span<Nonce<typename C::Int>> nonces, Arena arena) {
  using F = typename C::Field;
  const auto nonce = [&](size_t g, size_t lane) -> auto& {
    return nonces[ItemAt<F>(g, lane, nonces.size())];
  };
  const size_t taken = GeneratorMultiples(
      table, Groups<F>(nonces.size()),
      [&](size_t g, size_t lane) { return nonce(g, lane).k; },
      [&](size_t g, const Affine<F>& point, typename F::Mask on_curve) {
        Store(Select(on_curve, FromMontgomery(point.x), F{}),
              [&](size_t lane) -> auto& { return nonce(g, lane).r; });
      },
      arena);
  for (auto& one : nonces) one.r = ReduceOnce(one.r, C::Scalars::kModulus);
  return taken;
}

template <class S>
void InvertNonces(absl::Span<Nonce<typename S::Int>> nonces, Arena arena) {
  const auto nonce = [&](size_t g, size_t lane) -> auto& {
    return nonces[ItemAt<S>(g, lane, nonces.size())];
  };
  // Read as a residue, the plain k is k/R. Its inverse is stored as R^2/k.
  const S correction = FromMontgomery(RadixPower<S, 0>());
  const size_t groups = Groups<S>(nonces.size());
  InvertEach(
      groups, arena.Take<S>(groups),
      [&](size_t g) {
        return S::Load([&](size_t lane) -> auto& { return nonce(g, lane).k; });
      },
      [&](size_t first, size_t size, const S* inverses) {
        for (size_t j = 0; j < size; ++j) {
          Store(Reduce(inverses[j] * correction), [&](size_t lane) -> auto& {
            return nonce(first + j, lane).k_inverse;
          });
        }
      });
}

// Computes r and 1/k from k. Returns how much of `arena` now holds secrets.
template <class C>
size_t CompleteNonces(const SecretTable<C>& table,
                      absl::Span<Nonce<typename C::Int>> nonces, Arena arena) {
  using F = typename C::Field;
  // A quarter of the memory holds the points that share the last inversion.
  const size_t step =
      arena.remaining() / 4 / (sizeof(Jacobian<F>) + sizeof(F)) * F::kLanes;
  size_t taken = 0;
  for (size_t first = 0; first < nonces.size(); first += step) {
    const auto part = nonces.subspan(first, step);
    taken = std::max(taken, ComputeR(table, part, arena));
    InvertNonces<typename C::Scalars>(part, arena);  // Takes less.
  }
  return taken;
}

// Each of these takes a group's plain numbers, where x is that of k*G, mod n.
// It gives s and, unless that is x, r; s is 0 where the nonce must not serve.
// Each product divides by R, so factors of R are put in where they cost least.
template <class S>
struct EcdsaEquation {
  static constexpr bool kSetsR = false;

  explicit EcdsaEquation(const S& key) : d(ToMontgomery(key)) {}

  // s = (e + r d)/k.
  [[gnu::always_inline]] S Solve(const S& e, const S& /*k*/, const S& k_inverse,
                                 const S& x, S& /*r*/) const {
    const auto sum = x * d + e;
    const auto scaled_inverse = k_inverse * RadixPower<S, 2>();
    return Reduce(sum * scaled_inverse);
  }

  const S d;
};

template <class S>
struct Sm2Equation {
  static constexpr bool kSetsR = true;

  explicit Sm2Equation(const S& key)
      : inverse(Inverse<S, 0>(Reduce(ToMontgomery(key) + One<S>()))) {}

  // r = e + x, and s = (k - r d)/(1 + d), which is (k + r)/(1 + d) - r. Neither
  // r nor k + r may be 0.
  S Solve(const S& e, const S& k, const S& /*k_inverse*/, const S& x,
          S& r) const {
    r = Reduce(e + x);
    const S quotient = Reduce((k + r) * inverse);
    return Select(IsZero(r) | IsZero(quotient), S{}, Reduce(quotient - r));
  }

  const S inverse;
};

// The signature is all zeros if its s is 0, or if the nonce is spent or fails
// k * 1/k = 1. Returns how many are.
template <class C>
size_t ComputeS(const typename C::Int& key, absl::Span<const Digest> digests,
                absl::Span<const Nonce<typename C::Int>> nonces,
                absl::Span<Signature> signatures) {
  using S = typename C::Scalars;
  using Int = typename C::Int;
  using Equation =
      std::conditional_t<C::kCurve.sm2, Sm2Equation<S>, EcdsaEquation<S>>;
  const size_t count = digests.size();
  const Equation equation(S::Broadcast(key));
  const S unit = FromMontgomery(RadixPower<S, 0>());

  for (size_t g = 0; g < Groups<S>(count); ++g) {
    const auto item = [&](size_t lane) { return ItemAt<S>(g, lane, count); };
    Int reduced[S::kLanes];
    for (size_t lane = 0; lane < S::kLanes; ++lane) {
      reduced[lane] =
          ReduceOnce(Resize<Int>(digests[item(lane)].value), S::kModulus);
    }
    const S e = S::Load([&](size_t lane) -> auto& { return reduced[lane]; });
    const S k =
        S::Load([&](size_t lane) -> auto& { return nonces[item(lane)].k; });
    const S x =
        S::Load([&](size_t lane) -> auto& { return nonces[item(lane)].r; });
    const S k_inverse = S::Load(
        [&](size_t lane) -> auto& { return nonces[item(lane)].k_inverse; });

    S r;
    const S s = equation.Solve(e, k, k_inverse, x, r);
    const typename S::Mask sound = IsZero(k * k_inverse - unit) & ~IsZero(x);
    Store(Select(sound, s, S{}),
          [&](size_t lane) -> auto& { return signatures[item(lane)].s; });
    if constexpr (Equation::kSetsR) {
      Store(r, [&](size_t lane) -> auto& { return signatures[item(lane)].r; });
    }
  }

  // With a key that fork has wiped, s would give away k.
  const uint64_t key_lost = MaskIfZero(key);
  size_t failures = 0;
  for (size_t i = 0; i < count; ++i) {
    Signature& signature = signatures[i];
    const Int r = Equation::kSetsR ? Resize<Int>(signature.r) : nonces[i].r;
    const Int s = Resize<Int>(signature.s);
    const uint64_t failed = MaskIfZero(s) | key_lost;
    failures -= failed;
    signature.r = Resize<Number>(Choose(failed, {}, r));
    signature.s = Resize<Number>(Choose(failed, {}, s));
  }
  // The digests are fixed now, so r and s become public.
  DeclassifyBytes(signatures.data(), count * sizeof(Signature));
  return Declassify(failures);
}

}  // namespace
}  // namespace siglane::ec
