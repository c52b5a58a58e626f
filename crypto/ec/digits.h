// A scalar as signed digits at fixed positions, every one of them odd.
//
// With W windows of w bits, an odd k is the sum of (2 b_i + 1 - 2^w) 2^(w i),
// where b_i are the w-bit pieces of (k >> 1) + 2^(w W - 1). No carry runs
// between windows, and no digit is zero, so no term is infinity. An even k is
// written as -(n - k).
//
// The digits of m consecutive windows, with any signs, sum to a power of two
// times an odd number below 2^(w m). If m < W that is less than n, so it is not
// a multiple of n. Hence two adjacent partial sums that together miss at least
// one window are neither equal nor opposite, and the incomplete formulas can
// add them. This does not cover the addition that completes a scalar's sum, or
// any between the sums of two scalars.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/ec/types.h"
#include "crypto/field/integer.h"

namespace siglane::ec {
namespace {

// k or n - k, whichever is odd, for k < n. The lowest bit, being known, is
// reused: it is 1 if the result stands for its negative.
template <size_t N>
Integer<N> MakeOdd(const Integer<N>& k, const Integer<N>& n) {
  Integer<N> negated;
  SubBorrow(n, k, negated);
  Integer<N> odd = Choose(MaskFromBit(k.word[0] & 1), k, negated);
  odd.word[0] ^= k.word[0] & 1;
  return odd;
}

template <class F>
typename F::Int ScalarOf(const PointJob& job) {
  return F::Int::FromWords({job.scalar, F::Int::kWords});
}

template <class F>
struct ScalarWords {
  typename F::Word word[F::Int::kWords];
};

// MakeOdd of scalar(lane), in each lane.
template <class F, class Scalar>
void LoadOddScalars(const Scalar& scalar, const typename F::Int& order,
                    ScalarWords<F>& words) {
  typename F::Int odd[F::kLanes];
  for (size_t lane = 0; lane < F::kLanes; ++lane) {
    odd[lane] = MakeOdd(scalar(lane), order);
  }
  F::LoadWords([&](size_t lane) -> auto& { return odd[lane]; }, words.word);
}

// The digit (2 * index + 1), negated if `negative` is 1. `Word` is uint64_t, or
// that in each lane.
template <class Word>
struct Digit {
  Word index;
  Word negative;
};

// `scalar` holds the words of a result of MakeOdd.
template <class Word, size_t N>
[[gnu::always_inline]] inline Digit<Word> DigitAt(const Word (&scalar)[N],
                                                  size_t window, size_t windows,
                                                  size_t width) {
  const size_t position = window * width + 1;
  const size_t word = position / 64;
  const size_t shift = position % 64;
  Word bits = word < N ? scalar[word] >> shift : Word{};
  if (word + 1 < N) bits |= scalar[word + 1] << 1 << (63 - shift);
  const uint64_t last = window + 1 == windows;
  const Word positive = (bits >> (width - 1) | last) & 1;
  return {(bits ^ (positive - 1)) & ((uint64_t{1} << (width - 1)) - 1),
          (positive ^ ~scalar[0]) & 1};
}

}  // namespace
}  // namespace siglane::ec
