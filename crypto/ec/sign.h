// ECDSA signing in two halves: what needs only the nonce, and the rest. Both
// are constant time.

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

// s = (e + r d)/k. The signature is all zeros if that is 0, or if the nonce is
// spent or fails k * 1/k = 1; it returns how many are. Each product divides by
// R, so factors of R are put in where they cost least.
template <class S, class Int = typename S::Int>
size_t ComputeS(const Int& key, absl::Span<const Digest> digests,
                absl::Span<const Nonce<Int>> nonces,
                absl::Span<Signature> signatures) {
  const size_t count = digests.size();
  const S d = ToMontgomery(S::Broadcast(key));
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
    const S r =
        S::Load([&](size_t lane) -> auto& { return nonces[item(lane)].r; });
    const S k_inverse = S::Load(
        [&](size_t lane) -> auto& { return nonces[item(lane)].k_inverse; });

    const auto sum = r * d + e;
    const auto scaled_inverse = k_inverse * RadixPower<S, 2>();
    const typename S::Mask sound = IsZero(k * k_inverse - unit) & ~IsZero(r);
    Store(Select(sound, Reduce(sum * scaled_inverse), S{}),
          [&](size_t lane) -> auto& { return signatures[item(lane)].s; });
  }

  // With a key that fork has wiped, s = e/k would give away k.
  const uint64_t key_lost = MaskIfZero(key);
  size_t failures = 0;
  for (size_t i = 0; i < count; ++i) {
    Signature& signature = signatures[i];
    const Int s = Resize<Int>(signature.s);
    const uint64_t failed = MaskIfZero(s) | key_lost;
    failures -= failed;
    signature.r = Resize<Number>(Choose(failed, {}, nonces[i].r));
    signature.s = Resize<Number>(Choose(failed, {}, s));
  }
  // The digests are fixed now, so r and s become public.
  DeclassifyBytes(signatures.data(), count * sizeof(Signature));
  return Declassify(failures);
}

}  // namespace
}  // namespace siglane::ec
