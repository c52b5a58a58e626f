// Builds the odd multiples of public points, laid out as in Table.

#pragma once

#include <algorithm>
#include <cstddef>

#include "crypto/ec/affine_sums.h"
#include "crypto/ec/arena.h"
#include "crypto/ec/group.h"
#include "crypto/ec/types.h"

namespace siglane::ec {
namespace {

// Sets powers[key * count + t] to 2^t times the key, for t < count; but after
// every `run` of them, `gap` more doublings pass. `points` has the keys, a lane
// each.
template <class F>
void ComputePowersVartime(const Affine<F>* points, size_t keys, size_t count,
                          PackedPoint<typename F::Int>* powers, Arena arena,
                          size_t run = 1, size_t gap = 0) {
  const size_t groups = Groups<F>(keys);
  auto* chain = arena.Take<Jacobian<F>>(groups * count);
  for (size_t g = 0; g < groups; ++g) chain[g] = ToJacobian(points[g]);
  for (size_t t = 1; t < count; ++t) {
    Jacobian<F>* next = chain + t * groups;
    for (size_t g = 0; g < groups; ++g) next[g] = (next - groups)[g];
    DoubleEach(next, groups, t % run == 0 ? 1 + gap : 1);
  }
  ToAffineEach(
      chain, groups * count, arena.Take<F>(groups * count),
      [&](size_t i, const Affine<F>& power) {
        const size_t g = i % groups;
        const size_t t = i / groups;
        StorePoint(power, [&](size_t lane) -> auto& {
          return powers[ItemAt<F>(g, lane, keys) * count + t];
        });
      },
      kInvertVartime<F>);
}

// For each row, whose base B has the powers B, 2B, 4B... at powers[row *
// width], sets entry(row, j) to (2j + 1) B. Level l adds 2^l B to all that the
// row has so far. An odd and an even small multiple of B never share an x.
template <class F, class Entry>
void FillRowsVartime(const PackedPoint<typename F::Int>* powers, size_t rows,
                     size_t width, const Entry& entry, Arena arena) {
  constexpr size_t kGroups = F::kLanes == 1 ? 1024 : 1536 / F::kLanes;
  auto* sums = arena.Take<Affine<F>>(kGroups);
  auto* steps = arena.Take<Affine<F>>(kGroups);
  auto* pairs = arena.Take<Pair<F>>(kGroups);
  F* prefix = arena.Take<F>(kGroups);

  for (size_t row = 0; row < rows; ++row) entry(row, 0) = powers[row * width];
  for (size_t level = 1; level < width; ++level) {
    const size_t shift = level - 1;
    const size_t known = size_t{1} << shift;
    const size_t total = rows * known;
    for (size_t first = 0; first < Groups<F>(total); first += kGroups) {
      const size_t count = std::min(kGroups, Groups<F>(total) - first);
      const auto entries = [&](size_t g, size_t offset) {
        return [&, g, offset](size_t lane) -> auto& {
          const size_t i = ItemAt<F>(first + g, lane, total);
          return entry(i >> shift, offset + (i & (known - 1)));
        };
      };
      for (size_t g = 0; g < count; ++g) {
        sums[g] = LoadPoint<F>(entries(g, 0));
        steps[g] = LoadPoint<F>([&](size_t lane) -> auto& {
          const size_t row = ItemAt<F>(first + g, lane, total) >> shift;
          return powers[row * width + level];
        });
        pairs[g] = {sums + g, steps + g};
      }
      AddPairs(pairs, count, prefix, kInvertVartime<F>);
      for (size_t g = 0; g < count; ++g) StorePoint(sums[g], entries(g, known));
    }
  }
}

// key(lane) points to the words of a plain x and y.
template <class F, class Key>
Affine<F> LoadKeys(const Key& key) {
  const auto coordinate = [&](size_t i) {
    return ToMontgomery(F::Load([&](size_t lane) -> auto& {
      return PairAt<typename F::Int>(key(lane))[i];
    }));
  };
  return {coordinate(0), coordinate(1)};
}

// A small table has so few entries that many share their inversions.
template <class C, class F = typename C::Field>
void BuildSmallTablesVartime(absl::Span<const TableJob> jobs, Arena arena) {
  constexpr size_t kRows = Table::kSmallRows;
  constexpr size_t kWidth = Table::kSmallWidth;
  auto* keys = arena.Take<Affine<F>>(Groups<F>(jobs.size()));
  for (size_t g = 0; g < Groups<F>(jobs.size()); ++g) {
    keys[g] = LoadKeys<F>([&](size_t lane) {
      return jobs[ItemAt<F>(g, lane, jobs.size())].point;
    });
  }
  auto* powers =
      arena.Take<PackedPoint<typename F::Int>>(jobs.size() * kRows * kWidth);
  ComputePowersVartime(keys, jobs.size(), kRows * kWidth, powers, arena, kWidth,
                       (Table::SmallSteps(C::kCurve) - 1) * kWidth);
  FillRowsVartime<F>(
      powers, jobs.size() * kRows, kWidth,
      [&](size_t row, size_t j) -> auto& {
        return C::SmallRow(jobs[row / kRows].table, row % kRows)[j];
      },
      arena);
}

// As Kernels::build_tables_vartime.
template <class C, class F = typename C::Field>
void BuildTablesVartime(absl::Span<const TableJob> jobs, Arena arena) {
  if (jobs[0].table.width == Table::kSmall) {
    return BuildSmallTablesVartime<C>(jobs, arena);
  }
  const size_t width = jobs[0].table.width;
  const size_t windows = C::Windows(width);
  const Affine<F> keys = LoadKeys<F>(
      [&](size_t lane) { return jobs[ItemAt<F>(0, lane, jobs.size())].point; });
  auto* powers =
      arena.Take<PackedPoint<typename F::Int>>(jobs.size() * windows * width);
  ComputePowersVartime(&keys, jobs.size(), windows * width, powers, arena);
  for (const TableJob& job : jobs) {
    FillRowsVartime<F>(
        powers, windows, width,
        [&](size_t row, size_t j) -> auto& {
          return C::Entry(job.table, row, j);
        },
        arena);
    powers += windows * width;
  }
}

}  // namespace
}  // namespace siglane::ec
