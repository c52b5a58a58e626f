// A curve as the algorithms here take it: its constants and its memory, in
// types of its own size, and its two fields on one instruction set.

#pragma once

#include <cstddef>
#include <cstdint>

#include "crypto/curves/curve.h"
#include "crypto/ec/field.h"
#include "crypto/ec/types.h"

namespace siglane::ec {
namespace {

template <const Curve& kCurve, Number Curve::* kWhich>
struct Modulus {
  using Int = Integer<kCurve.words()>;
  static constexpr int kBits = kCurve.bits;
  static constexpr Int kValue = Resize<Int>(kCurve.*kWhich);
};

// An affine point on whole cache lines, in the Montgomery form of the back end
// that wrote it.
template <class Int>
struct alignas(64) PackedPoint {
  Int x;
  Int y;
};

// Two integers in a row: a key's x and y, or a VerifyJob's u1 and u2.
template <class Int>
Int* PairAt(uint64_t* words) {
  return reinterpret_cast<Int*>(words);
}
template <class Int>
const Int* PairAt(const uint64_t* words) {
  return reinterpret_cast<const Int*>(words);
}

// One of crypto/secret/slots.h, as a nonce.
template <class Int>
struct Nonce {
  Int k;
  Int k_inverse;
  Int r;
};

template <const Curve& kOf, class Isa>
struct CurveOver {
  using Field = typename Isa::template Residue<Modulus<kOf, &Curve::p>>;
  using Scalars = typename Isa::template Residue<Modulus<kOf, &Curve::n>>;
  using Int = typename Field::Int;
  static constexpr const Curve& kCurve = kOf;
  static constexpr Int kB = Resize<Int>(kOf.b);

  static constexpr size_t Windows(size_t width) {
    return (kBits + width - 1) / width;
  }

  static PackedPoint<Int>& Entry(const Table& table, size_t window,
                                 size_t index) {
    constexpr size_t kPerBlock = Table::EntriesPerBlock(kOf);
    static_assert(kPerBlock * sizeof(PackedPoint<Int>) <= sizeof(TableBlock));
    const size_t flat = (window << (table.width - 1)) + index;
    return reinterpret_cast<PackedPoint<Int>*>(
        table.blocks[flat / kPerBlock])[flat % kPerBlock];
  }

  static PackedPoint<Int>* SmallRow(const Table& table, size_t row) {
    return reinterpret_cast<PackedPoint<Int>*>(table.blocks[0]) +
           (row << (Table::kSmallWidth - 1));
  }

  // How many of a verification's terms come from the key's table.
  static size_t Terms(const Table* table) {
    if (table == nullptr) return 0;
    return table->width == Table::kSmall
               ? Table::kSmallRows * Table::SmallSteps(kOf)
               : Windows(table->width);
  }

 private:
  static constexpr size_t kBits = kOf.bits;

  static_assert(PrimeField<Field> && PrimeField<Scalars>);
  static_assert(
      [] {
        Number unused;
        bool fits = SubBorrow(kOf.n, kOf.p, unused) == 1 && BitOf(kOf.p, 1);
        for (size_t i = 1; i <= 8; ++i) fits &= BitOf(kOf.n, kBits - i);
        return fits;
      }(),
      "the curve is not as Curve::Form::kWeierstrass says");
};

}  // namespace
}  // namespace siglane::ec
