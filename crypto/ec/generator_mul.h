// k*G for secret k. No branch and no address depends on k.

#pragma once

#include <algorithm>
#include <cstddef>

#include "crypto/ec/affine_sums.h"
#include "crypto/ec/arena.h"
#include "crypto/ec/digits.h"
#include "crypto/ec/group.h"

namespace siglane::ec {
namespace {

// The generator's table in the field's own layout, which Lookup scans whole.
template <class C>
struct SecretTable {
  using F = typename C::Field;
  static constexpr size_t kWidth = 7;
  static constexpr size_t kWindows = C::Windows(kWidth);
  static constexpr size_t kEntries = size_t{1} << (kWidth - 1);

  // `table` has the width kWidth.
  explicit SecretTable(const Table& table) {
    for (size_t window = 0; window < kWindows; ++window) {
      for (size_t g = 0; g < kEntries / F::kLanes; ++g) {
        row[window][g] = LoadPoint<F>([&](size_t lane) -> auto& {
          return C::Entry(table, window, g * F::kLanes + lane);
        });
      }
    }
  }

  Affine<F> row[kWindows][kEntries / F::kLanes];
};

// The memory that MultiplyGenerator takes for each group.
template <class C, class F = typename C::Field>
inline constexpr size_t kBytesPerGroup =
    (sizeof(Affine<F>) + kBytesPerTerm<F>)*SecretTable<C>::kWindows +
    sizeof(ScalarWords<F>) + sizeof(Sum<F>);

// How many groups it can take at once with this much memory.
template <class C, class F = typename C::Field>
size_t GeneratorGroups(size_t bytes) {
  // Enough to share the inversions; more would only overflow the L2 cache.
  constexpr size_t kMost = F::kLanes == 1 ? 64 : 96 / F::kLanes;
  return std::min(kMost, (bytes - 8 * Arena::kAlignment) / kBytesPerGroup<C>);
}

// Sets products[g] to scalar(g, lane) * G in each lane, for scalars in
// [1, n - 1]. What it takes from `arena` holds secrets.
template <class C, class Scalar, class F = typename C::Field>
void MultiplyGenerator(const SecretTable<C>& table, size_t groups,
                       const Scalar& scalar, Jacobian<F>* products,
                       Arena& arena) {
  using T = SecretTable<C>;
  auto* words = arena.Take<ScalarWords<F>>(groups);
  auto* terms = arena.Take<Affine<F>>(groups * T::kWindows);
  auto* sums = arena.Take<Sum<F>>(groups);

  for (size_t g = 0; g < groups; ++g) {
    LoadOddScalars<F>([&](size_t lane) { return scalar(g, lane); },
                      C::Scalars::kModulus, words[g]);
    sums[g] = {terms + g * T::kWindows + 1, T::kWindows - 1};
  }
  // Window by window, so that a row is read from the L1 cache.
  for (size_t window = 0; window < T::kWindows; ++window) {
    for (size_t g = 0; g < groups; ++g) {
      const auto digit = DigitAt(words[g].word, window, T::kWindows, T::kWidth);
      Affine<F>& term = terms[g * T::kWindows + window];
      F::template Lookup<T::kEntries>(table.row[window], digit.index, term);
      term.y = NegateIf(F::MaskFromBit(digit.negative), term.y);
    }
  }

  ShortenSums<F>({sums, groups}, arena);
  for (size_t g = 0; g < groups; ++g) products[g] = ToJacobian(sums[g].term[0]);
  for (size_t i = sums[0].stride; i < sums[0].count; i += sums[0].stride) {
    for (size_t g = 0; g < groups; ++g) {
      AddDistinct(products[g], sums[g].term[i], products[g]);
    }
  }
  for (size_t g = 0; g < groups; ++g) {
    AddLowestTerm<C, T::kWidth>(products[g], terms[g * T::kWindows]);
  }
}

// Calls use(g, point, on_curve) with scalar(g, lane) * G in affine form, for
// each group. Returns the most memory that it has taken from `arena`.
template <class C, class Scalar, class Use, class F = typename C::Field>
size_t GeneratorMultiples(const SecretTable<C>& table, size_t groups,
                          const Scalar& scalar, const Use& use, Arena arena) {
  const size_t size = arena.remaining();
  auto* products = arena.Take<Jacobian<F>>(groups);
  F* prefix = arena.Take<F>(groups);

  const size_t step = EqualParts(groups, GeneratorGroups<C>(arena.remaining()));
  size_t least_remaining = arena.remaining();
  for (size_t first = 0; first < groups; first += step) {
    Arena part = arena;
    MultiplyGenerator(
        table, std::min(step, groups - first),
        [&](size_t g, size_t lane) { return scalar(first + g, lane); },
        products + first, part);
    least_remaining = std::min(least_remaining, part.remaining());
  }
  // A fault in the table or the arithmetic is all but sure to leave the curve.
  ToAffineEach(products, groups, prefix, [&](size_t g, const Affine<F>& point) {
    use(g, point, IsOnCurve<C>(point));
  });
  return size - least_remaining;
}

}  // namespace
}  // namespace siglane::ec
