#include "crypto/binary/field.h"

#include <algorithm>
#include <bit>

#include "crypto/binary/curves.h"

namespace siglane::binary {
namespace {

FieldKind KindOf(const Curve& curve) {
  if (std::ranges::count(NamedBinaryCurves(), &curve) == 0) {
    return curve.words() == 3 ? FieldKind::kThreeWords : FieldKind::kFourWords;
  }
  return curve.bits == 163   ? FieldKind::k163
         : curve.bits == 193 ? FieldKind::k193
                             : FieldKind::k233;
}

Integer<2> ProductOfWords(uint64_t a, uint64_t b) {
  Uint128 product = 0;
  for (int i = 0; i < 64; ++i) product ^= Uint128{(a >> i & 1) * b} << i;
  return {
      {static_cast<uint64_t>(product), static_cast<uint64_t>(product >> 64)}};
}

Reducer ReducerOf(const Curve& curve) {
  const size_t words = curve.words();
  const Bits polynomial = Resize<Bits>(curve.p);
  Reducer reducer = {};
  reducer.factor[words - 1] = polynomial;
  // Each step adds the multiple of the polynomial that lets it divide by z. The
  // first 64 multiples make up the inverse.
  Bits power = {{1}};
  for (size_t step = 0; step < 64 * (words - 1); ++step) {
    const bool odd = BitOf(power, 0);
    if (step < 64) reducer.inverse |= uint64_t{odd} << step;
    power = ShiftRight(odd ? power ^ polynomial : power, 1);
    reducer.factor[words - 2 - step / 64] = power;
  }
  for (size_t j = 0; j < words; ++j) {
    const auto product = [&](size_t i) {
      return ProductOfWords(reducer.factor[i].word[j],
                            reducer.factor[i + 1].word[j]);
    };
    reducer.known[j] =
        words == 4 && j > 0 ? product(0) ^ product(2) : product(0);
  }
  return reducer;
}

// The trace of z^i is the sum of the i-th powers of the polynomial's roots,
// which Newton's identities give from its coefficients.
Bits TracesOf(const Curve& curve) {
  Bits traces = {{1}};
  for (size_t i = 1; i < curve.bits; ++i) {
    bool trace = i % 2 == 1 && BitOf(curve.p, curve.bits - i);
    for (size_t j = 1; j < i; ++j) {
      trace ^= BitOf(curve.p, curve.bits - j) && BitOf(traces, i - j);
    }
    traces.word[i / 64] |= uint64_t{trace} << i % 64;
  }
  return traces;
}

}  // namespace

Field::Field(const Curve& curve, bool portable)
    : degree_(curve.bits), traces_(TracesOf(curve)) {
  const FieldKind kind = KindOf(curve);
  kernels_ = portable ? nullptr : CarrylessField(kind);
  if (kernels_ == nullptr) kernels_ = &PortableField(kind);
  wide_ladder_ = portable ? nullptr : WideLadder(kind);
  if (kind != FieldKind::kThreeWords && kind != FieldKind::kFourWords) return;
  reducer_ = ReducerOf(curve);
  for (size_t i = 0; i < 2 * 64 * curve.words(); ++i) {
    AddCarry(entry_, entry_, entry_);
    if (BitOf(entry_, degree_)) entry_ = entry_ ^ Resize<Bits>(curve.p);
  }
}

// Itoh and Tsujii: `power` is a^(2^ones - 1), and `ones` grows to m - 1.
Bits Field::Invert(const Bits& a) const {
  Bits power = a;
  size_t ones = 1;
  for (int bit = std::bit_width(degree_ - 1) - 2; bit >= 0; --bit) {
    power = Multiply(Square(power, ones), power);
    ones *= 2;
    if (((degree_ - 1) >> bit & 1) != 0) {
      power = Multiply(Square(power), a);
      ++ones;
    }
  }
  return Square(power);
}

bool Field::Trace(const Bits& a) const {
  const Bits plain = ToPlain(a);
  uint64_t sum = 0;
  for (size_t i = 0; i < Bits::kWords; ++i) {
    sum ^= plain.word[i] & traces_.word[i];
  }
  return __builtin_parityll(sum) != 0;
}

// The sum of a^(4^i) for i up to (m - 1)/2. As in Invert, the count of terms
// doubles, or grows by one.
Bits Field::HalfTrace(const Bits& a) const {
  const size_t all = (degree_ + 1) / 2;
  Bits sum = a;
  size_t terms = 1;
  for (int bit = std::bit_width(all) - 2; bit >= 0; --bit) {
    sum = sum ^ Square(sum, 2 * terms);
    terms *= 2;
    if ((all >> bit & 1) != 0) {
      sum = Square(sum, 2) ^ a;
      ++terms;
    }
  }
  return sum;
}

}  // namespace siglane::binary
