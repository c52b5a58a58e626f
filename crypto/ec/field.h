// What a field has to supply, and what it can then do: conversions and
// inversion.
//
// This folder is written once, over such a field `F`. A lane is an independent
// computation: an `F` holds one residue, or several.
//
// Except for types.h and arena.h, its headers put their contents in an
// anonymous namespace. Each back end includes them inside its own target region
// and gets a private copy, so the linker can never hand one back end's
// instructions to another. They may use only what crypto/backends/prelude.h has
// already included.

#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include "crypto/field/integer.h"
#include "crypto/field/modular_inverse.h"

namespace siglane::ec {
namespace {

template <class F>
struct Affine {
  F x, y;
};

// Residues are in Montgomery form. A field may also overload
// Factor, ProductMinusSquare and ProductMinusProduct.
template <class F>
concept PrimeField =
    requires(F a, typename F::Int integer, typename F::Int& (*at)(size_t lane),
             typename F::Mask mask,  // A truth for each lane.
             typename F::Word word,  // 64 bits in each lane.
             typename F::Word (&words)[F::Int::kWords], Affine<F> point) {
      integer = F::kModulus;
      F::kRadixBits;  // log2 of the Montgomery radix R.
      // A result may have a looser type than F, so formulas use `auto`.
      { Reduce(Half(Square(-a) * (a + a) - a)) } -> std::same_as<F>;
      { IsZero(a - a) } -> std::same_as<typename F::Mask>;
      { Select(mask, a, a) } -> std::same_as<F>;  // The first where it is set.
      // To and from integers, with no change of form.
      { F::Load(at) } -> std::same_as<F>;
      { F::Broadcast(integer) } -> std::same_as<F>;
      Store(a, at);
      F::LoadWords(at, words);
      // From a 0 or 1 for each lane, and back to one bit a lane.
      mask = F::MaskFromBit(word);
      { F::Lanes(mask) } -> std::same_as<unsigned>;
      // Each lane's entry of a table of that size, reading all of it.
      F::template Lookup<64>(&point, word, point);
      // Lane i gets lane i xor 1.
      requires F::kLanes == 1 || requires { a = SwapLanes<1>(a); };
    };

template <class F>
constexpr size_t Groups(size_t items) {
  return (items + F::kLanes - 1) / F::kLanes;
}

// The size of equal parts of at most `most`, so that the last is not too small
// to share inversions.
constexpr size_t EqualParts(size_t total, size_t most) {
  const size_t parts = (total + most - 1) / most;
  return (total + parts - 1) / parts;
}

// The item in a lane of a group. Lanes past the end repeat the last item, so
// they compute, and store, what its own lane does.
template <class F>
constexpr size_t ItemAt(size_t group, size_t lane, size_t items) {
  return F::kLanes == 1 ? group : std::min(group * F::kLanes + lane, items - 1);
}

// The integer R^kPower mod m, in every lane.
template <class F, int kPower>
F RadixPower() {
  static constexpr auto kValue =
      TimesPowerOfTwo({{1}}, kPower * F::kRadixBits, F::kModulus);
  return F::Broadcast(kValue);
}

template <class F>
F One() {
  return RadixPower<F, 1>();
}

// A value that is about to be multiplied several times, which some fields do
// best to reduce once.
[[gnu::always_inline]] inline auto Factor(const auto& a) { return a; }

// a b - c^2 and a b - c d, which some fields do with one reduction.
template <class F>
[[gnu::always_inline]] inline auto ProductMinusSquare(const auto& a,
                                                      const auto& b,
                                                      const F& c) {
  return a * b - Square(c);
}

template <class F>
[[gnu::always_inline]] inline auto ProductMinusProduct(const auto& a,
                                                       const auto& b,
                                                       const F& c, const F& d) {
  return a * b - c * d;
}

// For the cold paths, where an inlined copy would only take up space.
template <class F>
[[gnu::noinline]] F Product(const F& a, const F& b) {
  return Reduce(a * b);
}

template <class F>
F ToMontgomery(const F& plain) {
  return Product(plain, RadixPower<F, 2>());
}

template <class F>
F FromMontgomery(const F& a) {
  return Product(a, RadixPower<F, 0>());
}

// The scalar inversion under a shared one. It takes constant time, unless a
// Vartime function passes kInvertVartime.
template <class F, class Int = typename F::Int>
using Inverter = Int (*)(const Int& a, const Int& modulus);
template <class F>
inline constexpr Inverter<F> kInvert = field::ModularInverse;
template <class F>
inline constexpr Inverter<F> kInvertVartime = field::ModularInverseVartime;

// 1/a in every lane, for one scalar inversion. A zero lane zeroes them all.
template <class F, size_t kDistance = F::kLanes / 2>
F Inverse(const F& a, Inverter<F> invert = kInvert<F>) {
  if constexpr (kDistance > 0) {
    const F partner = SwapLanes<kDistance>(a);
    return Product(partner,
                   Inverse<F, kDistance / 2>(Product(a, partner), invert));
  } else {
    // By now the lanes are equal.
    typename F::Int value;
    Store(a, [&](size_t) -> auto& { return value; });
    return Product(F::Broadcast(invert(value, F::kModulus)),
                   RadixPower<F, 3>());
  }
}

// How many running products a shared inversion keeps. They are independent, so
// their multiplications overlap.
inline constexpr size_t kChains = 4;

// Inverts up to kChains values in place.
template <class F>
[[gnu::noinline]] void InvertFew(F* values, size_t count, Inverter<F> invert) {
  F prefix[kChains];
  prefix[0] = values[0];
  for (size_t i = 1; i < count; ++i)
    prefix[i] = Product(prefix[i - 1], values[i]);
  F running = Inverse(prefix[count - 1], invert);
  for (size_t i = count - 1; i > 0; --i) {
    const F value = values[i];
    values[i] = Product(running, prefix[i - 1]);
    running = Product(running, value);
  }
  values[0] = running;
}

// Montgomery's trick: inverts value(0) to value(count - 1), none of them zero,
// for one inversion and three multiplications each. Calls
// use(first, size, inverses) on runs of at most kChains, last run first, and
// reads no value of a run after that. `prefix` is room for `count`, at least 1.
template <class F, class Value, class Use>
[[gnu::always_inline]] inline void InvertEach(size_t count, F* prefix,
                                              const Value& value,
                                              const Use& use,
                                              Inverter<F> invert = kInvert<F>) {
  const size_t chains = std::min(count, kChains);
  for (size_t i = 0; i < chains; ++i) prefix[i] = Reduce(value(i));
  for (size_t i = chains; i < count; ++i) {
    prefix[i] = Reduce(prefix[i - kChains] * value(i));
  }

  F running[kChains];
  for (size_t i = count - chains; i < count; ++i)
    running[i % kChains] = prefix[i];
  InvertFew(running, chains, invert);

  for (size_t first = (count - 1) / kChains * kChains;; first -= kChains) {
    const size_t size = std::min(kChains, count - first);
    F* inverses = running;
    if (first > 0) {
      inverses = prefix + first;
      for (size_t j = 0; j < size; ++j) {
        inverses[j] = Reduce(running[j] * prefix[first + j - kChains]);
        running[j] = Reduce(running[j] * value(first + j));
      }
    }
    use(first, size, inverses);
    if (first == 0) return;
  }
}

}  // namespace
}  // namespace siglane::ec
