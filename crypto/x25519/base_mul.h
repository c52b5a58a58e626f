// Public keys from a table, on the twisted Edwards form of the curve,
// -x^2 + y^2 = 1 + d x^2 y^2, where u = (1 + y)/(1 - y). Its addition law has
// no exceptional case. No branch and no address depends on the scalar.

#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "crypto/ec/digits.h"
#include "crypto/ec/field.h"
#include "crypto/x25519/ladder.h"
#include "crypto/x25519/words_scalar.h"

namespace siglane::x25519 {
namespace {

// From RFC 7748, section 4.1. The base point has u = 9, and this order.
inline constexpr Int256 kEdwardsD = {{0x75eb4dca135978a3, 0x00700a4d4141d8ab,
                                      0x8cc740797779e898, 0x52036cee2b6ffe73}};
inline constexpr Int256 kBaseX = {{0xc9562d608f25d51a, 0x692cc7609525a7b2,
                                   0xc0a4e231fdd6dc5c, 0x216936d3cd6e53fe}};
inline constexpr Int256 kBaseY = {{0x6666666666666658, 0x6666666666666666,
                                   0x6666666666666666, 0x6666666666666666}};
inline constexpr Int256 kBaseOrder = {
    {0x5812631a5cf5d3ed, 0x14def9dea2f79cd6, 0, 0x1000000000000000}};

// (X/Z, Y/Z), with T Z = X Y.
template <class W>
struct Extended {
  ProductOf<W> x, y, z, t;
};

// An affine point as the addition wants it: y + x, y - x and 2 d x y.
template <class W>
struct Addend {
  Fe51<W> plus, minus, product;
};

// p += q in seven products (Hisil, Wong, Carter and Dawson, 2008).
template <class W>
[[gnu::noinline]] void Add(Extended<W>& p, const Addend<W>& q) {
  const auto a = (p.y - p.x) * q.minus;
  const auto b = (p.y + p.x) * q.plus;
  const auto c = p.t * q.product;
  const auto d = p.z + p.z;
  const auto e = Operand(b - a);
  const auto f = Operand(d - c);
  const auto g = Operand(d + c);
  const auto h = Operand(b + a);
  p = {e * f, g * h, f * g, e * h};
}

template <class W>
Extended<W> Neutral() {
  const auto one = ProductOf<W>::Broadcast({{1}});
  return {{}, one, one, {}};
}

// A clamped scalar is 8m with m below the order, so the table is of 8B: entry
// (i, j) is (2j + 1) 2^(5i) 8B, for the digits of crypto/ec/digits.h.
template <class W>
class BaseTable {
 public:
  static constexpr size_t kWidth = 5;
  static constexpr size_t kWindows = 51;
  static constexpr size_t kEntries = 16;

  BaseTable() {
    Point base = {S::Broadcast(kBaseX), S::Broadcast(kBaseY), ec::One<S>()};
    base.t = ec::Product(base.x, base.y);
    for (int i = 0; i < 3; ++i) base = Twice(base);

    for (auto& row : rows_) {
      const Point twice = Twice(base);
      const Addend<ScalarWords> step = ToAddend(twice, ec::Inverse(twice.z));
      Point multiples[kEntries] = {base};
      for (size_t j = 1; j < kEntries; ++j) {
        multiples[j] = multiples[j - 1];
        Add(multiples[j], step);
      }
      S prefix[kEntries];
      ec::InvertEach(
          kEntries, prefix, [&](size_t j) { return multiples[j].z; },
          [&](size_t first, size_t size, const S* inverses) {
            for (size_t j = first; j < first + size; ++j) {
              SetLane(row[j / W::kLanes], j % W::kLanes,
                      ToAddend(multiples[j], inverses[j - first]));
            }
          });
      base = twice;
      for (size_t i = 1; i < kWidth; ++i) base = Twice(base);
    }
  }

  // Reads the whole row.
  void Lookup(size_t window, const ec::Digit<typename W::Word>& digit,
              Addend<W>& found) const {
    Addend<W> entry;
    W::template Lookup<kEntries>(rows_[window], digit.index, entry);
    const typename W::Mask negative = W::MaskFromBit(digit.negative);
    found = {Select(negative, entry.minus, entry.plus),
             Select(negative, entry.plus, entry.minus),
             Select(negative, Reduce(-entry.product), entry.product)};
  }

 private:
  // The table is built one point at a time.
  using S = Fe51<ScalarWords>;
  using Point = Extended<ScalarWords>;

  static Point Twice(const Point& p) {
    const S xx = ec::Product(p.x, p.x);
    const S yy = ec::Product(p.y, p.y);
    const S xy = ec::Product(p.x, p.y);
    const S zz = ec::Product(p.z, p.z);
    const S e = Reduce(xy + xy);
    const S g = Reduce(yy - xx);
    const S f = Reduce(zz + zz - g);
    const S h = Reduce(yy + xx);
    return {ec::Product(e, f), ec::Product(g, h), ec::Product(f, g),
            ec::Product(e, h)};
  }

  static Addend<ScalarWords> ToAddend(const Point& p, const S& z_inverse) {
    const S x = ec::Product(p.x, z_inverse);
    const S y = ec::Product(p.y, z_inverse);
    const S dxy = ec::Product(ec::Product(x, y), S::Broadcast(kEdwardsD));
    return {Reduce(y + x), Reduce(y - x), Reduce(dxy + dxy)};
  }

  static void SetLane(Addend<W>& to, size_t lane,
                      const Addend<ScalarWords>& from) {
    for (int i = 0; i < kLimbCount; ++i) {
      W::SetLane(to.plus.limb[i], lane, from.plus.limb[i]);
      W::SetLane(to.minus.limb[i], lane, from.minus.limb[i]);
      W::SetLane(to.product.limb[i], lane, from.product.limb[i]);
    }
  }

  Addend<W> rows_[kWindows][kEntries / W::kLanes] = {};
};

// A fault in the table or the arithmetic is all but sure to leave the curve,
// and then the quotient is zero.
template <class W>
Quotient<Fe51<W>> ToMontgomeryForm(const Extended<W>& p) {
  using F = Fe51<W>;
  const auto square = [](const ProductOf<W>& a) {
    return ec::Product(Reduce(a), Reduce(a));
  };
  const typename W::Mask on_curve =
      IsZero(square(p.y) - square(p.x) - square(p.z) -
             ec::Product(square(p.t), F::Broadcast(kEdwardsD)));
  return {Select(on_curve, Reduce(p.z + p.y), F{}), Reduce(p.z - p.y)};
}

inline Int256 ClampedOverEight(const Int256& k) {
  constexpr uint64_t kTop = uint64_t{1} << 59;
  Int256 eighth = ShiftRight(k, 3);
  eighth.word[3] = (eighth.word[3] & (kTop - 1)) | kTop;
  return eighth;
}

// u becomes X25519(scalar, 9), or zero after a fault.
template <class W>
size_t MultiplyBase(absl::Span<Job> jobs, ec::Arena arena) {
  using F = Fe51<W>;
  using T = BaseTable<W>;
  static const T kTable;
  const size_t size = arena.remaining();
  const size_t groups = ec::Groups<F>(jobs.size());
  auto* words = arena.Take<ec::ScalarWords<F>>(groups);
  auto* sums = arena.Take<Extended<W>>(groups);
  auto* quotients = arena.Take<Quotient<Fe51<W>>>(groups);

  for (size_t g = 0; g < groups; ++g) {
    ec::LoadOddScalars<F>(
        [&](size_t lane) {
          return ClampedOverEight(
              ec::ScalarOf<F>(jobs[ec::ItemAt<F>(g, lane, jobs.size())]));
        },
        kBaseOrder, words[g]);
    sums[g] = Neutral<W>();
  }
  // Window by window, so that a row is read from the L1 cache.
  Addend<W> term;
  for (size_t window = 0; window < T::kWindows; ++window) {
    for (size_t g = 0; g < groups; ++g) {
      kTable.Lookup(window,
                    ec::DigitAt(words[g].word, window, T::kWindows, T::kWidth),
                    term);
      Add(sums[g], term);
    }
  }
  for (size_t g = 0; g < groups; ++g) quotients[g] = ToMontgomeryForm(sums[g]);
  StoreQuotients(quotients, jobs, arena);
  return size - arena.remaining();
}

}  // namespace
}  // namespace siglane::x25519
