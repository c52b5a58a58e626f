// The fields' products, two at a time: each 128 bits of a vector hold a word of
// a pair of elements. `Isa` supplies the vector, and carry-less products:
//
//   Lanes                                   Two or four uint64_t.
//   Multiply<lane>(a, b), Square<lane>(a)   All 128 bits, from that lane of
//                                           each pair.
//
// Include this inside the instruction set's target region.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/binary/field.h"

namespace siglane::binary {
namespace {

template <class V>
inline constexpr size_t kLanesOf = sizeof(V) / sizeof(uint64_t);

// In each pair, lane kOfA of a beside lane kOfB of b.
template <int kOfA, int kOfB, class V>
[[gnu::always_inline]] inline V MixLanes(V a, V b) {
  if constexpr (kLanesOf<V> == 2) {
    return __builtin_shufflevector(a, b, kOfA, 2 + kOfB);
  } else {
    return __builtin_shufflevector(a, b, kOfA, 4 + kOfB, 2 + kOfA, 6 + kOfB);
  }
}

// A polynomial of N words in each lane.
template <class V, size_t N>
struct Pairs {
  // at(lane) gives its Bits.
  template <class At>
  [[gnu::always_inline]] static Pairs Load(const At& at) {
    Pairs pairs = {};
#pragma GCC unroll 4
    for (size_t lane = 0; lane < kLanesOf<V>; ++lane) {
      const Bits& element = at(lane);
#pragma GCC unroll 4
      for (size_t i = 0; i < N; ++i) pairs.word[i][lane] = element.word[i];
    }
    return pairs;
  }

  [[gnu::always_inline]] static Pairs Broadcast(const Bits& a) {
    Pairs pairs;
#pragma GCC unroll 4
    for (size_t i = 0; i < N; ++i) pairs.word[i] = V{} + a.word[i];
    return pairs;
  }

  [[gnu::always_inline]] Bits Element(size_t lane) const {
    Bits element = {};
#pragma GCC unroll 4
    for (size_t i = 0; i < N; ++i) element.word[i] = word[i][lane];
    return element;
  }

  [[gnu::always_inline]] Pairs operator^(const Pairs& b) const {
    Pairs sum;
#pragma GCC unroll 8
    for (size_t i = 0; i < N; ++i) sum.word[i] = word[i] ^ b.word[i];
    return sum;
  }

  V word[N];
};

template <int kOfA, int kOfB, class V, size_t N>
[[gnu::always_inline]] inline Pairs<V, N> Mix(const Pairs<V, N>& a,
                                              const Pairs<V, N>& b) {
  Pairs<V, N> mixed;
#pragma GCC unroll 8
  for (size_t i = 0; i < N; ++i) {
    mixed.word[i] = MixLanes<kOfA, kOfB>(a.word[i], b.word[i]);
  }
  return mixed;
}

// A product of words for each lane. Sums are taken in this form, and sorted
// into lanes once.
template <class V>
struct Wide {
  [[gnu::always_inline]] Wide operator^(const Wide& other) const {
    return {first ^ other.first, second ^ other.second};
  }
  [[gnu::always_inline]] V Low() const { return MixLanes<0, 0>(first, second); }
  [[gnu::always_inline]] V High() const {
    return MixLanes<1, 1>(first, second);
  }

  V first, second;
};

template <class Isa, class V>
[[gnu::always_inline]] inline Wide<V> Times(V a, V b) {
  return {Isa::template Multiply<0>(a, b), Isa::template Multiply<1>(a, b)};
}

// The sum of column[i] W^i, where W = z^64.
template <class V, size_t N>
[[gnu::always_inline]] inline Pairs<V, N + 1> Join(const Wide<V> (&column)[N]) {
  Pairs<V, N + 1> sum;
  sum.word[0] = V{};
#pragma GCC unroll 8
  for (size_t i = 0; i < N; ++i) {
    sum.word[i] ^= column[i].Low();
    sum.word[i + 1] = column[i].High();
  }
  return sum;
}

// Karatsuba's trick on every two words: N(N + 1)/2 products.
template <class Isa, class V, size_t N>
[[gnu::always_inline]] inline Pairs<V, 2 * N> WholeProduct(
    const Pairs<V, N>& a, const Pairs<V, N>& b) {
  Wide<V> own[N];
  Wide<V> column[2 * N - 1];
#pragma GCC unroll 8
  for (size_t i = 0; i < N; ++i) own[i] = Times<Isa>(a.word[i], b.word[i]);
  // Column k takes own[i] for each i that has a partner k - i.
  Wide<V> rising = {}, falling = {};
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

template <class Isa, class V, size_t N>
[[gnu::always_inline]] inline Pairs<V, 2 * N> WholeSquare(
    const Pairs<V, N>& a) {
  Pairs<V, 2 * N> square;
#pragma GCC unroll 8
  for (size_t i = 0; i < N; ++i) {
    const Wide<V> wide = {Isa::template Square<0>(a.word[i]),
                          Isa::template Square<1>(a.word[i])};
    square.word[2 * i] = wide.Low();
    square.word[2 * i + 1] = wide.High();
  }
  return square;
}

// Reduction by shifts, modulo z^kDegree + the sum of z^kTerms.
template <class V, size_t kDegree, size_t... kTerms>
struct NamedReduction {
  static constexpr size_t kWords = kDegree / 64 + 1;
  using Reduced = Pairs<V, kWords>;

  explicit NamedReduction(const Reducer&) {}

  // Only to kWords words, which is all that the next product needs.
  [[gnu::always_inline]] Reduced Reduce(Pairs<V, 2 * kWords> t) const {
    Reduced reduced;
#pragma GCC unroll 8
    for (size_t done = 0; done < kWords; ++done) {
      V* low = t.word + kWords - 1 - done;
      (Add<64 * kWords - kDegree + kTerms>(low[kWords], low), ...);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < kWords; ++i) reduced.word[i] = t.word[i];
    return reduced;
  }

  [[gnu::always_inline]] static Reduced Finish(Reduced a) {
    const V excess = a.word[kWords - 1] >> kDegree % 64;
    a.word[kWords - 1] ^= excess << kDegree % 64;
    (Add<kTerms>(excess, a.word), ...);
    return a;
  }

 private:
  // Adds word z^kShift.
  template <size_t kShift>
  [[gnu::always_inline]] static void Add(V word, V* sum) {
    static_assert(kShift / 64 + 1 < kWords);
    sum[kShift / 64] ^= word << kShift % 64;
    if constexpr (kShift % 64 != 0) {
      sum[kShift / 64 + 1] ^= word >> (64 - kShift % 64);
    }
  }
};

// Montgomery reduction, modulo any polynomial of N words. All the low words but
// the last are multiplied by constants, which need not wait for each other.
//
// Two such products take one, by Winograd's trick: s c + t d is (s + d)(t + c)
// + s t + c d, where s t serves every column and c d is known beforehand.
template <class Isa, size_t N, class V = typename Isa::Lanes>
class GenericReduction {
 public:
  static constexpr size_t kWords = N;
  using Reduced = Pairs<V, N>;

  [[gnu::always_inline]] explicit GenericReduction(const Reducer& reducer)
      : inverse_(V{} + reducer.inverse) {
#pragma GCC unroll 4
    for (size_t i = 0; i < N; ++i) {
      factor_[i] = Reduced::Broadcast(reducer.factor[i]);
      known_[i] = MixLanes<0, 0>(V{} + reducer.known[i].word[0],
                                 V{} + reducer.known[i].word[1]);
    }
  }

  // t/W^N. Its degree is below m if that of t is below 2m.
  [[gnu::always_inline]] Reduced Reduce(const Pairs<V, 2 * N>& t) const {
    const Wide<V> first_two = Times<Isa>(t.word[0], t.word[1]);
    Wide<V> column[N];
#pragma GCC unroll 4
    for (size_t j = 0; j < N; ++j) {
      column[j] = Crossed(t.word[0], t.word[1], 0, j) ^ first_two ^
                  Wide<V>{known_[j], known_[j]};
    }
    if constexpr (N == 4) {
      column[0] = column[0] ^ Times<Isa>(t.word[2], factor_[2].word[0]);
    }
    const V quotient =
        Times<Isa>(t.word[N - 1] ^ column[0].Low(), inverse_).Low();
#pragma GCC unroll 4
    for (size_t j = 0; j < (N == 4 ? 1 : N); ++j) {
      column[j] = column[j] ^ Times<Isa>(quotient, factor_[N - 1].word[j]);
    }
    if constexpr (N == 4) {
      const Wide<V> last_two = Times<Isa>(t.word[2], quotient);
#pragma GCC unroll 4
      for (size_t j = 1; j < N; ++j) {
        column[j] = column[j] ^ Crossed(t.word[2], quotient, 2, j) ^ last_two;
      }
    }
    const Pairs<V, N + 1> sum = Join(column);
    Reduced reduced;
#pragma GCC unroll 4
    for (size_t j = 0; j < N; ++j) {
      reduced.word[j] = t.word[N + j] ^ sum.word[j + 1];
    }
    return reduced;
  }

  [[gnu::always_inline]] static Reduced Finish(const Reduced& a) { return a; }

 private:
  // Where s and t have the factors i and i + 1.
  [[gnu::always_inline]] Wide<V> Crossed(V s, V t, size_t i, size_t j) const {
    return Times<Isa>(s ^ factor_[i + 1].word[j], t ^ factor_[i].word[j]);
  }

  V inverse_;
  Reduced factor_[N];
  V known_[N];
};

}  // namespace
}  // namespace siglane::binary
