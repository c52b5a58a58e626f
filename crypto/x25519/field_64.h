// One residue mod 2^255 - 19, as any number of four words, for the ladder
// alone. `W` supplies the carry chains that crypto/field/words.h lists. What
// overflows comes back as 2^256 = 38.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/field/integer.h"
#include "crypto/field/words.h"
#include "crypto/x25519/field.h"

namespace siglane::x25519 {
namespace {

template <class W>
struct Fe256 {
  using Int = Int256;
  using Word = uint64_t;
  using Mask = uint64_t;
  static constexpr size_t kLanes = 1;
  static constexpr int kRadixBits = 0;
  static constexpr Int kModulus = kPrime;

  // These two ignore bit 255, as RFC 7748 says.
  static Fe256 Broadcast(Int a) {
    a.word[3] &= kPrime.word[3];
    return {a};
  }
  template <class At>
  static Fe256 Load(const At& at) {
    return Broadcast(Resize<Int>(at(0)));
  }

  template <class At>
  static void LoadWords(const At& at, Word (&words)[4]) {
    at(0).ToWords(words);
  }
  static Mask MaskFromBit(Word bit) { return siglane::MaskFromBit(bit); }

  // a + small. If that overflows, what is left has room for 38 more.
  [[gnu::always_inline]] static Fe256 Wrap(Int a, uint64_t small) {
    const uint64_t carry = W::Add(a, {{small}});
    a.word[0] += carry & 38;
    return {a};
  }

  [[gnu::always_inline]] static Fe256 Wrap(Integer<8> t) {
    const uint64_t top =
        W::AddProduct(t.word, Int::FromWords({t.word + 4, 4}), 38);
    return Wrap(Resize<Int>(t), 38 * top);
  }

  Int value;
};

template <class W>
[[gnu::always_inline]] inline Fe256<W> operator+(Fe256<W> a,
                                                 const Fe256<W>& b) {
  const uint64_t carry = W::Add(a.value, b.value);
  return Fe256<W>::Wrap(a.value, carry & 38);
}

template <class W>
[[gnu::always_inline]] inline Fe256<W> operator-(Fe256<W> a,
                                                 const Fe256<W>& b) {
  const uint64_t first = W::Subtract(a.value, b.value);
  const uint64_t second = W::Subtract(a.value, {{first & 38}});
  a.value.word[0] -= second & 38;
  return a;
}

template <class W>
[[gnu::always_inline]] inline Fe256<W> operator*(const Fe256<W>& a,
                                                 const Fe256<W>& b) {
  return Fe256<W>::Wrap(field::WholeProduct<W>(a.value, b.value));
}

template <class W>
[[gnu::always_inline]] inline Fe256<W> Square(const Fe256<W>& a) {
  return Fe256<W>::Wrap(W::Square(a.value));
}

template <class W>
[[gnu::always_inline]] inline Fe256<W> TimesSmall(const Fe256<W>& a,
                                                  uint32_t factor) {
  Int256 low;
  const uint64_t top = W::SetProduct(low.word, a.value, factor);
  return Fe256<W>::Wrap(low, 38 * top);
}

template <class W>
[[gnu::always_inline]] inline Fe256<W> Reduce(const Fe256<W>& a) {
  return {Resize<Int256>(a.value)};
}

template <class W>
[[gnu::always_inline]] inline Fe256<W> Operand(const Fe256<W>& a) {
  return Reduce(a);
}

template <class W>
[[gnu::always_inline]] inline Fe256<W> Select(uint64_t mask, const Fe256<W>& a,
                                              const Fe256<W>& b) {
  return {Choose(mask, a.value, b.value)};
}

// 2^256 is below 3p.
template <class W>
Int256 Canonical(const Fe256<W>& a) {
  return ReduceOnce(ReduceOnce(a.value, kPrime), kPrime);
}

template <class W>
uint64_t IsZero(const Fe256<W>& a) {
  return MaskIfZero(Canonical(a));
}

template <class W, class At>
void Store(const Fe256<W>& a, const At& at) {
  CopyWords(Canonical(a), at(0));
}

}  // namespace
}  // namespace siglane::x25519
