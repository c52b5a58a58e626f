// The fields, the scalar multiplications and the tables, against OpenSSL.

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <vector>

#include "crypto/backends/kernels.h"
#include "crypto/field/modular_inverse.h"
#include "crypto/huge_pages.h"
#include "tests/crypto/backends.h"
#include "tests/crypto/oracle.h"

namespace siglane::test {
namespace {

using p256::Coordinates;
using p256::FieldOp;

// Scalars that have broken other libraries, and those whose digits are extreme
// or whose last addition is a doubling, at some width.
std::vector<Int256> AwkwardScalars() {
  std::vector<Int256> scalars;
  for (int i = 1; i <= 130; ++i) {
    scalars.push_back(kModN.Of(i));
    scalars.push_back(kModN.Of(-i));
  }
  for (int bits = 8; bits < 256; bits += 13) {
    scalars.push_back(kModN.Of(1, bits));
    scalars.push_back(kModN.Subtract(kModN.Of(1, bits), kModN.Of(1)));
  }
  for (int digit = 1; digit < 32; digit += 2)
    scalars.push_back(kModN.Of(digit, 253));
  std::mt19937_64 random(1);
  for (int i = 0; i < 40; ++i) scalars.push_back(kModN.Lumpy(random));
  std::erase(scalars, Int256{});
  return scalars;
}

std::vector<p256::PointJob> JobsFor(absl::Span<const Int256> scalars) {
  std::vector<p256::PointJob> jobs;
  for (const Int256& k : scalars) jobs.push_back({.scalar = &k});
  return jobs;
}

class Arithmetic : public BackendTest {
 protected:
  ec::Arena arena() const { return ec::Arena(memory_.bytes()); }

  // Entry (i, j) must be (2j + 1) 2^(width i) times the point.
  void ExpectEntry(const KeyTable& table, const PublicKey& point, int i,
                   int j) {
    const Int256 radix = kModP.Of(1, kernels().radix_bits);
    const PublicKey want =
        Combine({}, kModN.Of(2 * j + 1, table.width * i), &point).value();
    ASSERT_EQ(table.At(i, j).x, kModP.Multiply(want.x(), radix))
        << i << ", " << j;
    ASSERT_EQ(table.At(i, j).y, kModP.Multiply(want.y(), radix))
        << i << ", " << j;
  }

 private:
  HugePages memory_ = HugePages::Require(p256::kPublicArenaBytes);
};
SIGLANE_ON_EVERY_BACKEND(Arithmetic);

TEST_P(Arithmetic, FieldsAgreeWithBigNumbers) {
  for (const Modulo& m : {kModP, kModN}) {
    // The number of edges is odd, so each visits every lane.
    std::vector<Int256> a;
    std::vector<Int256> b;
    const std::vector<Int256> edges = m.Edges();
    for (const Int256& x : edges) {
      a.insert(a.end(), edges.size(), x);
      b.insert(b.end(), edges.begin(), edges.end());
    }
    std::mt19937_64 random(2);
    for (int i = 0; i < 3000; ++i) {
      a.push_back(i % 4 == 0 ? m.Random(random) : m.Lumpy(random));
      b.push_back(i % 3 == 0 ? m.Random(random) : m.Lumpy(random));
    }

    const Int256 unit = m.Divide(m.Of(1), m.Of(1, kernels().radix_bits));
    const Int256 half = m.Divide(m.Of(1), m.Of(2));
    const auto product = [&](const Int256& x, const Int256& y) {
      return m.Multiply(m.Multiply(x, y), unit);
    };
    using Rule = std::function<Int256(const Int256&, const Int256&)>;
    const std::map<FieldOp, Rule> rules = {
        {FieldOp::kAdd, [&](auto& x, auto& y) { return m.Add(x, y); }},
        {FieldOp::kSubtract,
         [&](auto& x, auto& y) { return m.Subtract(x, y); }},
        {FieldOp::kNegate, [&](auto& x, auto&) { return m.Subtract({}, x); }},
        {FieldOp::kHalve, [&](auto& x, auto&) { return m.Multiply(x, half); }},
        {FieldOp::kMultiply, product},
        {FieldOp::kSquare, [&](auto& x, auto&) { return product(x, x); }},
        {FieldOp::kIsZeroDifference,
         [](auto& x, auto& y) { return Int256{{x == y}}; }},
        {FieldOp::kLazyFormula, [&](auto& x, auto& y) {
           const Int256 left = m.Multiply({{4}}, m.Subtract(x, y));
           return m.Subtract(product(left, left),
                             m.Multiply({{8}}, product(m.Add(x, y), x)));
         }}};
    std::vector<Int256> got(a.size());
    for (const auto& [op, rule] : rules) {
      kernels().field_op(op, m.modulus == kModN.modulus, a, b,
                         absl::MakeSpan(got));
      for (size_t i = 0; i < a.size(); ++i) {
        ASSERT_EQ(got[i], rule(a[i], b[i]))
            << "operation " << static_cast<int>(op) << " on " << a[i] << ", "
            << b[i];
      }
    }
  }
}

TEST_P(Arithmetic, LanesShareAnInversion) {
  for (const Modulo& m : {kModP, kModN}) {
    std::vector<Int256> a = m.Edges();
    std::erase(a, Int256{});
    std::vector<Int256> got(a.size());
    kernels().field_op(FieldOp::kInvert, m.modulus == kModN.modulus, a, a,
                       absl::MakeSpan(got));
    for (size_t i = 0; i < a.size(); ++i) {
      EXPECT_EQ(m.Multiply(got[i], a[i]), m.Of(1, 2 * kernels().radix_bits))
          << a[i];
    }
  }
}

TEST(ModularInverse, AgreesWithBigNumbers) {
  std::mt19937_64 random(3);
  for (const Modulo& m : {kModP, kModN}) {
    std::vector<Int256> values = m.Edges();
    for (int bits = 0; bits < 256; ++bits) values.push_back(m.Of(1, bits));
    for (int i = 0; i < 10000; ++i) {
      values.push_back(i % 2 == 0 ? m.Random(random) : m.Lumpy(random));
    }
    for (const Int256& a : values) {
      const Int256 inverse = ModularInverse(a, m.modulus);
      ASSERT_NE(MaskIfLess(inverse, m.modulus), 0U) << a;
      ASSERT_EQ(m.Multiply(inverse, a), Int256{{a != Int256{}}}) << a;
    }
    EXPECT_EQ(ModularInverse({}, m.modulus), Int256{});
  }
}

// The batch size decides how many additions are affine, so every mix is tried.
TEST_P(Arithmetic, MultipliesTheGenerator) {
  const std::vector<Int256> scalars = AwkwardScalars();
  std::vector<PublicKey> want;
  want.reserve(scalars.size());
  for (const Int256& k : scalars) want.push_back(TimesG(k));
  const size_t lanes = kernels().lanes;
  for (const size_t size : {lanes, 3 * lanes - 1, 7 * lanes, scalars.size()}) {
    for (size_t first = 0; first < scalars.size(); first += size) {
      const auto part = absl::MakeSpan(scalars).subspan(first, size);
      std::vector<p256::PointJob> got = JobsFor(part);
      kernels().multiply_generator(absl::MakeSpan(got), arena());
      for (size_t i = 0; i < part.size(); ++i) {
        ASSERT_EQ(got[i].x, want[first + i].x())
            << part[i] << " among " << size;
        ASSERT_EQ(got[i].y, want[first + i].y())
            << part[i] << " among " << size;
      }
    }
  }
}

// Fewer than four points use narrower windows.
TEST_P(Arithmetic, MultipliesAnyPoint) {
  std::mt19937_64 random(4);
  const std::vector<Int256> scalars = AwkwardScalars();
  for (const size_t size : {3, 61}) {
    for (size_t first = 0; first < scalars.size(); first += size) {
      const auto part = absl::MakeSpan(scalars).subspan(first, size);
      std::vector<Coordinates> points;
      std::vector<PublicKey> want;
      for (const Int256& k : part) {
        const Int256 d = kModN.Random(random);
        const PublicKey point = TimesG(d);
        points.push_back({point.x(), point.y()});
        want.push_back(TimesG(kModN.Multiply(k, d)));
      }
      kernels().multiply_vartime(part, absl::MakeSpan(points), arena());
      for (size_t i = 0; i < part.size(); ++i) {
        ASSERT_EQ(points[i].x, want[i].x()) << part[i] << " among " << size;
        ASSERT_EQ(points[i].y, want[i].y()) << part[i] << " among " << size;
      }
    }
  }
}

// Scalar j has the digit 2j + 1 in every window that it can, so together they
// read the whole signing table, and a wrong entry would show.
TEST_P(Arithmetic, SigningTableIsRightInEveryEntry) {
  std::vector<Int256> scalars;
  for (int j = 0; j < 64; ++j) {
    Int256 k = kModN.Of(2 * (j % 8) + 1, 252);
    for (int window = 0; window < 36; ++window) {
      k = kModN.Add(k, kModN.Of(-(2 * j + 1), 7 * window));
    }
    scalars.push_back(k);
  }
  std::vector<p256::PointJob> got = JobsFor(scalars);
  kernels().multiply_generator(absl::MakeSpan(got), arena());
  for (size_t j = 0; j < scalars.size(); ++j)
    EXPECT_EQ(got[j].x, TimesG(scalars[j]).x()) << j;
}

// The chord through two points of the curve gives their sum, so OpenSSL's first
// entry of a row, and its step, vouch for each next one.
TEST_P(Arithmetic, VerifyingTableIsRightInEveryEntry) {
  const KeyTable& table = kernels().generator_table();
  const Modulo& m = kModP;
  const Int256 radix = m.Of(1, kernels().radix_bits);
  for (int i = 0; i < KeyTable::Windows(table.width); ++i) {
    ExpectEntry(table, TimesG({{1}}), i, 0);
    const PublicKey step = TimesG(kModN.Of(2, table.width * i));
    const Int256 x = m.Multiply(step.x(), radix);
    const Int256 y = m.Multiply(step.y(), radix);
    for (int j = 1; j < 1 << (table.width - 1); ++j) {
      const auto& last = table.At(i, j - 1);
      const auto& next = table.At(i, j);
      const Int256 dx = m.Subtract(last.x, x);
      const Int256 dy = m.Subtract(last.y, y);
      ASSERT_EQ(m.Multiply(m.Add(m.Add(next.x, last.x), x), m.Multiply(dx, dx)),
                m.Multiply(m.Multiply(dy, dy), radix))
          << i << ", " << j;
      ASSERT_EQ(m.Multiply(m.Add(next.y, y), dx),
                m.Multiply(m.Subtract(x, next.x), dy))
          << i << ", " << j;
    }
  }
}

TEST_P(Arithmetic, BuildsSeveralTablesAtOnce) {
  std::mt19937_64 random(5);
  std::vector<PublicKey> keys;
  std::vector<OwnedTable> owned;
  for (const int width : {4, 6, 4, 4, 4, 8, 4, 4, 6, 4, 4, 4, 5}) {
    keys.push_back(TimesG(kModN.Random(random)));
    owned.emplace_back(width);
  }
  std::vector<const PublicKey*> pointers;
  std::vector<KeyTable> tables;
  for (size_t i = 0; i < keys.size(); ++i) {
    pointers.push_back(&keys[i]);
    tables.push_back(owned[i].table());
  }
  VerifyWorkspace workspace;
  backend().BuildTablesVartime(pointers, tables, workspace);
  for (size_t key = 0; key < keys.size(); ++key) {
    const int width = tables[key].width;
    for (int i = 0; i < KeyTable::Windows(width); ++i) {
      ExpectEntry(tables[key], keys[key], i, random() % (1 << (width - 1)));
    }
  }
}

}  // namespace
}  // namespace siglane::test
