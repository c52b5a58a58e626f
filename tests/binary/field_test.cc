#include "crypto/binary/field.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "crypto/binary/curves.h"
#include "crypto/binary/group.h"
#include "crypto/huge_pages.h"
#include "tests/binary/openssl_curve.h"

namespace siglane::test {
namespace {

using binary::Bits;
using binary::Field;
using binary::PlainCurve;
using binary::operator^;

// About half of its coefficients are ones, and so is that of z^(m - 1).
Curve WithDensePolynomial(size_t degree, std::mt19937_64& random) {
  Curve curve = {.form = Curve::Form::kBinary, .bits = degree};
  do {
    curve.p = RandomBits(random, degree);
    curve.p.word[0] |= 1;
    curve.p.word[degree / 64] |= uint64_t{3} << (degree % 64 - 1);
  } while (!PlainCurve(curve).HasIrreduciblePolynomialVartime());
  return curve;
}

// OpenSSL's curves take five terms at most, but its products take any.
Bits OpenSslProduct(const Curve& curve, const Bits& a, const Bits& b) {
  const SharedBignum product = ToBignum();
  EXPECT_TRUE(BN_GF2m_mod_mul(product.get(), ToBignum(Resize<Number>(a)).get(),
                              ToBignum(Resize<Number>(b)).get(),
                              ToBignum(curve.p).get(), BignumContext()));
  return Resize<Bits>(FromBignum(product.get()));
}

// Runs of ones that end at each word's edges, and random ones.
std::vector<Bits> Elements(size_t degree, std::mt19937_64& random) {
  std::vector<Bits> elements = {{}};
  Bits ones = {};
  for (size_t i = 0; i < degree; ++i) {
    Bits bit = {};
    bit.word[i / 64] = uint64_t{1} << i % 64;
    ones = ones ^ bit;
    if (i % 64 == 0 || i % 64 == 63 || i + 1 == degree) {
      elements.insert(elements.end(), {bit, ones});
    }
  }
  for (int i = 0; i < 8; ++i) {
    elements.push_back(Resize<Bits>(RandomBits(random, degree)));
  }
  return elements;
}

class BinaryField : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (!GetParam() && !binary::CarrylessField(binary::FieldKind::k163)) {
      GTEST_SKIP() << "this CPU has no carry-less multiplication";
    }
  }

  void Check(const Curve& curve) {
    SCOPED_TRACE(curve.bits);
    const Field field(curve, GetParam());
    const PlainCurve plain(curve);
    const std::vector<Bits> elements = Elements(curve.bits, random_);
    for (const Bits& a : elements) {
      const Bits own = field.FromPlain(a);
      for (const Bits& b : elements) {
        const Bits want = OpenSslProduct(curve, a, b);
        ASSERT_EQ(field.Multiply(own, field.FromPlain(b)),
                  field.FromPlain(want));
        ASSERT_EQ(plain.MultiplyVartime(a, b), want);
      }
      ASSERT_EQ(field.ToPlain(own), a);
      ASSERT_EQ(field.ToPlain(field.Square(own)), OpenSslProduct(curve, a, a));

      const Bits inverse = field.ToPlain(field.Invert(own));
      ASSERT_EQ(inverse, plain.InverseVartime(a));
      ASSERT_EQ(OpenSslProduct(curve, a, inverse), Bits{{a != Bits{}}});

      // h^2 + h has trace 0, and 1 has trace 1, so this pins down both.
      const Bits h = field.ToPlain(field.HalfTrace(own));
      ASSERT_EQ(OpenSslProduct(curve, h, h) ^ h ^ a, Bits{{field.Trace(own)}});
    }
  }

  std::mt19937_64 random_{163};
};

TEST_P(BinaryField, NamedPolynomialsAgreeWithOpenSsl) {
  for (const Curve* curve : {&kSect163k1, &kSect193r1, &kSect233k1}) {
    Check(*curve);
    Check(Curve(*curve));  // A copy counts as generic.
  }
}

TEST_P(BinaryField, DensePolynomialsAgreeWithOpenSsl) {
  for (const size_t degree : {163, 191, 193, 251}) {
    Check(WithDensePolynomial(degree, random_));
  }
}

// The coefficients of these two are 0 or 1, so every polynomial of their degree
// gives a curve with their order.
TEST_P(BinaryField, TheLadderWorksOverADensePolynomial) {
  const HugePages scratch = HugePages::Require(64 << 10);
  for (const Curve* named : {&kSect163k1, &kSect233k1}) {
    Curve curve = *named;
    curve.p = WithDensePolynomial(curve.bits, random_).p;
    const PlainCurve plain(curve);
    const binary::Group group(curve, GetParam());
    int in_subgroup = 0, outside = 0;
    while (in_subgroup < 3 || outside < 3) {
      const Number x = RandomBits(random_, curve.bits);
      const Number y = group.SolveForY(x, true);
      const PlainCurve::Point point = {Resize<Bits>(x), Resize<Bits>(y)};
      if (!plain.IsOnCurveVartime(point)) continue;
      ASSERT_EQ(point.y, plain.SolveForYVartime(point.x, true));
      const bool inside = !plain.MultipleVartime(curve.n, point);
      ASSERT_EQ(group.IsOnCurveVartime(x, y), inside);
      ++(inside ? in_subgroup : outside);
      if (!inside) continue;

      const Number k = RandomBits(random_, curve.order_bits - 1);
      ec::PointJob job = {k.word, x, y};
      group.MultiplyPoints({&job, 1}, ec::Arena(scratch.bytes()));
      const PlainCurve::Point got = {Resize<Bits>(job.x), Resize<Bits>(job.y)};
      ASSERT_EQ(got, plain.MultipleVartime(k, point));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, BinaryField, testing::Bool(), [](const auto& one) {
  return one.param ? "portable" : "carryless";
});

}  // namespace
}  // namespace siglane::test
