// GF(2^m) for an odd m up to 255, in constant time.

#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "crypto/binary/plain.h"
#include "crypto/curves/curve.h"

namespace siglane::binary {

// What a generic field needs for Montgomery reduction. With W = z^64, an
// element a of N words is kept as a W^N.
struct Reducer {
  uint64_t inverse;  // Of the polynomial, mod W.
  // W^(i + 1 - N) for each i below N - 1, and then the polynomial.
  Bits factor[4];
  // For each word j, the product of those of factors 0 and 1. If N is 4 and j
  // is not 0, that of factors 2 and 3 is added.
  Integer<2> known[4];
};

// k times the point (x, y), on its way through the ladder.
struct Multiple {
  Bits k, x, y;
  Bits x0, z0;  // The product's x is x0/z0.
  Bits x1, z1;  // The same for k + 1.
};

// Sets x0 to z1 from x and from the low `bits` of k.
using LadderKernel = void (*)(const Reducer&, const Bits& root_of_b,
                              size_t bits, absl::Span<Multiple>);

// The code of one field, or of all generic fields of one size.
struct FieldKernels {
  Bits (*multiply)(const Reducer&, const Bits&, const Bits&);
  Bits (*square)(const Reducer&, const Bits&, size_t times);
  LadderKernel ladder;
};

enum class FieldKind { k163, k193, k233, kThreeWords, kFourWords };

const FieldKernels& PortableField(FieldKind kind);
// With PCLMULQDQ or PMULL. Null if this CPU has neither.
const FieldKernels* CarrylessField(FieldKind kind);
// With VPCLMULQDQ and AVX2, or null.
LadderKernel WideLadder(FieldKind kind);

// Elements are fully reduced, in the field's own form unless called plain.
class Field {
 public:
  // A named curve has code for its polynomial. Any other curve may have any
  // irreducible one.
  Field(const Curve& curve, bool portable);

  Bits FromPlain(const Bits& plain) const { return Multiply(plain, entry_); }
  Bits ToPlain(const Bits& a) const { return Multiply(a, {{1}}); }

  Bits Multiply(const Bits& a, const Bits& b) const {
    return kernels_->multiply(reducer_, a, b);
  }
  Bits Square(const Bits& a, size_t times = 1) const {
    return kernels_->square(reducer_, a, times);
  }
  // Zero gives zero.
  Bits Invert(const Bits& a) const;

  // The sum of a^(2^i) for all i below m, which is 0 or 1.
  bool Trace(const Bits& a) const;
  // A root h of h^2 + h = a + Trace(a).
  Bits HalfTrace(const Bits& a) const;

  void Ladder(const Bits& root_of_b, size_t bits,
              absl::Span<Multiple> multiples) const {
    (multiples.size() > 1 && wide_ladder_ ? wide_ladder_ : kernels_->ladder)(
        reducer_, root_of_b, bits, multiples);
  }

 private:
  size_t degree_;
  const FieldKernels* kernels_;
  LadderKernel wide_ladder_;
  Reducer reducer_ = {};
  Bits entry_ = {{1}};  // The square of the factor that elements carry.
  Bits traces_ = {};    // Bit i is the trace of z^i.
};

}  // namespace siglane::binary
