// Many affine additions that share one inversion. Each costs 5 products and a
// square, against 8 and 3 in Jacobian coordinates.

#pragma once

#include <cstddef>

#include "absl/types/span.h"
#include "crypto/ec/arena.h"
#include "crypto/ec/group.h"

namespace siglane::ec {
namespace {

// Asks for *sum += *addend. The two must differ in x: one pair that does not
// would spoil the shared inversion for all.
template <class F>
struct Pair {
  Affine<F>* sum;
  const Affine<F>* addend;
};

// Draws table entries into the cache a few at a time, so that the waits for
// memory pass during arithmetic. More at once would stall it.
template <class F>
struct Prefetcher {
  template <size_t kCount>
  [[gnu::always_inline]] void Step() {
    if (static_cast<size_t>(end - next) < kCount) return;
    constexpr size_t kLines = sizeof(PackedPoint<typename F::Int>) / 64;
#pragma GCC unroll 16
    for (size_t i = 0; i < kCount * kLines; ++i) {
      __builtin_prefetch(next[i / kLines] + i % kLines * 64, 0, 2);
    }
    next += kCount;
  }

  void Finish() {
    while (next != end) Step<1>();
  }

  const uint8_t* const* next = nullptr;
  const uint8_t* const* end = nullptr;
};

// Returns what is left of `prefetcher`.
template <class F>
[[gnu::noinline]] Prefetcher<F> AddPairs(const Pair<F>* pairs, size_t count,
                                         F* prefix,
                                         Inverter<F> invert = kInvert<F>,
                                         Prefetcher<F> prefetcher = {}) {
  // Three steps fetch at least a term for each lane.
  constexpr size_t kPace = (F::kLanes + 2) / 3;
  InvertEach(
      count, prefix,
      [&](size_t i) { return pairs[i].addend->x - pairs[i].sum->x; },
      [&](size_t first, size_t size, F* slope) {
        // One addition is a chain of dependent products, so the run advances
        // together, a product at a time.
        const Pair<F>* run = pairs + first;
        for (size_t j = 0; j < size; ++j) {
          prefetcher.template Step<kPace>();
          slope[j] = Reduce(slope[j] * (run[j].addend->y - run[j].sum->y));
        }
        for (size_t j = 0; j < size; ++j) {
          prefetcher.template Step<kPace>();
          F& x = run[j].sum->x;
          x = Reduce(Square(slope[j]) - x - run[j].addend->x);
        }
        for (size_t j = 0; j < size; ++j) {
          prefetcher.template Step<kPace>();
          const Affine<F>& q = *run[j].addend;
          run[j].sum->y = Reduce(slope[j] * (q.x - run[j].sum->x) - q.y);
        }
      },
      invert);
  return prefetcher;
}

// A sum of term[0], term[stride], term[2 * stride] and so on, below `count`.
// The terms are those of consecutive windows of one scalar, or of one step of a
// small table. The latter differ in their powers of two, and add up to less
// than n, so no two sums of them share an x.
template <class F>
struct Sum {
  Affine<F>* term;
  size_t count;
  size_t stride = 1;
  // Whether the last two terms may be paired too.
  bool to_the_end = false;

  bool HasPairsAt(size_t distance) const {
    return (to_the_end ? distance : 2 * distance) < count;
  }
};

// Below this many pairs, an inversion costs more than they save.
inline constexpr size_t kPairsPerInversion = 24;

// The memory that ShortenSums takes for each term, at most.
template <class F>
inline constexpr size_t kBytesPerTerm = (sizeof(Pair<F>) + sizeof(F)) / 2;

// Adds neighbouring terms, level by level, while that pays. It leaves a
// scalar's sum at least two terms, so no pair spans all of a scalar's windows,
// and by the argument in digits.h none is exceptional. Only the sums' sizes
// decide what it does.
template <class F>
void ShortenSums(absl::Span<Sum<F>> sums, Arena& arena,
                 Inverter<F> invert = kInvert<F>,
                 Prefetcher<F> prefetcher = {}) {
  size_t most = 0;
  for (const Sum<F>& sum : sums) most += sum.count / 2;
  Pair<F>* pairs = arena.Take<Pair<F>>(most);
  F* prefix = arena.Take<F>(most);

  for (size_t stride = 1;; stride *= 2) {
    size_t count = 0;
    for (const Sum<F>& sum : sums) {
      if (!sum.HasPairsAt(stride)) continue;
      for (size_t i = 0; i + stride < sum.count; i += 2 * stride) {
        pairs[count++] = {sum.term + i, sum.term + i + stride};
      }
    }
    if (count < kPairsPerInversion) return;
    prefetcher = AddPairs(pairs, count, prefix, invert, prefetcher);
    for (Sum<F>& sum : sums) {
      if (sum.HasPairsAt(stride)) sum.stride = 2 * stride;
    }
  }
}

}  // namespace
}  // namespace siglane::ec
