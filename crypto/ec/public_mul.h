// Multiples of public points by public scalars: the terms that a table
// supplies, and the doubling ladder for a point that has no table.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "crypto/ec/arena.h"
#include "crypto/ec/digits.h"
#include "crypto/ec/group.h"
#include "crypto/ec/tables.h"
#include "crypto/ec/types.h"

namespace siglane::ec {
namespace {

// An address in each lane, from at(lane).
template <class F, class At>
[[gnu::always_inline]] inline typename F::Word Addresses(const At& at) {
  const void* each[F::kLanes];
#pragma GCC unroll 8
  for (size_t lane = 0; lane < F::kLanes; ++lane) each[lane] = at(lane);
  typename F::Word addresses;
  std::memcpy(&addresses, static_cast<const void*>(each), sizeof(each));
  return addresses;
}

// Table entries and their signs, in rows of one for each lane. A sign is the
// lowest bit of its entry's address. `scalars` are results of MakeOdd.
template <class C, class F = typename C::Field>
class TermList {
 public:
  using Point = PackedPoint<typename F::Int>;
  using Word = typename F::Word;

  TermList(size_t rows, Arena& arena)
      : terms_(arena.Take<const uint8_t*>(rows * F::kLanes)) {}

  // Notes a term for each window, in row(window). entries(window, index) gives
  // the lanes' addresses.
  template <class Entries, class Row>
  void LocateVartime(const ScalarWords<F>& scalars, size_t windows,
                     size_t width, const Entries& entries, const Row& row) {
    const ScalarWords<F> odd = scalars;  // Which the stores cannot alias.
    const uint8_t** const list = terms_;
    for (size_t window = 0; window < windows; ++window) {
      const Digit<Word> digit = DigitAt(odd.word, window, windows, width);
      const Word terms = entries(window, digit.index) + digit.negative;
      std::memcpy(static_cast<void*>(list + row(window) * F::kLanes), &terms,
                  sizeof(terms));
    }
  }

  // The same from the small table(lane): step by step from the top, a term from
  // each of the table's rows.
  template <class TableOf>
  void LocateInSmallTablesVartime(const ScalarWords<F>& scalars,
                                  const TableOf& table, size_t first) {
    constexpr size_t kSteps = Table::SmallSteps(C::kCurve);
    constexpr size_t kRows = Table::kSmallRows;
    constexpr size_t kWidth = Table::kSmallWidth;
    const Word start =
        Addresses<F>([&](size_t lane) { return C::SmallRow(table(lane), 0); });
    LocateVartime(
        scalars, kRows * kSteps, kWidth,
        [&](size_t window, Word index) {
          return start +
                 (index + (window / kSteps << (kWidth - 1))) * sizeof(Point);
        },
        [&](size_t window) {
          return first + (kSteps - 1 - window % kSteps) * kRows +
                 window / kSteps;
        });
  }

  // The same from table(lane), in consecutive rows. The tables have one width.
  template <class TableOf>
  void LocateInTablesVartime(const ScalarWords<F>& scalars,
                             const TableOf& table, size_t first) {
    constexpr size_t kPerBlock = Table::EntriesPerBlock(C::kCurve);
    const size_t width = table(0).width;
    if (width == Table::kSmall) {
      return LocateInSmallTablesVartime(scalars, table, first);
    }
    const size_t row_size = size_t{1} << (width - 1);
    Word block = {};
    const auto entries = [&](size_t window, Word index) {
      if (F::kLanes > 1 && kPerBlock % row_size == 0) {
        // Rows do not straddle blocks, so the lanes change block together.
        const size_t start = window * row_size % kPerBlock;
        if (start == 0) {
          block = Addresses<F>(
              [&](size_t lane) { return &C::Entry(table(lane), window, 0); });
        }
        return block + (index + start) * sizeof(Point);
      }
      uint64_t indices[F::kLanes];
      std::memcpy(indices, &index, sizeof(index));
      return Addresses<F>([&](size_t lane) {
        return &C::Entry(table(lane), window, indices[lane]);
      });
    };
    LocateVartime(scalars, C::Windows(width), width, entries,
                  [&](size_t window) { return first + window; });
  }

  // The same from a table whose blocks are adjacent.
  void LocateInOnePieceVartime(const ScalarWords<F>& scalars,
                               const Table& table, size_t first) {
    constexpr size_t kPerBlock = Table::EntriesPerBlock(C::kCurve);
    constexpr size_t kGap = sizeof(TableBlock) - kPerBlock * sizeof(Point);
    const auto start = reinterpret_cast<uintptr_t>(table.blocks[0]);
    const size_t width = table.width;
    const auto entries = [&](size_t window, Word index) {
      const Word flat = index + (window << (width - 1));
      return start + flat * sizeof(Point) + flat / kPerBlock * kGap;
    };
    LocateVartime(scalars, C::Windows(width), width, entries,
                  [&](size_t window) { return first + window; });
  }

  // Makes the first lane of the first `count` rows into consecutive terms, and
  // fills the last row with some point.
  void SpreadOverLanes(size_t count) {
    for (size_t i = 0; i < Groups<F>(count) * F::kLanes; ++i) {
      terms_[i] = terms_[i < count ? i * F::kLanes : 0];
    }
  }

  [[gnu::always_inline]] void Load(size_t row, Affine<F>& term) const {
    const uint8_t* const* terms = terms_ + row * F::kLanes;
    term = LoadPoint<F>([&](size_t lane) -> auto& {
      const uint8_t* address = terms[lane];
      return *reinterpret_cast<const Point*>(
          address - (reinterpret_cast<uintptr_t>(address) & 1));
    });
    Word signs;
    std::memcpy(&signs, static_cast<const void*>(terms), sizeof(signs));
    term.y = NegateIf(F::MaskFromBit(signs & 1), term.y);
  }

  // Of the first `count` terms.
  Prefetcher<F> Prefetch(size_t count) const {
    return {terms_, terms_ + count};
  }

 private:
  const uint8_t** terms_;
};

// The words of scalar(lane), in each lane.
template <class F, class Scalar>
ScalarWords<F> LoadScalars(const Scalar& scalar) {
  ScalarWords<F> words;
  F::LoadWords(scalar, words.word);
  return words;
}

// Doubles finite points in place: 5 products and 2 squares each.
template <class F>
[[gnu::noinline]] void DoubleAffineVartime(Affine<F>* points, size_t count,
                                           F* prefix) {
  const F one = One<F>();
  InvertEach(
      count, prefix, [&](size_t i) -> const F& { return points[i].y; },
      [&](size_t first, size_t size, F* slope) {
        Affine<F>* run = points + first;
        for (size_t j = 0; j < size; ++j) {
          const F third = Reduce(Square(run[j].x) - one);
          slope[j] = Reduce(slope[j] * Factor(third + Half(third)));
        }
        for (size_t j = 0; j < size; ++j) {
          const F x = Reduce(Square(slope[j]) - run[j].x - run[j].x);
          run[j] = {x, Reduce(slope[j] * (run[j].x - x) - run[j].y)};
        }
      },
      kInvertVartime<F>);
}

// Many ladders take a sixth fewer products in affine coordinates, but each step
// takes an inversion. That pays only in a field whose products are slow.
template <class F>
inline constexpr bool kLaddersAreAffine =
    requires { requires F::kSlowProducts; };
inline constexpr size_t kLeastAffineLadders = 96;

// Row window * count + i of `terms` has the i-th product's term for that
// window.
template <class C, class F = typename C::Field>
void AffineLaddersVartime(const TermList<C>& terms, size_t count, size_t width,
                          Jacobian<F>* products, Arena arena) {
  auto* sums = arena.Take<Affine<F>>(count);
  auto* addends = arena.Take<Affine<F>>(count);
  auto* pairs = arena.Take<Pair<F>>(count);
  F* prefix = arena.Take<F>(count);
  size_t window = C::Windows(width) - 1;
  for (size_t i = 0; i < count; ++i) {
    pairs[i] = {sums + i, addends + i};
    terms.Load(window * count + i, sums[i]);
  }
  while (window-- > 0) {
    for (size_t bit = 0; bit < width; ++bit)
      DoubleAffineVartime(sums, count, prefix);
    for (size_t i = 0; i < count; ++i)
      terms.Load(window * count + i, addends[i]);
    if (window > 0)
      AddPairs(pairs, count, prefix, kInvertVartime<F>);  // See digits.h.
  }
  for (size_t i = 0; i < count; ++i) {
    products[i] = ToJacobian(sums[i]);
    AddVartime(products[i], addends[i]);
  }
}

// Sets products[g] to scalar(item) * points[g] in each lane, for `items` items.
// Each scalar is a result of MakeOdd.
template <class C, class Scalar, class F = typename C::Field>
void MultiplyVartime(const Affine<F>* points, size_t items,
                     const Scalar& scalar, Jacobian<F>* products, Arena arena) {
  using Point = PackedPoint<typename C::Int>;
  // Each bit of width costs an inversion, which a few items cannot share.
  const size_t width = items < 4 ? 4 : 5;
  const size_t windows = C::Windows(width);
  const size_t groups = Groups<F>(items);

  auto* multiples = arena.Take<Point>(items << (width - 1));
  const auto multiple = [&](size_t item, size_t j) -> auto& {
    return multiples[(item << (width - 1)) + j];
  };
  auto* powers = arena.Take<Point>(items * width);
  ComputePowersVartime(points, items, width, powers, arena);
  FillRowsVartime<F>(powers, items, width, multiple, arena);

  TermList<C> terms(groups * windows, arena);
  for (size_t g = 0; g < groups; ++g) {
    const auto item = [&](size_t lane) { return ItemAt<F>(g, lane, items); };
    const auto rows =
        Addresses<F>([&](size_t lane) { return &multiple(item(lane), 0); });
    typename C::Int odd[F::kLanes];
    for (size_t lane = 0; lane < F::kLanes; ++lane)
      odd[lane] = scalar(item(lane));
    terms.LocateVartime(
        LoadScalars<F>([&](size_t lane) -> auto& { return odd[lane]; }),
        windows, width,
        [&](size_t, typename F::Word j) { return rows + j * sizeof(Point); },
        [&](size_t window) { return window * groups + g; });
  }

  if constexpr (kLaddersAreAffine<F>) {
    if (groups >= kLeastAffineLadders)
      return AffineLaddersVartime(terms, groups, width, products, arena);
  }
  // Every step goes across all groups, whose work is independent.
  Affine<F> term;
  for (size_t window = windows; window-- > 0;) {
    const bool top = window + 1 == windows;
    if (!top) DoubleEach(products, groups, width);
    for (size_t g = 0; g < groups; ++g) {
      terms.Load(window * groups + g, term);
      if (top) {
        products[g] = ToJacobian(term);
      } else if (window > 0) {
        AddDistinct(products[g], term, products[g]);  // See digits.h.
      } else {
        AddVartime(products[g], term);
      }
    }
  }
}

}  // namespace
}  // namespace siglane::ec
