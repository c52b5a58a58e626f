// Multiples of public points by public scalars: the terms that a table
// supplies, and the doubling ladder for a point that has no table.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/ec/arena.h"
#include "crypto/ec/digits.h"
#include "crypto/ec/group.h"
#include "crypto/ec/tables.h"
#include "crypto/ec/types.h"

namespace siglane::ec {
namespace {

// Table entries and their signs, in rows of one for each lane.
template <class F>
class TermList {
 public:
  using Point = PackedPoint<typename F::Int>;

  TermList(size_t rows, Arena& arena)
      : entries_(arena.Take<const void*>(rows * F::kLanes)),
        negative_(arena.Take<uint8_t>(rows * F::kLanes)) {}

  // Notes scalar's terms at first, first + step, and so on. entry(window,
  // index) is the table; `scalar` is a result of MakeOdd.
  template <class Entry>
  void LocateVartime(const typename F::Int& scalar, size_t windows,
                     size_t width, const Entry& entry, size_t first,
                     size_t step) {
    // Copies, since a store of a byte could alias the originals.
    const typename F::Int odd = scalar;
    const void** entries = entries_ + first;
    uint8_t* negative = negative_ + first;
    for (size_t window = 0; window < windows; ++window) {
      const Digit<uint64_t> digit = DigitAt(odd.word, window, windows, width);
      entries[window * step] = &entry(window, digit.index);
      negative[window * step] = static_cast<uint8_t>(digit.negative);
    }
  }

  template <class C>
  void LocateVartime(const typename F::Int& scalar, const Table table,
                     size_t first, size_t step) {
    LocateVartime(
        scalar, C::Windows(table.width), table.width,
        [&](size_t window, size_t j) -> auto& {
          return C::Entry(table, window, j);
        },
        first, step);
  }

  // Fills [first, end) with some point, for lanes whose result is not used.
  void Pad(size_t first, size_t end) {
    for (size_t i = first; i < end; ++i) {
      entries_[i] = entries_[0];
      negative_[i] = 0;
    }
  }

  [[gnu::always_inline]] void Load(size_t row, Affine<F>& term) const {
    const void* const* entries = entries_ + row * F::kLanes;
    term = LoadPoint<F>([&](size_t lane) -> auto& {
      return *static_cast<const Point*>(entries[lane]);
    });
    term.y = NegateIf(F::MaskFromBytes(negative_ + row * F::kLanes), term.y);
  }

  const void* const* addresses() const { return entries_; }

 private:
  const void** entries_;
  uint8_t* negative_;
};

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
  ComputePowers(points, items, width, powers, arena);
  FillRows<F>(powers, items, width, multiple, arena);

  TermList<F> terms(groups * windows, arena);
  for (size_t g = 0; g < groups; ++g) {
    for (size_t lane = 0; lane < F::kLanes; ++lane) {
      const size_t item = ItemAt<F>(g, lane, items);
      terms.LocateVartime(
          scalar(item), windows, width,
          [&](size_t, size_t j) -> auto& { return multiple(item, j); },
          g* F::kLanes + lane, groups * F::kLanes);
    }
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
