#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "crypto/backends/kernels.h"
#include "tests/crypto/backends.h"
#include "tests/crypto/oracle.h"
#include "tests/support/openssl_key.h"

namespace siglane::test {
namespace {

// No table, and those of the cache.
constexpr int kWidths[] = {0, KeyTable::kSmall, 4, 6, 8, 10};

// The values of k's digits, from their definition.
std::vector<Number> Terms(const Modulo& n, const Number& k, int width) {
  const bool odd = (k.word[0] & 1) != 0;
  const Number bits = odd ? k : n.Subtract({}, k);
  const int windows = (n.bits + width - 1) / width;
  std::vector<Number> terms;
  for (int i = 0; i < windows; ++i) {
    int64_t digit = 0;
    for (int j = 0; j < width; ++j) {
      const int at = i * width + j + 1;
      const bool set =
          at == windows * width ||
          (at < n.bits && (bits.word[at / 64] >> at % 64 & 1) != 0);
      digit += set ? 1 << j : -(1 << j);
    }
    terms.push_back(n.Of(odd ? digit : -digit, i * width));
  }
  return terms;
}

class Verifying : public BackendTest {
 protected:
  struct Case {
    VerifyItem item;
    const KeyTable* table;
    bool want;
  };

  // OpenSSL decides what is wanted.
  Case Make(const PublicKey& key, const Digest& digest,
            const Signature& signature, int width) {
    const VerifyItem item = {&keys_.emplace_back(key), digest, signature};
    const KeyTable* table = nullptr;
    if (width != 0) {
      table = &tables_.try_emplace({key.Point(), width}, backend(), key, width)
                   .first->second.table();
    }
    return {item, table, OpenSslAccepts(item)};
  }

  // A signature under d*G whose verification computes with u1 and u2. It is
  // valid unless the sum is infinity, or SM2 has no such signature.
  Case Forcing(const Number& u1, const Number& u2, const Number& d, int width) {
    const PublicKey key = TimesG(d);
    const std::optional<PublicKey> sum = Combine(u1, u2, &key);
    const VerifyItem item =
        ItemWith(key, u1, u2, sum ? sum->x() : n_.Random(random_));
    const Case made = Make(key, item.digest, item.signature, width);
    EXPECT_EQ(made.want, sum && !(curve_.sm2 && (u1 == Number{} || u1 == u2)));
    return made;
  }

  Case Ordinary(int width) {
    return Forcing(n_.Random(random_), n_.Random(random_), {{12345}}, width);
  }

  void Expect(const std::vector<Case>& cases) {
    std::vector<VerifyItem> items;
    std::vector<const KeyTable*> tables;
    const auto valid = std::make_unique<bool[]>(cases.size());
    for (const Case& one : cases) {
      valid[items.size()] = !one.want;
      items.push_back(one.item);
      tables.push_back(one.table);
    }
    backend().VerifyVartime(items, tables, {valid.get(), cases.size()},
                            workspace_);
    for (size_t i = 0; i < cases.size(); ++i) {
      ASSERT_EQ(valid[i], cases[i].want)
          << "item " << i << " of " << cases.size() << ", width "
          << (tables[i] ? tables[i]->width : 0) << ", " << items[i].signature;
    }
  }

  // Alone, then together, shifted through every lane.
  void ExpectEverywhere(std::vector<Case> cases, int width) {
    for (const Case& one : cases) Expect({one});
    for (size_t shift = 0; shift < backend().lanes(); ++shift) {
      Expect(cases);
      cases.insert(cases.begin(), Ordinary(width));
    }
    // Enough for affine ladders.
    for (size_t i = 0; width == 0 && cases.size() < 200; ++i)
      cases.push_back(cases[i]);
    if (width == 0) Expect(cases);
  }

  std::mt19937_64 random_{7};

 private:
  std::deque<PublicKey> keys_;
  std::map<std::pair<Bytes, int>, OwnedTable> tables_;
  VerifyWorkspace workspace_;
};
SIGLANE_ON_EVERY_BACKEND(Verifying);

TEST_P(Verifying, OneBadItemLeavesItsNeighboursValid) {
  const OpenSslKey signers[] = {OpenSslKey::On(curve_), OpenSslKey::On(curve_)};
  for (const int width : {0, KeyTable::kSmall, 4}) {
    std::vector<Case> good;
    for (size_t size = 0; size <= 17; ++size) {
      Expect(good);
      for (size_t bad = 0; bad < size; ++bad) {
        std::vector<Case> cases = good;
        // Alternately one that is refused at once, and one that takes a lane.
        if ((size + bad) % 2 == 0) {
          cases[bad].item.signature.s = {};
        } else {
          cases[bad].item.digest.value.word[bad % 4] ^= 1;
        }
        cases[bad].want = false;
        Expect(cases);
      }
      const OpenSslKey& signer = signers[size % 2];
      const std::string bytes = BytesOf(p_.Random(random_));
      const Digest digest = Digest::Leftmost(curve_, AsBytes(bytes));
      const std::string der = signer.SignDigest(bytes);
      good.push_back(
          Make(ParsePoint(signer.Spki()).value(), digest,
               Signature::Parse(curve_, Encoding::kDer, AsBytes(der)).value(),
               width));
      ASSERT_TRUE(good.back().want);
    }
  }
}

TEST_P(Verifying, LongBatchesOfMixedWidths) {
  std::vector<Case> some;
  some.reserve(64 + 150);
  for (int i = 0; i < 64; ++i)
    some.push_back(Ordinary(i == 0 ? 0 : kWidths[1 + i % 5]));
  for (int i = 0; i < 150; ++i) some.push_back(Ordinary(0));
  std::vector<Case> cases = some;
  while (cases.size() < kMaxVerifyJobs + 90)
    cases.push_back(some[random_() % 64]);
  for (size_t i = 0; i < cases.size(); i += 1 + random_() % 9) {
    cases[i].item.signature.r.word[0] ^= 2;
    cases[i].want = false;
  }
  Expect(cases);
}

TEST_P(Verifying, KeysOfSeveralCurvesShareABatch) {
  std::vector<Case> cases;
  for (const Curve* curve : backend().curves()) {
    if (!curve->signs()) continue;
    const Oracle oracle(*curve);
    for (uint64_t i = 1; i <= 12; ++i) {
      const Signature signature = oracle.SignatureOf({{5}}, {{i}}, {{{7}}});
      cases.push_back(Make(oracle.TimesG({{5}}), {{{i % 3 == 0 ? 8U : 7U}}},
                           signature, kWidths[i / 4]));
      ASSERT_EQ(cases.back().want, i % 3 != 0);
    }
  }
  std::ranges::shuffle(cases, random_);
  Expect(cases);
}

TEST_P(Verifying, ScalarsOutOfRangeAreInvalid) {
  for (const int width : {0, 6}) {
    const Case good = Ordinary(width);
    const auto [key, digest, signature] = good.item;
    std::vector<Case> cases = {good};
    for (const Number& bad : {Number{}, n_.modulus, p_.modulus, AllOnes()}) {
      cases.push_back(Make(*key, digest, {bad, signature.s}, width));
      cases.push_back(Make(*key, digest, {signature.r, bad}, width));
      cases.push_back(Make(*key, {}, {bad, bad}, width));
    }
    // With s = 1, s + n still fits in the curve's bits and is the same mod n.
    const Number d = {{5}};
    const Number r = SignatureOf(d, {{7}}, {}).r;
    const Number u2 = curve_.sm2 ? n_.Of(9) : r;
    const Number u1 =
        curve_.sm2 ? n_.Of(1) : n_.Subtract({{7}}, n_.Multiply(r, d));
    cases.push_back(Forcing(u1, u2, d, width));
    const VerifyItem one = cases.back().item;
    ASSERT_EQ(one.signature.s, Number{{1}});
    cases.push_back(Make(*one.key, one.digest,
                         {one.signature.r, p_.Add(n_.modulus, {{1}})}, width));
    ASSERT_FALSE(cases.back().want);
    // On SM2, r + s = n would leave the key out of the equation.
    const Number x = TimesG(signature.s).x();
    const Number negated = n_.Subtract({}, signature.s);
    cases.push_back(
        Make(*key, {n_.Subtract(negated, x)}, {negated, signature.s}, width));
    ASSERT_FALSE(cases.back().want);
    // The kernels would not see a word beyond the curve's.
    cases.push_back(good);
    cases.back().item.signature.s.word[Number::kWords - 1] |= 1UL << 63;
    cases.back().want = false;
    ExpectEverywhere(cases, width);
  }
}

TEST_P(Verifying, DigestsOfZeroAndAtLeastN) {
  const Number d = n_.Random(random_);
  for (const int width : kWidths) {
    std::vector<Case> cases;
    for (const Number& e : {Number{}, n_.modulus, p_.modulus, AllOnes()}) {
      const Signature signature = SignatureOf(d, n_.Random(random_), {e});
      cases.push_back(Make(TimesG(d), {e}, signature, width));
      ASSERT_TRUE(cases.back().want);
      cases.push_back(Make(TimesG(d), {e}, {signature.s, signature.r}, width));
    }
    ExpectEverywhere(cases, width);
  }
}

TEST_P(Verifying, ScalarsNextToZeroAndN) {
  for (const int width : kWidths) {
    std::vector<Case> cases;
    for (int i = -64; i <= 64; ++i) {
      cases.push_back(Forcing(n_.Of(i), n_.Random(random_), {{3}}, width));
      if (i != 0)
        cases.push_back(Forcing(n_.Random(random_), n_.Of(i), {{3}}, width));
    }
    Expect(cases);
    for (size_t i = 0; i < cases.size(); i += width == 0 ? 5 : 1)
      Expect({cases[i]});
  }
}

TEST_P(Verifying, EqualAndOppositeHalves) {
  for (const int width : kWidths) {
    std::vector<Case> cases;
    for (const Number& d :
         {n_.Of(1), n_.Of(-1), n_.Of(2), n_.Of(1, curve_.generator_width)}) {
      for (const Number& u2 : {n_.Of(1), n_.Random(random_)}) {
        const Number half = n_.Multiply(u2, d);
        cases.push_back(Forcing(half, u2, d, width));
        cases.push_back(Forcing(n_.Subtract({}, half), u2, d, width));
      }
    }
    ExpectEverywhere(cases, width);
  }
}

// The generator's terms join the key's sum one at a time, or already added up
// in runs of a length that depends on the batch size.
TEST_P(Verifying, APartialSumMeetsTheNextTerm) {
  const Number d = n_.Random(random_);
  const Number u1 = n_.Random(random_);
  const std::vector<Number> terms = Terms(n_, u1, curve_.generator_width);
  for (const int width : {0, KeyTable::kSmall, 8}) {
    std::vector<Case> cases;
    for (size_t run = 1; run <= 16; run *= 2) {
      Number before = {};
      for (size_t first = 0; first < terms.size(); first += run) {
        Number next = {};
        for (size_t i = first; i < std::min(first + run, terms.size()); ++i) {
          next = n_.Add(next, terms[i]);
        }
        if (first <= run || first + run >= terms.size()) {
          for (const Number& met : {next, n_.Subtract({}, next)}) {
            cases.push_back(
                Forcing(u1, n_.Divide(n_.Subtract(met, before), d), d, width));
          }
        }
        before = n_.Add(before, next);
      }
      ASSERT_EQ(before, u1);
    }
    ExpectEverywhere(cases, width);
    for (const size_t groups : {1, 2, 3, 6, 11}) {
      const size_t size = groups * backend().lanes();
      for (size_t first = 0; first < cases.size(); first += size) {
        std::vector<Case> batch;
        batch.reserve(size);
        for (size_t i = 0; i < size; ++i)
          batch.push_back(cases[(first + i) % cases.size()]);
        Expect(batch);
      }
    }
  }
}

// A lone item's terms are dealt to eight lanes, which are then added in pairs.
// The key is solved for so that two of the partial sums there are equal or
// opposite.
TEST_P(Verifying, PartialSumsMeetAcrossLanes) {
  constexpr int kWidth = 4;
  const Number u1 = n_.Random(random_);
  const Number u2 = n_.Random(random_);
  const std::vector<Number> generator_terms =
      Terms(n_, u1, curve_.generator_width);
  const std::vector<Number> key_terms = Terms(n_, u2, kWidth);
  const size_t all = generator_terms.size() + key_terms.size();

  struct Range {
    size_t first, step, end;
  };
  const size_t key_first = generator_terms.size();
  const size_t later = key_first + 20;
  const size_t last = all - 1;
  const std::pair<Range, Range> meetings[] = {
      {{key_first % 8, 8, key_first}, {key_first, 8, key_first + 1}},
      {{later % 8, 8, later}, {later, 8, later + 1}},
      {{last % 8, 8, last}, {last, 8, all}},
      {{0, 8, all}, {4, 8, all}},
      {{1, 4, all}, {3, 4, all}},
      {{0, 2, all}, {1, 2, all}},
      {{2, 8, all}, {0, 1, 0}},
      {{0, 4, all}, {0, 1, 0}}};
  for (const auto& [left, right] : meetings) {
    for (const int sign : {1, -1}) {
      // left + sign * right = of_g + d * of_key = 0.
      Number of_g = {};
      Number of_key = {};
      for (const auto& [terms, factor] :
           {std::pair(left, 1), std::pair(right, sign)}) {
        for (size_t i = terms.first; i < terms.end; i += terms.step) {
          const bool key = i >= generator_terms.size();
          const Number term =
              key ? key_terms[i - generator_terms.size()] : generator_terms[i];
          Number& sum = key ? of_key : of_g;
          sum = n_.Add(sum, n_.Multiply(term, n_.Of(factor)));
        }
      }
      Expect(
          {Forcing(u1, u2, n_.Divide(n_.Subtract({}, of_g), of_key), kWidth)});
    }
  }
}

// Each row of a small table has its own digits, so these differ from one step
// to the next in every way, and some leave whole rows at their least.
TEST_P(Verifying, SmallTablesTakeAnyScalar) {
  std::vector<Case> cases;
  std::vector<Number> scalars = n_.Edges();
  for (int i = 0; i < 40; ++i) scalars.push_back(n_.Lumpy(random_));
  std::erase(scalars, Number{});
  cases.reserve(scalars.size());
  for (const Number& u2 : scalars) {
    cases.push_back(Forcing(n_.Random(random_), u2, {{3}}, KeyTable::kSmall));
  }
  Expect(cases);
}

// The key is recovered from a chosen R, whose discrete logarithm nobody knows.
TEST_P(Verifying, XAboveNIsReducedButNeverWrapped) {
  const auto point_from = [&](Number x) {
    for (;; x = p_.Add(x, {{1}})) {
      if (auto point = ParsePoint("\x02" + BytesOf(x))) return *point;
    }
  };
  for (const int width : kWidths) {
    const auto claiming = [&](const PublicKey& point, const Number& r) {
      const Number u1 = n_.Random(random_);
      const Number u2 = n_.Random(random_);
      const PublicKey key = Combine(n_.Divide(n_.Subtract({}, u1), u2),
                                    n_.Divide({{1}}, u2), &point)
                                .value();
      const VerifyItem item = ItemWith(key, u1, u2, r);
      return Make(key, item.digest, item.signature, width);
    };
    const PublicKey above = point_from(p_.Add(n_.modulus, {{1}}));
    const PublicKey top = point_from(p_.Of(-20));
    const PublicKey small = point_from({{1}});
    const std::vector<Case> cases = {
        claiming(above, n_.Add(above.x(), {})),
        claiming(top, n_.Add(top.x(), {})), claiming(small, small.x()),
        claiming(small, p_.Subtract(small.x(), n_.modulus))};
    ASSERT_TRUE(cases[0].want && cases[1].want && cases[2].want &&
                !cases[3].want);
    ExpectEverywhere(cases, width);
  }
}

}  // namespace
}  // namespace siglane::test
