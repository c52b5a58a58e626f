// What every field can do, given its primitives: conversions and inversion.

#pragma once

#include <algorithm>
#include <cstddef>

#include "crypto/field/integer.h"
#include "crypto/field/modular_inverse.h"

namespace siglane::ec {
namespace {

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

// A field that can reduce once for both products overloads these two.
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

// 1/a in every lane, for one scalar inversion. A zero lane zeroes them all.
template <class F, size_t kDistance = F::kLanes / 2>
F Inverse(const F& a) {
  if constexpr (kDistance > 0) {
    const F partner = SwapLanes<kDistance>(a);
    return Product(partner, Inverse<F, kDistance / 2>(Product(a, partner)));
  } else {
    // By now the lanes are equal.
    typename F::Int value;
    Store(a, [&](size_t) -> auto& { return value; });
    return Product(F::Broadcast(ModularInverse(value, F::kModulus)),
                   RadixPower<F, 3>());
  }
}

// How many running products a shared inversion keeps. They are independent, so
// their multiplications overlap.
inline constexpr size_t kChains = 4;

// Inverts up to kChains values in place.
template <class F>
[[gnu::noinline]] void InvertFew(F* values, size_t count) {
  F prefix[kChains];
  prefix[0] = values[0];
  for (size_t i = 1; i < count; ++i)
    prefix[i] = Product(prefix[i - 1], values[i]);
  F running = Inverse(prefix[count - 1]);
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
void InvertEach(size_t count, F* prefix, const Value& value, const Use& use) {
  const size_t chains = std::min(count, kChains);
  for (size_t i = 0; i < chains; ++i) prefix[i] = Reduce(value(i));
  for (size_t i = chains; i < count; ++i) {
    prefix[i] = Reduce(prefix[i - kChains] * value(i));
  }

  F running[kChains];
  for (size_t i = count - chains; i < count; ++i)
    running[i % kChains] = prefix[i];
  InvertFew(running, chains);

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
