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

// Scalars that have broken other libraries, and those whose digits are extreme
// or whose last addition is a doubling, at some width.
std::vector<Number> AwkwardScalars(const Modulo& n) {
  std::vector<Number> scalars;
  for (int i = 1; i <= 130; ++i) {
    scalars.push_back(n.Of(i));
    scalars.push_back(n.Of(-i));
  }
  for (int bits = 8; bits < n.bits; bits += 13) {
    scalars.push_back(n.Of(1, bits));
    scalars.push_back(n.Subtract(n.Of(1, bits), n.Of(1)));
  }
  for (int digit = 1; digit < 32; digit += 2)
    scalars.push_back(n.Of(digit, n.bits - 3));
  std::mt19937_64 random(1);
  for (int i = 0; i < 40; ++i) scalars.push_back(n.Lumpy(random));
  std::erase(scalars, Number{});
  return scalars;
}

std::vector<ec::PointJob> JobsFor(absl::Span<const Number> scalars) {
  std::vector<ec::PointJob> jobs;
  for (const Number& k : scalars) jobs.push_back({.scalar = k.word});
  return jobs;
}

class Arithmetic : public BackendTest {
 protected:
  ec::Arena arena() const { return ec::Arena(memory_.bytes()); }

  int RadixBits(const Modulo& m) const {
    return m.modulus == n_.modulus ? kernels().scalar_radix_bits
                                   : kernels().radix_bits;
  }

  ec::PointJob EntryOf(const KeyTable& table, size_t i, size_t j) const {
    const size_t flat = (i << (table.width - 1)) + j;
    const size_t per_block = KeyTable::EntriesPerBlock(curve_);
    const size_t words = curve_.words();
    const uint64_t* entry =
        reinterpret_cast<const uint64_t*>(table.blocks[flat / per_block]) +
        flat % per_block * ((2 * words + 7) / 8 * 8);
    return {.x = Number::FromWords({entry, words}),
            .y = Number::FromWords({entry + words, words})};
  }

  // Entry (i, j) must be (2j + 1) 2^(width i) times the point.
  void ExpectEntry(const KeyTable& table, const PublicKey& point, size_t i,
                   int j) {
    const Number radix = p_.Of(1, kernels().radix_bits);
    const PublicKey want =
        Combine({}, n_.Of(2 * j + 1, table.width * i), &point).value();
    ASSERT_EQ(EntryOf(table, i, j).x, p_.Multiply(want.x(), radix))
        << i << ", " << j;
    ASSERT_EQ(EntryOf(table, i, j).y, p_.Multiply(want.y(), radix))
        << i << ", " << j;
  }

  void Build(const std::vector<PublicKey>& keys,
             const std::vector<OwnedTable>& owned) {
    std::vector<const PublicKey*> pointers;
    std::vector<KeyTable> tables;
    for (size_t i = 0; i < keys.size(); ++i) {
      pointers.push_back(&keys[i]);
      tables.push_back(owned[i].table());
    }
    VerifyWorkspace workspace;
    backend().BuildTablesVartime(pointers, tables, workspace);
  }

 private:
  HugePages memory_ = HugePages::Require(PublicArenaBytes(curve_));
};
SIGLANE_ON_EVERY_BACKEND(Arithmetic);

TEST_P(Arithmetic, FieldsAgreeWithBigNumbers) {
  for (const Modulo& m : {p_, n_}) {
    // The number of edges is odd, so each visits every lane.
    std::vector<Number> a;
    std::vector<Number> b;
    const std::vector<Number> edges = m.Edges();
    for (const Number& x : edges) {
      a.insert(a.end(), edges.size(), x);
      b.insert(b.end(), edges.begin(), edges.end());
    }
    std::mt19937_64 random(2);
    for (int i = 0; i < 3000; ++i) {
      a.push_back(i % 4 == 0 ? m.Random(random) : m.Lumpy(random));
      b.push_back(i % 3 == 0 ? m.Random(random) : m.Lumpy(random));
    }

    const Number unit = m.Divide(m.Of(1), m.Of(1, RadixBits(m)));
    const Number half = m.Divide(m.Of(1), m.Of(2));
    const auto product = [&](const Number& x, const Number& y) {
      return m.Multiply(m.Multiply(x, y), unit);
    };
    using Rule = std::function<Number(const Number&, const Number&)>;
    const std::map<FieldOp, Rule> rules = {
        {FieldOp::kAdd, [&](auto& x, auto& y) { return m.Add(x, y); }},
        {FieldOp::kSubtract,
         [&](auto& x, auto& y) { return m.Subtract(x, y); }},
        {FieldOp::kNegate, [&](auto& x, auto&) { return m.Subtract({}, x); }},
        {FieldOp::kHalve, [&](auto& x, auto&) { return m.Multiply(x, half); }},
        {FieldOp::kMultiply, product},
        {FieldOp::kSquare, [&](auto& x, auto&) { return product(x, x); }},
        {FieldOp::kIsZeroDifference,
         [](auto& x, auto& y) { return Number{{x == y}}; }},
        {FieldOp::kLazyFormula, [&](auto& x, auto& y) {
           const Number left = m.Multiply({{4}}, m.Subtract(x, y));
           return m.Subtract(product(left, left),
                             m.Multiply({{8}}, product(m.Add(x, y), x)));
         }}};
    std::vector<Number> got(a.size());
    for (const auto& [op, rule] : rules) {
      kernels().field_op(op, m.modulus == n_.modulus, a, b,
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
  for (const Modulo& m : {p_, n_}) {
    std::vector<Number> a = m.Edges();
    std::erase(a, Number{});
    std::vector<Number> got(a.size());
    kernels().field_op(FieldOp::kInvert, m.modulus == n_.modulus, a, a,
                       absl::MakeSpan(got));
    for (size_t i = 0; i < a.size(); ++i) {
      EXPECT_EQ(m.Multiply(got[i], a[i]), m.Of(1, 2 * RadixBits(m))) << a[i];
    }
  }
}

template <size_t N>
void ExpectInverses(const Modulo& m) {
  std::mt19937_64 random(3);
  const auto invert = [&](const Number& a) {
    const auto value = Resize<Integer<N>>(a);
    const auto modulus = Resize<Integer<N>>(m.modulus);
    const auto inverse = Resize<Number>(field::ModularInverse(value, modulus));
    EXPECT_EQ(Resize<Number>(field::ModularInverseVartime(value, modulus)),
              inverse)
        << a;
    return inverse;
  };
  std::vector<Number> values = m.Edges();
  for (int bits = 0; bits < m.bits; ++bits) values.push_back(m.Of(1, bits));
  for (size_t i = 0; i < 160000 / N / N; ++i) {
    values.push_back(i % 2 == 0 ? m.Random(random) : m.Lumpy(random));
  }
  for (const Number& a : values) {
    const Number inverse = invert(a);
    ASSERT_NE(MaskIfLess(inverse, m.modulus), 0U) << a;
    ASSERT_EQ(m.Multiply(inverse, a), Number{{a != Number{}}}) << a;
  }
  EXPECT_EQ(invert({}), Number{});
}

TEST(ModularInverse, AgreesWithBigNumbers) {
  ExpectInverses<4>(kModP);
  ExpectInverses<4>(kModN);
  ExpectInverses<6>({kP384.p, 384});
  ExpectInverses<6>({kP384.n, 384});
  ExpectInverses<9>({kP521.p, 521});
  ExpectInverses<9>({kP521.n, 521});
}

// The batch size decides how many additions are affine, so every mix is tried.
TEST_P(Arithmetic, MultipliesTheGenerator) {
  const std::vector<Number> scalars = AwkwardScalars(n_);
  std::vector<PublicKey> want;
  want.reserve(scalars.size());
  for (const Number& k : scalars) want.push_back(TimesG(k));
  const size_t lanes = kernels().lanes;
  for (const size_t size : {lanes, 3 * lanes - 1, 7 * lanes, scalars.size()}) {
    for (size_t first = 0; first < scalars.size(); first += size) {
      const auto part = absl::MakeSpan(scalars).subspan(first, size);
      std::vector<ec::PointJob> got = JobsFor(part);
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
  const std::vector<Number> scalars = AwkwardScalars(n_);
  for (const size_t size : {3, 101}) {
    for (size_t first = 0; first < scalars.size(); first += size) {
      const auto part = absl::MakeSpan(scalars).subspan(first, size);
      std::vector<ec::PointJob> points;
      std::vector<PublicKey> want;
      for (const Number& k : part) {
        const Number d = n_.Random(random);
        const PublicKey point = TimesG(d);
        points.push_back({k.word, point.x(), point.y()});
        want.push_back(TimesG(n_.Multiply(k, d)));
      }
      kernels().multiply_vartime(absl::MakeSpan(points), arena());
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
  std::vector<Number> scalars;
  for (int j = 0; j < 64; ++j) {
    const int top = static_cast<int>(KeyTable::Windows(curve_, 7)) - 1;
    Number k = n_.Of(2 * (j % (1 << (n_.bits - 7 * top - 1))) + 1, 7 * top);
    for (int window = 0; window < top; ++window) {
      k = n_.Add(k, n_.Of(-(2 * j + 1), 7 * window));
    }
    scalars.push_back(k);
  }
  std::vector<ec::PointJob> got = JobsFor(scalars);
  kernels().multiply_generator(absl::MakeSpan(got), arena());
  for (size_t j = 0; j < scalars.size(); ++j)
    EXPECT_EQ(got[j].x, TimesG(scalars[j]).x()) << j;
}

// The chord through two points of the curve gives their sum, so OpenSSL's first
// entry of a row, and its step, vouch for each next one.
TEST_P(Arithmetic, VerifyingTableIsRightInEveryEntry) {
  const KeyTable& table = kernels().generator_table();
  const Modulo& m = p_;
  const Number radix = m.Of(1, kernels().radix_bits);
  for (size_t i = 0; i < KeyTable::Windows(curve_, table.width); ++i) {
    ExpectEntry(table, TimesG({{1}}), i, 0);
    const PublicKey step = TimesG(n_.Of(2, table.width * i));
    const Number x = m.Multiply(step.x(), radix);
    const Number y = m.Multiply(step.y(), radix);
    for (int j = 1; j < 1 << (table.width - 1); ++j) {
      const auto last = EntryOf(table, i, j - 1);
      const auto next = EntryOf(table, i, j);
      const Number dx = m.Subtract(last.x, x);
      const Number dy = m.Subtract(last.y, y);
      ASSERT_EQ(m.Multiply(m.Add(m.Add(next.x, last.x), x), m.Multiply(dx, dx)),
                m.Multiply(m.Multiply(dy, dy), radix))
          << i << ", " << j;
      ASSERT_EQ(m.Multiply(m.Add(next.y, y), dx),
                m.Multiply(m.Subtract(x, next.x), dy))
          << i << ", " << j;
    }
  }
}

TEST_P(Arithmetic, BuildsMoreSmallTablesThanAKernelTakes) {
  std::vector<PublicKey> keys;
  std::vector<OwnedTable> owned;
  for (uint64_t i = 1; i <= kMaxSmallTableJobs + 3; ++i) {
    keys.push_back(TimesG({{i}}));
    owned.emplace_back(curve_, KeyTable::kSmall);
  }
  Build(keys, owned);
  const Number radix = p_.Of(1, kernels().radix_bits);
  for (size_t key = 0; key < keys.size(); ++key) {
    const size_t row = key % KeyTable::kSmallRows;
    const size_t j = key / KeyTable::kSmallRows % 16;
    const PublicKey want = TimesG(
        n_.Of((key + 1) * (2 * j + 1), 5 * row * KeyTable::SmallSteps(curve_)));
    EXPECT_EQ(EntryOf({5, owned[key].table().blocks}, row, j).y,
              p_.Multiply(want.y(), radix))
        << key;
  }
}

TEST_P(Arithmetic, BuildsSeveralTablesAtOnce) {
  std::mt19937_64 random(5);
  std::vector<PublicKey> keys;
  std::vector<OwnedTable> owned;
  for (const int width : {4, 6, 4, 4, 4, 8, 4, 4, 6, 4, 4, 4, 5}) {
    keys.push_back(TimesG(n_.Random(random)));
    owned.emplace_back(curve_, width);
  }
  Build(keys, owned);
  for (size_t key = 0; key < keys.size(); ++key) {
    const int width = owned[key].table().width;
    for (size_t i = 0; i < KeyTable::Windows(curve_, width); ++i) {
      ExpectEntry(owned[key].table(), keys[key], i,
                  random() % (1 << (width - 1)));
    }
  }
}

}  // namespace
}  // namespace siglane::test
