// The fields' products, two at a time: each vector holds a word of two
// elements. `Isa` supplies the carry-less multiplication of words:
//
//   Multiply<lane>(a, b), Square<lane>(a)   All 128 bits, from that lane.
//
// Include this inside the instruction set's target region.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/binary/field.h"

namespace siglane::binary {
namespace {

using Lanes [[gnu::vector_size(16)]] = uint64_t;

// Two polynomials of N words.
template <size_t N>
struct Pair {
  Lanes word[N];
};

template <size_t N>
[[gnu::always_inline]] inline Pair<N> operator^(Pair<N> a, const Pair<N>& b) {
#pragma GCC unroll 8
  for (size_t i = 0; i < N; ++i) a.word[i] ^= b.word[i];
  return a;
}

// Element kOfA of a, beside element kOfB of b.
template <int kOfA, int kOfB, size_t N>
[[gnu::always_inline]] inline Pair<N> Mix(const Pair<N>& a, const Pair<N>& b) {
  Pair<N> mixed;
#pragma GCC unroll 8
  for (size_t i = 0; i < N; ++i) {
    mixed.word[i] =
        __builtin_shufflevector(a.word[i], b.word[i], kOfA, 2 + kOfB);
  }
  return mixed;
}

template <size_t N>
[[gnu::always_inline]] inline Pair<N> PairOf(const Bits& a, const Bits& b) {
  Pair<N> pair;
#pragma GCC unroll 8
  for (size_t i = 0; i < N; ++i) pair.word[i] = Lanes{a.word[i], b.word[i]};
  return pair;
}

template <size_t N>
[[gnu::always_inline]] inline Bits ElementOf(const Pair<N>& pair, int lane) {
  Bits element = {};
#pragma GCC unroll 8
  for (size_t i = 0; i < N; ++i) element.word[i] = pair.word[i][lane];
  return element;
}

// A product of words for each lane. Sums are taken in this form, and sorted
// into lanes once.
struct Wide {
  [[gnu::always_inline]] Wide operator^(const Wide& other) const {
    return {first ^ other.first, second ^ other.second};
  }
  [[gnu::always_inline]] Lanes Low() const {
    return __builtin_shufflevector(first, second, 0, 2);
  }
  [[gnu::always_inline]] Lanes High() const {
    return __builtin_shufflevector(first, second, 1, 3);
  }

  Lanes first, second;
};

template <class Isa>
[[gnu::always_inline]] inline Wide Times(Lanes a, Lanes b) {
  return {Isa::template Multiply<0>(a, b), Isa::template Multiply<1>(a, b)};
}

// The sum of column[i] W^i, where W = z^64.
template <size_t N>
[[gnu::always_inline]] inline Pair<N + 1> Join(const Wide (&column)[N]) {
  Pair<N + 1> sum = {};
#pragma GCC unroll 8
  for (size_t i = 0; i < N; ++i) {
    sum.word[i] ^= column[i].Low();
    sum.word[i + 1] = column[i].High();
  }
  return sum;
}

// Karatsuba's trick on every two words: N(N + 1)/2 products.
template <class Isa, size_t N>
[[gnu::always_inline]] inline Pair<2 * N> WholeProduct(const Pair<N>& a,
                                                       const Pair<N>& b) {
  Wide own[N];
  Wide column[2 * N - 1];
#pragma GCC unroll 8
  for (size_t i = 0; i < N; ++i) own[i] = Times<Isa>(a.word[i], b.word[i]);
  // Column k takes own[i] for each i that has a partner k - i.
  Wide rising = {}, falling = {};
#pragma GCC unroll 8
  for (size_t i = 0; i < N; ++i) {
    column[2 * N - 2 - i] = falling = falling ^ own[N - 1 - i];
    column[i] = rising = rising ^ own[i];
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < N; ++i) {
#pragma GCC unroll 8
    for (size_t j = 0; j < i; ++j) {
      column[i + j] = column[i + j] ^
                      Times<Isa>(a.word[i] ^ a.word[j], b.word[i] ^ b.word[j]);
    }
  }
  return Join(column);
}

template <class Isa, size_t N>
[[gnu::always_inline]] inline Pair<2 * N> WholeSquare(const Pair<N>& a) {
  Pair<2 * N> square;
#pragma GCC unroll 8
  for (size_t i = 0; i < N; ++i) {
    const Wide wide = {Isa::template Square<0>(a.word[i]),
                       Isa::template Square<1>(a.word[i])};
    square.word[2 * i] = wide.Low();
    square.word[2 * i + 1] = wide.High();
  }
  return square;
}

// Reduction by shifts, modulo z^kDegree + the sum of z^kTerms.
template <size_t kDegree, size_t... kTerms>
struct NamedReduction {
  static constexpr size_t kWords = kDegree / 64 + 1;

  explicit NamedReduction(const Reducer&) {}

  // Only to kWords words, which is all that the next product needs.
  [[gnu::always_inline]] Pair<kWords> Reduce(Pair<2 * kWords> t) const {
    Pair<kWords> reduced;
#pragma GCC unroll 8
    for (size_t i = kWords; i-- > 0;) {
      (Add<64 * kWords - kDegree + kTerms>(t.word[kWords + i], t.word + i),
       ...);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < kWords; ++i) reduced.word[i] = t.word[i];
    return reduced;
  }

  [[gnu::always_inline]] static Pair<kWords> Finish(Pair<kWords> a) {
    const Lanes excess = a.word[kWords - 1] >> kDegree % 64;
    a.word[kWords - 1] ^= excess << kDegree % 64;
    (Add<kTerms>(excess, a.word), ...);
    return a;
  }

 private:
  // Adds word z^kShift.
  template <size_t kShift>
  [[gnu::always_inline]] static void Add(Lanes word, Lanes* sum) {
    static_assert(kShift / 64 + 1 < kWords);
    sum[kShift / 64] ^= word << kShift % 64;
    if constexpr (kShift % 64 != 0) {
      sum[kShift / 64 + 1] ^= word >> (64 - kShift % 64);
    }
  }
};

// Montgomery reduction, modulo any polynomial of N words. All the low words but
// the last are multiplied by constants, which need not wait for each other.
template <class Isa, size_t N>
class GenericReduction {
 public:
  static constexpr size_t kWords = N;

  explicit GenericReduction(const Reducer& reducer)
      : polynomial_(PairOf<N>(reducer.polynomial, reducer.polynomial)),
        inverse_(Lanes{reducer.inverse, reducer.inverse}) {
    for (size_t i = 0; i + 1 < N; ++i) {
      fold_[i] = PairOf<N>(reducer.fold[i], reducer.fold[i]);
    }
    for (size_t j = 0; j < N; ++j) {
      const Lanes both =
          Isa::template Multiply<0>(fold_[0].word[j], fold_[1].word[j]);
      both_folds_[j] = {both, both};
    }
  }

  // t/W^N. Its degree is below m if that of t is below 2m.
  [[gnu::always_inline]] Pair<N> Reduce(const Pair<2 * N>& t) const {
    // Winograd's trick: t0 c0 + t1 c1 = (t0 + c1)(t1 + c0) + t0 t1 + c0 c1.
    const Wide both_words = Times<Isa>(t.word[0], t.word[1]);
    Wide column[N];
#pragma GCC unroll 8
    for (size_t j = 0; j < N; ++j) {
      column[j] = Times<Isa>(t.word[0] ^ fold_[1].word[j],
                             t.word[1] ^ fold_[0].word[j]) ^
                  both_words ^ both_folds_[j];
      if constexpr (N == 4) {
        column[j] = column[j] ^ Times<Isa>(t.word[2], fold_[2].word[j]);
      }
    }
    const Lanes quotient =
        Times<Isa>(t.word[N - 1] ^ column[0].Low(), inverse_).Low();
#pragma GCC unroll 8
    for (size_t j = 0; j < N; ++j) {
      column[j] = column[j] ^ Times<Isa>(quotient, polynomial_.word[j]);
    }
    const Pair<N + 1> sum = Join(column);
    Pair<N> reduced;
#pragma GCC unroll 8
    for (size_t j = 0; j < N; ++j) {
      reduced.word[j] = t.word[N + j] ^ sum.word[j + 1];
    }
    return reduced;
  }

  static Pair<N> Finish(const Pair<N>& a) { return a; }

 private:
  Pair<N> polynomial_;
  Lanes inverse_;
  Pair<N> fold_[N - 1];
  Wide both_folds_[N];
};

}  // namespace
}  // namespace siglane::binary
