// One residue in N 64-bit words, R = 2^(64 N), always fully reduced. `Words`
// supplies the carry chains, in assembly from crypto/isa:
//
//   Add(a, b), Subtract(a, b)  In place. They return the carry as a mask.
//   ReduceOnce(a, carry, m)    Takes m from (carry, a), if that fits.
//   SetProduct(t, a, word)     Sets N words of t, and returns the next.
//   AddProduct(t, a, word)     The same, but adds.
//   ClearLowestWord<M>(t)      Adds the multiple of m that makes t[0] zero,
//                              which need not be stored.
//   Square(a)                  All 2N words. Only for an N of 4.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "crypto/field/checked.h"
#include "crypto/field/integer.h"
#include "crypto/field/scan_table.h"
#include "crypto/secret/constant_time.h"

namespace siglane::field {
namespace {

// Whether m = 2^kBits - 1. Then R is that power of two, which is 1 mod m.
template <class M>
inline constexpr bool kMersenne = [] {
  int ones = 0;
  for (const uint64_t word : M::kValue.word) ones += std::popcount(word);
  return ones == M::kBits;
}();

template <class Words, class Modulus>
struct Fe64 {
  using Int = typename Modulus::Int;
  using Word = uint64_t;
  using Mask = uint64_t;
  static constexpr size_t kLanes = 1;
  static constexpr bool kSlowProducts = Int::kWords > 4;
  static constexpr int kRadixBits =
      kMersenne<Modulus> ? Modulus::kBits : 64 * Int::kWords;
  static constexpr Int kModulus = Modulus::kValue;

  static Fe64 Broadcast(const Int& a) { return {a}; }

  template <class At>
  static Fe64 Load(const At& at) {
    return {Resize<Int>(at(0))};
  }

  template <class At>
  static void LoadWords(const At& at, Word (&words)[Int::kWords]) {
    std::memcpy(words, at(0).word, sizeof(words));
  }

  static Mask MaskFromBit(Word bit) { return siglane::MaskFromBit(bit); }
  static unsigned Lanes(Mask mask) { return mask & 1; }

  template <size_t kEntries, class Point>
  static void Lookup(const Point* points, Word index, Point& found) {
    ScanTable<typename Words::Vector, kEntries>(points, index, found);
  }

  Int value;
};

template <class M>
[[gnu::always_inline]] inline typename M::Int ModulusIf(uint64_t mask) {
  constexpr typename M::Int kM = M::kValue;
  typename M::Int masked;
#pragma GCC unroll 16
  for (size_t i = 0; i < M::Int::kWords; ++i)
    masked.word[i] = kM.word[i] & mask;
  return masked;
}

template <class W, class M>
[[gnu::always_inline]] inline void CheckBounds(const Fe64<W, M>& a) {
  if constexpr (kChecked) CheckBound(MaskIfLess(a.value, M::kValue) != 0);
}

// Also right for a = m, which Montgomery reduction needs.
template <class W, class M>
[[gnu::always_inline]] inline Fe64<W, M> operator+(Fe64<W, M> a,
                                                   const Fe64<W, M>& b) {
  const uint64_t carry = W::Add(a.value, b.value);
  W::ReduceOnce(a.value, carry, M::kValue);
  CheckBounds(a);
  return a;
}

template <class W, class M>
[[gnu::always_inline]] inline Fe64<W, M> operator-(Fe64<W, M> a,
                                                   const Fe64<W, M>& b) {
  const uint64_t borrow = W::Subtract(a.value, b.value);
  W::Add(a.value, ModulusIf<M>(borrow));
  CheckBounds(a);
  return a;
}

template <class W, class M>
[[gnu::always_inline]] inline Fe64<W, M> operator-(const Fe64<W, M>& a) {
  return Fe64<W, M>{} - a;
}

template <class W, class M>
[[gnu::always_inline]] inline Fe64<W, M> Half(Fe64<W, M> a) {
  const uint64_t carry =
      W::Add(a.value, ModulusIf<M>(MaskFromBit(a.value.word[0] & 1)));
  Fe64<W, M> half = {ShiftRight(a.value, 1)};
  half.value.word[M::Int::kWords - 1] |= carry << 63;
  return half;
}

// As Words::ClearLowestWord. Where m + 1 = 2^256 - 2^224 - 2^96 + 2^64, as on
// SM2, the multiple is u = t[0] itself and takes no product.
template <class W, class M>
[[gnu::always_inline]] inline uint64_t ClearLowestWord(uint64_t* t) {
  constexpr const uint64_t* kM = M::kValue.word;
  if constexpr (kM[0] == ~0UL && kM[1] == ~0UL << 32 && kM[2] == ~0UL &&
                kM[3] == ~(1UL << 32)) {
    const uint64_t u = t[0];
    Integer<4> rest = {{t[1], t[2], t[3], u}};
    Integer<4> taken = {{u << 32, u >> 32, u << 32, u >> 32}};
    // A carry out of one is a borrow out of the other.
    W::Add(rest, {{u}});
    W::Subtract(rest, taken);
    t[1] = rest.word[0], t[2] = rest.word[1], t[3] = rest.word[2];
    return rest.word[3];
  } else {
    return W::template ClearLowestWord<M>(t);
  }
}

// t/R mod m, for t < m R, is the sum of t's halves if R = 1 mod m.
template <class W, class M, size_t N = M::Int::kWords>
  requires kMersenne<M>
[[gnu::always_inline]] inline Fe64<W, M> MontgomeryReduce(
    const Integer<2 * N>& t) {
  Fe64<W, M> low = {Resize<Integer<N>>(t)};
  low.value.word[N - 1] &= M::kValue.word[N - 1];
  const auto high = Integer<N + 1>::FromWords({t.word + N - 1, N + 1});
  return low + Fe64<W, M>{Resize<Integer<N>>(ShiftRight(high, M::kBits % 64))};
}

// Otherwise N rounds divide the low half by R, which leaves it at most m; the
// high half is below m.
template <class W, class M, size_t N = M::Int::kWords>
  requires(!kMersenne<M>)
[[gnu::always_inline]] inline Fe64<W, M> MontgomeryReduce(
    const Integer<2 * N>& t) {
  Fe64<W, M> low = {Resize<Integer<N>>(t)};
  Fe64<W, M> high;
#pragma GCC unroll 16
  for (size_t i = 0; i < N; ++i) {
    uint64_t* w = low.value.word;
    const uint64_t top = ClearLowestWord<W, M>(w);
#pragma GCC unroll 16
    for (size_t j = 0; j < N; ++j) w[j] = j + 1 < N ? w[j + 1] : top;
    high.value.word[i] = t.word[N + i];
  }
  return low + high;
}

template <class W, size_t N>
[[gnu::always_inline]] inline Integer<2 * N> WholeProduct(const Integer<N>& a,
                                                          const Integer<N>& b) {
  Integer<2 * N> t;
  t.word[N] = W::SetProduct(t.word, a, b.word[0]);
#pragma GCC unroll 16
  for (size_t i = 1; i < N; ++i) {
    t.word[N + i] = W::AddProduct(t.word + i, a, b.word[i]);
  }
  return t;
}

// A product of more than four words is too long to gain from inlining.
template <class W, class M>
[[gnu::noinline]] Fe64<W, M> LongProduct(const Fe64<W, M>& a,
                                         const Fe64<W, M>& b) {
  return MontgomeryReduce<W, M>(WholeProduct<W>(a.value, b.value));
}

template <class W, class M>
[[gnu::always_inline]] inline Fe64<W, M> operator*(const Fe64<W, M>& a,
                                                   const Fe64<W, M>& b) {
  if constexpr (M::Int::kWords > 4) {
    return LongProduct(a, b);
  } else {
    return MontgomeryReduce<W, M>(WholeProduct<W>(a.value, b.value));
  }
}

template <class W, class M>
[[gnu::always_inline]] inline Fe64<W, M> Square(const Fe64<W, M>& a) {
  if constexpr (M::Int::kWords > 4) {
    return a * a;
  } else {
    return MontgomeryReduce<W, M>(W::Square(a.value));
  }
}

template <class W, class M>
[[gnu::always_inline]] inline Fe64<W, M> Reduce(const Fe64<W, M>& a) {
  return {Resize<typename M::Int>(a.value)};
}

template <class W, class M>
[[gnu::always_inline]] inline uint64_t IsZero(const Fe64<W, M>& a) {
  return MaskIfZero(a.value);
}

template <class W, class M>
[[gnu::always_inline]] inline Fe64<W, M> Select(uint64_t mask,
                                                const Fe64<W, M>& a,
                                                const Fe64<W, M>& b) {
  return {Choose(mask, a.value, b.value)};
}

template <class W, class M, class At>
void Store(const Fe64<W, M>& a, const At& at) {
  CopyWords(a.value, at(0));
}

}  // namespace
}  // namespace siglane::field
