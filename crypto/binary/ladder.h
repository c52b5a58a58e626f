// Montgomery's ladder in the projective coordinates of Lopez and Dahab, and the
// other kernels of a field. Include this inside a target region, as pairs.h.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "crypto/binary/field.h"
#include "crypto/binary/pairs.h"

namespace siglane::binary {
namespace {

template <class Isa, class Reduction>
class FieldOver {
 public:
  static Bits Multiply(const Reducer& reducer, const Bits& a, const Bits& b) {
    const FieldOver field(reducer);
    return Reduction::Finish(
               field.Product(Two::Broadcast(a), Two::Broadcast(b)))
        .Element(0);
  }

  static Bits Square(const Reducer& reducer, const Bits& a, size_t times) {
    const FieldOver field(reducer);
    Two power = Two::Broadcast(a);
    for (; times > 0; --times) power = field.Squared(power);
    return Reduction::Finish(power).Element(0);
  }

  // It starts from infinity and P, so leading zeros are steps like any other.
  // The formulas hold for infinity too, wherever it turns up, unless x is 0.
  static void Ladder(const Reducer& reducer, const Bits& root_of_b, size_t bits,
                     absl::Span<Multiple> all) {
    const FieldOver field(reducer);
    for (size_t first = 0; first < all.size(); first += kTogether * kPairs) {
      const absl::Span<Multiple> some = all.subspan(first, kTogether * kPairs);
      const size_t count = (some.size() + kPairs - 1) / kPairs;
      State states[kTogether];
      for (size_t i = 0; i < count; ++i) {
        field.Start(some.subspan(i * kPairs, kPairs), root_of_b, states[i]);
      }
      for (size_t left = bits; left > 0; --left) {
        const size_t bit = left - 1;
        for (size_t i = 0; i < count; ++i) {
          Exchange(states[i].k.word[bit / 64] >> bit % 64 & 1, states[i]);
          field.BeginStep(states[i]);
        }
        for (size_t i = 0; i < count; ++i) field.ContinueStep(states[i]);
        for (size_t i = 0; i < count; ++i) field.EndStep(states[i]);
      }
      for (size_t i = 0; i < count; ++i) {
        Finish(states[i], some.subspan(i * kPairs, kPairs));
      }
    }
  }

 private:
  using V = typename Isa::Lanes;
  using Two = typename Reduction::Reduced;
  static constexpr size_t kPairs = kLanesOf<V> / 2;  // Each is a ladder.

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
    Two k;          // k, k
    V exchanged;
  };

  [[gnu::always_inline]] explicit FieldOver(const Reducer& reducer)
      : reduction_(reducer) {}

  [[gnu::always_inline]] Two Product(const Two& a, const Two& b) const {
    return reduction_.Reduce(WholeProduct<Isa>(a, b));
  }

  [[gnu::always_inline]] Two Squared(const Two& a) const {
    return reduction_.Reduce(WholeSquare<Isa>(a));
  }

  // A pair that has no multiple of its own repeats the last.
  void Start(absl::Span<const Multiple> multiples, const Bits& root_of_b,
             State& s) const {
    const auto of_each = [&](Bits Multiple::* member) {
      return Two::Load([&](size_t lane) -> const Bits& {
        return multiples[std::min(lane / 2, multiples.size() - 1)].*member;
      });
    };
    const Two x = of_each(&Multiple::x);
    const Two scale = Two::Broadcast({{1}});  // Any that is not zero.
    s.doubled = Mix<0, 0>(scale, Two{});
    s.added = Mix<0, 0>(Product(x, scale), scale);
    s.constants = Mix<0, 0>(x, Two::Broadcast(root_of_b));
    s.k = of_each(&Multiple::k);
    s.exchanged = V{};
  }

  static void Finish(State& s, absl::Span<Multiple> multiples) {
    Exchange(V{}, s);
    const Two lower = Reduction::Finish(s.doubled);
    const Two higher = Reduction::Finish(s.added);
    for (size_t i = 0; i < multiples.size(); ++i) {
      multiples[i].x0 = lower.Element(2 * i);
      multiples[i].z0 = lower.Element(2 * i + 1);
      multiples[i].x1 = higher.Element(2 * i);
      multiples[i].z1 = higher.Element(2 * i + 1);
    }
  }

  // Makes the higher multiple the one to be doubled where `bit` is 1.
  [[gnu::always_inline]] static void Exchange(V bit, State& s) {
    V mask = -(bit ^ s.exchanged);
    asm("" : "+m"(mask));  // As in Opaque.
    s.exchanged = bit;
#pragma GCC unroll 8
    for (size_t i = 0; i < Reduction::kWords; ++i) {
      const V change = (s.doubled.word[i] ^ s.added.word[i]) & mask;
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

template <class... Fields>
struct FieldList {
  static constexpr FieldKernels kKernels[] = {
      {Fields::Multiply, Fields::Square, Fields::Ladder}...};
  static constexpr LadderKernel kLadders[] = {Fields::Ladder...};
};

// In the order of FieldKind.
template <class Isa, class V = typename Isa::Lanes>
using FieldsOver = FieldList<FieldOver<Isa, NamedReduction<V, 163, 7, 6, 3, 0>>,
                             FieldOver<Isa, NamedReduction<V, 193, 15, 0>>,
                             FieldOver<Isa, NamedReduction<V, 233, 74, 0>>,
                             FieldOver<Isa, GenericReduction<Isa, 3>>,
                             FieldOver<Isa, GenericReduction<Isa, 4>>>;

}  // namespace
}  // namespace siglane::binary
