// Residues mod 2^255 - 19 in five limbs of radix 2^51. `W` supplies the word
// and its products: words_scalar.h, or in lanes words_26.h or words_52.h. It
// offers what crypto/ec/field.h needs, with a Montgomery radix of 1.
//
// Carrying is lazy and the bounds are types, so an overflow is a compile error.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/field/checked.h"
#include "crypto/field/integer.h"
#include "crypto/field/repack.h"

namespace siglane::x25519 {
namespace {

using Int256 = Integer<4>;

inline constexpr Int256 kPrime = {
    {~uint64_t{18}, ~uint64_t{0}, ~uint64_t{0}, ~uint64_t{0} >> 1}};

inline constexpr int kLimbCount = 5;
inline constexpr int kRadix = 51;
inline constexpr uint64_t kRadixMask = (uint64_t{1} << kRadix) - 1;

// Each limb is below kBound * 2^51.
template <class W, int kBound = 2>
struct Fe51 {
  static_assert(kBound <= 1 << 13, "limbs would overflow: reduce an operand");

  using Int = Int256;
  using Word = typename W::Word;
  using Mask = typename W::Mask;
  static constexpr size_t kLanes = W::kLanes;
  static constexpr int kRadixBits = 0;
  static constexpr Int kModulus = kPrime;

  // These three ignore bit 255, as RFC 7748 says.
  [[gnu::always_inline]] static Fe51 FromWords(const Word (&w)[4]) {
    Fe51 a;
    field::SplitWords<kRadix>(w, a.limb);
    return a;
  }
  [[gnu::always_inline]] static Fe51 Broadcast(const Int& a) {
    const Word zero = {};
    return FromWords({zero + a.word[0], zero + a.word[1], zero + a.word[2],
                      zero + a.word[3]});
  }
  template <class At>
  [[gnu::always_inline]] static Fe51 Load(const At& at) {
    Word words[4];
    LoadWords(at, words);
    return FromWords(words);
  }

  template <class At>
  [[gnu::always_inline]] static void LoadWords(const At& at, Word (&words)[4]) {
    W::LoadWords(at, words);
  }
  static Mask MaskFromBit(Word bit) { return W::MaskFromBit(bit); }

  alignas(sizeof(Word)) Word limb[kLimbCount];
};

template <class W, int A>
[[gnu::always_inline]] inline void CheckBounds(const Fe51<W, A>& a) {
  if constexpr (kChecked) {
    for (const auto& limb : a.limb) {
      for (size_t lane = 0; lane < W::kLanes; ++lane) {
        CheckBound(W::Lane(limb, lane) >> kRadix < A);
      }
    }
  }
}

template <class W, int A, int B>
[[gnu::always_inline]] inline Fe51<W, A + B> operator+(const Fe51<W, A>& a,
                                                       const Fe51<W, B>& b) {
  CheckBounds(a);
  CheckBounds(b);
  Fe51<W, A + B> sum;
#pragma GCC unroll 5
  for (int i = 0; i < kLimbCount; ++i) sum.limb[i] = a.limb[i] + b.limb[i];
  return sum;
}

// Takes `a` from a multiple of p whose limbs are all larger.
template <class W, int A>
[[gnu::always_inline]] inline Fe51<W, A + 1> operator-(const Fe51<W, A>& a) {
  CheckBounds(a);
  Fe51<W, A + 1> negated;
#pragma GCC unroll 5
  for (int i = 0; i < kLimbCount; ++i) {
    negated.limb[i] = (A + 1) * (kRadixMask - (i == 0 ? 18 : 0)) - a.limb[i];
  }
  return negated;
}

template <class W, int A, int B>
[[gnu::always_inline]] inline auto operator-(const Fe51<W, A>& a,
                                             const Fe51<W, B>& b) {
  return a + -b;
}

// Every limb passes its excess up at once, so no carry waits for another.
template <class W, int A>
[[gnu::always_inline]] inline Fe51<W> Reduce(const Fe51<W, A>& a) {
  CheckBounds(a);
  if constexpr (A == 2) {
    return a;
  } else {
    Fe51<W> r;
    r.limb[0] = W::AddTimes19(a.limb[0] & kRadixMask, a.limb[4] >> kRadix);
#pragma GCC unroll 4
    for (int i = 1; i < kLimbCount; ++i) {
      r.limb[i] = (a.limb[i] & kRadixMask) + (a.limb[i - 1] >> kRadix);
    }
    return r;
  }
}

// `a`, carried only if the multiplier could not take it as it is.
template <class W, int A>
[[gnu::always_inline]] inline auto Operand(const Fe51<W, A>& a) {
  CheckBounds(a);
  if constexpr (A <= W::kOperandBound) {
    return a;
  } else {
    return Reduce(a);
  }
}

template <class W>
using ProductOf = Fe51<W, W::kProductBound>;

template <class W, int A, int B>
[[gnu::always_inline]] inline ProductOf<W> operator*(const Fe51<W, A>& a,
                                                     const Fe51<W, B>& b) {
  ProductOf<W> product;
  W::Multiply(Operand(a).limb, Operand(b).limb, product.limb);
  return product;
}

template <class W, int A>
[[gnu::always_inline]] inline ProductOf<W> Square(const Fe51<W, A>& a) {
  ProductOf<W> square;
  W::Square(Operand(a).limb, square.limb);
  return square;
}

template <class W, int A>
[[gnu::always_inline]] inline ProductOf<W> TimesSmall(const Fe51<W, A>& a,
                                                      uint32_t factor) {
  ProductOf<W> product;
  const typename W::Word limbs[] = {typename W::Word{} + factor};
  W::Multiply(Operand(a).limb, limbs, product.limb);
  return product;
}

template <class W, int A>
[[gnu::always_inline]] inline Fe51<W, A> Select(typename W::Mask mask,
                                                const Fe51<W, A>& a,
                                                const Fe51<W, A>& b) {
  Fe51<W, A> chosen;
#pragma GCC unroll 5
  for (int i = 0; i < kLimbCount; ++i) {
    chosen.limb[i] = W::Blend(mask, a.limb[i], b.limb[i]);
  }
  return chosen;
}

// The words of the value in [0, p).
template <class W>
[[gnu::noinline]] void CanonicalWords(const Fe51<W>& a,
                                      typename W::Word (&words)[4]) {
  // Carried once more it is below 2p, and at least p if adding 19 overflows.
  Fe51<W> r = Reduce(a + Fe51<W>{});
  typename W::Word over = (r.limb[0] + 19) >> kRadix;
  for (int i = 1; i < kLimbCount; ++i) over = (r.limb[i] + over) >> kRadix;
  r.limb[0] = W::AddTimes19(r.limb[0], over);
  for (int i = 0; i < kLimbCount; ++i) {
    if (i + 1 < kLimbCount) r.limb[i + 1] += r.limb[i] >> kRadix;
    r.limb[i] &= kRadixMask;
  }
  field::JoinLimbs<kRadix>(r.limb, words);
}

template <class W, int A>
typename W::Mask IsZero(const Fe51<W, A>& a) {
  typename W::Word w[4];
  CanonicalWords(Reduce(a), w);
  return W::IsZero(w[0] | w[1] | w[2] | w[3]);
}

template <class W, class At>
void Store(const Fe51<W>& a, const At& at) {
  typename W::Word words[4];
  CanonicalWords(a, words);
  W::StoreWords(words, at);
}

template <size_t D, class W>
Fe51<W> SwapLanes(const Fe51<W>& a) {
  Fe51<W> swapped;
  for (int i = 0; i < kLimbCount; ++i) {
    swapped.limb[i] = W::template Swap<D>(a.limb[i]);
  }
  return swapped;
}

}  // namespace
}  // namespace siglane::x25519
