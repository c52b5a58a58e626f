// One residue in four 64-bit words, R = 2^256, always fully reduced. `Words`
// supplies the carry chains: words_portable.h or words_adx.h.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "crypto/field/checked.h"
#include "crypto/field/integer.h"
#include "crypto/secret/constant_time.h"

namespace siglane::p256 {
namespace {

template <class Words, class Modulus>
struct Fe64 {
  using Int = Int256;
  using Word = uint64_t;
  using Mask = uint64_t;
  static constexpr size_t kLanes = 1;
  static constexpr int kRadixBits = 256;
  static constexpr Int kModulus = Modulus::kValue;

  static Fe64 Broadcast(const Int& a) { return {a}; }

  template <class At>
  static Fe64 Load(const At& at) {
    return {at(0)};
  }

  template <class At>
  static void LoadWords(const At& at, Word (&words)[4]) {
    std::memcpy(words, at(0).word, sizeof(words));
  }

  static Mask MaskFromBit(Word bit) { return siglane::MaskFromBit(bit); }
  static Mask MaskFromBytes(const uint8_t* bytes) {
    return MaskFromBit(*bytes);
  }
  static unsigned Lanes(Mask mask) { return mask & 1; }

  template <size_t kEntries, class Point>
  static void Lookup(const Point* points, Word index, Point& found) {
    using Vector = typename Words::Vector;
    constexpr size_t kParts = sizeof(Point) / sizeof(Vector);
    const Vector wanted = Vector{} + static_cast<int32_t>(Opaque(index));
    Vector position = {};
    Vector sum[kParts] = {};
#pragma GCC unroll 4
    for (size_t i = 0; i < kEntries; ++i) {
      const Vector mask = position == wanted;
      position += 1;
#pragma GCC unroll 4
      for (size_t j = 0; j < kParts; ++j) {
        Vector part;
        std::memcpy(
            &part, reinterpret_cast<const char*>(points + i) + j * sizeof(part),
            sizeof(part));
        sum[j] |= part & mask;
      }
    }
    std::memcpy(&found, sum, sizeof(found));
  }

  Int value;
};

template <class Modulus>
[[gnu::always_inline]] inline Int256 ModulusIf(uint64_t mask) {
  constexpr Int256 kM = Modulus::kValue;
  return {{kM.word[0] & mask, kM.word[1] & mask, kM.word[2] & mask,
           kM.word[3] & mask}};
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
  const uint64_t* w = a.value.word;
  const uint64_t carry = W::Add(a.value, ModulusIf<M>(MaskFromBit(w[0] & 1)));
  return {{{w[0] >> 1 | w[1] << 63, w[1] >> 1 | w[2] << 63,
            w[2] >> 1 | w[3] << 63, w[3] >> 1 | carry << 63}}};
}

// t/R mod m, for t < m R. Four rounds divide the low half by R, which leaves it
// at most m; the high half is below m.
template <class W, class M>
[[gnu::always_inline]] inline Fe64<W, M> MontgomeryReduce(const Integer<8>& t) {
  Int256 low = {{t.word[0], t.word[1], t.word[2], t.word[3]}};
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
    uint64_t* w = low.word;
    uint64_t top;
    if constexpr (M::kIsPrimeP) {
      top = W::AddMultipleOfP(w);
    } else {
      constexpr uint64_t kFactor = NegatedInverse(M::kValue.word[0]);
      top = W::AddProduct(w, M::kValue, w[0] * kFactor);
    }
    low = {{w[1], w[2], w[3], top}};
  }
  return Fe64<W, M>{low} +
         Fe64<W, M>{{{t.word[4], t.word[5], t.word[6], t.word[7]}}};
}

template <class W, class M>
[[gnu::always_inline]] inline Fe64<W, M> MontgomeryProduct(const Int256& a,
                                                           const Int256& b) {
  Integer<8> t;
  t.word[4] = W::SetProduct(t.word, a, b.word[0]);
  t.word[5] = W::AddProduct(t.word + 1, a, b.word[1]);
  t.word[6] = W::AddProduct(t.word + 2, a, b.word[2]);
  t.word[7] = W::AddProduct(t.word + 3, a, b.word[3]);
  return MontgomeryReduce<W, M>(t);
}

template <class W, class M>
[[gnu::noinline]] Fe64<W, M> CalledProduct(const Int256& a, const Int256& b) {
  return MontgomeryProduct<W, M>(a, b);
}

template <class W, class M>
[[gnu::always_inline]] inline Fe64<W, M> operator*(const Fe64<W, M>& a,
                                                   const Fe64<W, M>& b) {
  if constexpr (W::kInline) {
    return MontgomeryProduct<W, M>(a.value, b.value);
  } else {
    return CalledProduct<W, M>(a.value, b.value);
  }
}

template <class W, class M>
[[gnu::always_inline]] inline Fe64<W, M> Square(const Fe64<W, M>& a) {
  if constexpr (W::kInline) {
    return MontgomeryReduce<W, M>(W::Square(a.value));
  } else {
    return a * a;
  }
}

template <class W, class M>
[[gnu::always_inline]] inline Fe64<W, M> Reduce(const Fe64<W, M>& a) {
  const uint64_t* w = a.value.word;
  return {{{w[0], w[1], w[2], w[3]}}};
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
  at(0) = a.value;
}

}  // namespace
}  // namespace siglane::p256
