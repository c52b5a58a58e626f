// k*P for secret k and any public point P. No branch and no address depends on
// k.

#pragma once

#include <algorithm>
#include <cstddef>

#include "absl/types/span.h"
#include "crypto/ec/affine_sums.h"
#include "crypto/ec/arena.h"
#include "crypto/ec/digits.h"
#include "crypto/ec/group.h"
#include "crypto/ec/tables.h"
#include "crypto/ec/types.h"

namespace siglane::ec {
namespace {

inline constexpr size_t kPointWidth = 5;

// P, 3P, 5P and so on, where each lane has a P of its own.
template <class F>
struct OddMultiples {
  static constexpr size_t kEntries = size_t{1} << (kPointWidth - 1);

  // Reads every entry.
  void Lookup(typename F::Word index, Affine<F>& found) const {
    if constexpr (F::kLanes == 1) {
      F::template Lookup<kEntries>(entry, index, found);
    } else {
      Affine<F> chosen = entry[0];
      for (size_t j = 1; j < kEntries; ++j) {
        const auto here = F::MaskFromBit(((index ^ j) - 1) >> 63);
        chosen = {Select(here, entry[j].x, chosen.x),
                  Select(here, entry[j].y, chosen.y)};
      }
      found = chosen;
    }
  }

  Affine<F> entry[kEntries];
};

// Given each table's first entry, fills in the others. As in FillRowsVartime,
// level l adds 2^l P to all that a table has so far. Returns the memory left.
template <class F>
size_t FillOddMultiples(OddMultiples<F>* tables, size_t groups, Arena arena) {
  constexpr size_t kLevels = kPointWidth - 1;
  constexpr size_t kMostPairs = OddMultiples<F>::kEntries / 2;
  auto* chain = arena.Take<Jacobian<F>>(groups * kLevels);
  auto* steps = arena.Take<Affine<F>>(groups * kLevels);
  auto* pairs = arena.Take<Pair<F>>(groups * kMostPairs);
  F* prefix = arena.Take<F>(groups * kMostPairs);

  for (size_t i = 0; i < groups * kLevels; ++i) {
    chain[i] = i < groups ? ToJacobian(tables[i].entry[0]) : chain[i - groups];
    Double(chain[i]);
  }
  ToAffineEach(chain, groups * kLevels, prefix,
               [&](size_t i, const Affine<F>& power) { steps[i] = power; });

  for (size_t level = 0; level < kLevels; ++level) {
    const size_t known = size_t{1} << level;
    for (size_t i = 0; i < groups * known; ++i) {
      Affine<F>* entry = tables[i / known].entry + i % known;
      entry[known] = entry[0];
      pairs[i] = {entry + known, steps + level * groups + i / known};
    }
    AddPairs(pairs, groups * known, prefix);
  }
  return arena.remaining();
}

// Stores plain coordinates in group g of `jobs`, or (0, 0) in a lane where a
// fault has taken the point off the curve.
template <class F>
void StoreProducts(const Affine<F>& point, typename F::Mask on_curve, size_t g,
                   absl::Span<PointJob> jobs) {
  StorePoint<F>({Select(on_curve, FromMontgomery(point.x), F{}),
                 Select(on_curve, FromMontgomery(point.y), F{})},
                [&](size_t lane) -> auto& {
                  return jobs[ItemAt<F>(g, lane, jobs.size())];
                });
}

// MultiplyPoints on as many jobs as the arena has room for.
template <class C, class F = typename C::Field>
size_t MultiplyFewPoints(absl::Span<PointJob> jobs, Arena arena) {
  constexpr size_t kWindows = C::Windows(kPointWidth);
  const size_t size = arena.remaining();
  const size_t groups = Groups<F>(jobs.size());
  auto* words = arena.Take<ScalarWords<F>>(groups);
  auto* products = arena.Take<Jacobian<F>>(groups);
  F* prefix = arena.Take<F>(groups);
  auto* tables = arena.Take<OddMultiples<F>>(groups);

  for (size_t g = 0; g < groups; ++g) {
    const auto job = [&](size_t lane) -> auto& {
      return jobs[ItemAt<F>(g, lane, jobs.size())];
    };
    tables[g].entry[0] = ToMontgomery(LoadPoint<F>(job));
    LoadOddScalars<F>([&](size_t lane) { return ScalarOf<F>(job(lane)); },
                      C::Scalars::kModulus, words[g]);
  }
  const size_t least_remaining = FillOddMultiples(tables, groups, arena);

  // Few enough groups at a time for their tables to stay in the L1 cache.
  Affine<F> term;
  for (size_t first = 0; first < groups; first += kDoubledTogether) {
    const size_t end = std::min(groups, first + kDoubledTogether);
    for (size_t window = kWindows; window-- > 0;) {
      const bool top = window + 1 == kWindows;
      if (!top) DoubleEach(products + first, end - first, kPointWidth);
      for (size_t g = first; g < end; ++g) {
        const auto digit =
            DigitAt(words[g].word, window, kWindows, kPointWidth);
        tables[g].Lookup(digit.index, term);
        term.y = NegateIf(F::MaskFromBit(digit.negative), term.y);
        if (top) {
          products[g] = ToJacobian(term);
        } else if (window > 0) {
          AddDistinct(products[g], term, products[g]);  // See digits.h.
        } else {
          AddLowestTerm<C, kPointWidth>(products[g], term);
        }
      }
    }
  }
  ToAffineEach(products, groups, prefix, [&](size_t g, const Affine<F>& point) {
    StoreProducts(point, IsOnCurve<C>(point), g, jobs);
  });
  return size - least_remaining;
}

// Replaces each job's point, which is on the curve, by its multiple. Scalars
// are in [1, n - 1]. Returns the most memory that it has taken from `arena`.
template <class C, class F = typename C::Field>
size_t MultiplyPoints(absl::Span<PointJob> jobs, Arena arena) {
  // What MultiplyFewPoints and FillOddMultiples take.
  constexpr size_t kPerGroup =
      sizeof(ScalarWords<F>) + sizeof(Jacobian<F>) + sizeof(F) +
      sizeof(OddMultiples<F>) +
      (kPointWidth - 1) * (sizeof(Jacobian<F>) + sizeof(Affine<F>)) +
      OddMultiples<F>::kEntries / 2 * (sizeof(Pair<F>) + sizeof(F));
  const size_t most = (arena.remaining() - 8 * Arena::kAlignment) / kPerGroup;
  const size_t step = EqualParts(Groups<F>(jobs.size()), most) * F::kLanes;
  size_t taken = 0;
  for (size_t first = 0; first < jobs.size(); first += step) {
    taken =
        std::max(taken, MultiplyFewPoints<C>(jobs.subspan(first, step), arena));
  }
  return taken;
}

}  // namespace
}  // namespace siglane::ec
