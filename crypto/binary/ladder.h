// Montgomery's ladder in the projective coordinates of Lopez and Dahab, and the
// other kernels of a field. Include this inside a target region, as pairs.h.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "crypto/binary/field.h"
#include "crypto/binary/pairs.h"
#include "crypto/secret/constant_time.h"

namespace siglane::binary {
namespace {

template <class Isa, class Reduction>
class FieldOver {
 public:
  static Bits Multiply(const Reducer& reducer, const Bits& a, const Bits& b) {
    return Finished(
        FieldOver(reducer).Product(PairOf<kN>(a, a), PairOf<kN>(b, b)), 0);
  }

  static Bits Square(const Reducer& reducer, const Bits& a, size_t times) {
    const FieldOver field(reducer);
    Two power = PairOf<kN>(a, a);
    for (; times > 0; --times) power = field.Squared(power);
    return Finished(power, 0);
  }

  // It starts from infinity and P, so leading zeros are steps like any other.
  // The formulas hold for infinity too, wherever it turns up, unless x is 0.
  static void Ladder(const Reducer& reducer, const Bits& root_of_b, size_t bits,
                     absl::Span<Multiple> all) {
    const FieldOver field(reducer);
    constexpr Bits kScale = {{1}};  // Any that is not zero.
    for (size_t first = 0; first < all.size(); first += kTogether) {
      Multiple* multiples = all.data() + first;
      const size_t count = std::min(kTogether, all.size() - first);
      State states[kTogether];
      for (size_t i = 0; i < count; ++i) {
        const Bits& x = multiples[i].x;
        states[i].doubled = PairOf<kN>(kScale, {});
        states[i].added = PairOf<kN>(Multiply(reducer, x, kScale), kScale);
        states[i].constants = PairOf<kN>(x, root_of_b);
        states[i].exchanged = 0;
      }
      for (size_t bit = bits; bit-- > 0;) {
        for (size_t i = 0; i < count; ++i) {
          Exchange(multiples[i].k.word[bit / 64] >> bit % 64 & 1, states[i]);
          field.BeginStep(states[i]);
        }
        for (size_t i = 0; i < count; ++i) field.ContinueStep(states[i]);
        for (size_t i = 0; i < count; ++i) field.EndStep(states[i]);
      }
      for (size_t i = 0; i < count; ++i) {
        Exchange(0, states[i]);
        multiples[i].x0 = Finished(states[i].doubled, 0);
        multiples[i].z0 = Finished(states[i].doubled, 1);
        multiples[i].x1 = Finished(states[i].added, 0);
        multiples[i].z1 = Finished(states[i].added, 1);
      }
    }
  }

 private:
  static constexpr size_t kN = Reduction::kWords;
  using Two = Pair<kN>;

  // Ladders take turns, since each part of a step waits for the one before.
  static constexpr size_t kTogether = 4;

  // A step takes (X, Z) and (X', Z'), whose difference is P, to
  //
  //   ((X^2 + sqrt(b) Z^2)^2, X^2 Z^2)          the double, and
  //   (x D + X Z' Z X', D = (X Z' + Z X')^2)    the sum.
  //
  // Its six products and four squares fall into pairs with none left over.
  struct State {
    Two doubled;    // X, Z
    Two added;      // X', Z'
    Two constants;  // x, sqrt(b)
    Two crossed;    // X Z', Z X'
    Two squares;    // X^2, Z^2
    Two products;   // X Z' Z X', sqrt(b) Z^2
    Two finished;   // D, the double's X
    uint64_t exchanged;
  };

  explicit FieldOver(const Reducer& reducer) : reduction_(reducer) {}

  static Bits Finished(const Two& a, int lane) {
    return ElementOf(Reduction::Finish(a), lane);
  }

  [[gnu::always_inline]] Two Product(const Two& a, const Two& b) const {
    return reduction_.Reduce(WholeProduct<Isa>(a, b));
  }

  [[gnu::always_inline]] Two Squared(const Two& a) const {
    return reduction_.Reduce(WholeSquare<Isa>(a));
  }

  // Makes the higher multiple the one to be doubled if `bit` is 1.
  [[gnu::always_inline]] static void Exchange(uint64_t bit, State& s) {
    const uint64_t mask = MaskFromBit(bit ^ s.exchanged);
    s.exchanged = bit;
#pragma GCC unroll 8
    for (size_t i = 0; i < kN; ++i) {
      const Lanes change = (s.doubled.word[i] ^ s.added.word[i]) & mask;
      s.doubled.word[i] ^= change;
      s.added.word[i] ^= change;
    }
  }

  [[gnu::always_inline]] void BeginStep(State& s) const {
    s.crossed = Product(s.doubled, Mix<1, 0>(s.added, s.added));
    s.squares = Squared(s.doubled);
  }

  [[gnu::always_inline]] void ContinueStep(State& s) const {
    const Two other = Mix<1, 1>(s.crossed, s.constants);
    s.products = Product(Mix<0, 1>(s.crossed, s.squares), other);
    s.finished =
        Squared(Mix<0, 0>(s.crossed, s.squares) ^ Mix<0, 1>(other, s.products));
  }

  [[gnu::always_inline]] void EndStep(State& s) const {
    const Two last = Product(Mix<0, 0>(s.finished, s.squares),
                             Mix<0, 1>(s.constants, s.squares));
    s.doubled = Mix<1, 1>(s.finished, last);
    s.added = Mix<0, 0>(last ^ s.products, s.finished);
  }

  Reduction reduction_;
};

template <class Isa, class Reduction, class F = FieldOver<Isa, Reduction>>
inline constexpr FieldKernels kKernelsOf = {F::Multiply, F::Square, F::Ladder};

// In the order of FieldKind.
template <class Isa>
inline constexpr FieldKernels kFields[] = {
    kKernelsOf<Isa, NamedReduction<163, 7, 6, 3, 0>>,
    kKernelsOf<Isa, NamedReduction<193, 15, 0>>,
    kKernelsOf<Isa, NamedReduction<233, 74, 0>>,
    kKernelsOf<Isa, GenericReduction<Isa, 3>>,
    kKernelsOf<Isa, GenericReduction<Isa, 4>>};

}  // namespace
}  // namespace siglane::binary
