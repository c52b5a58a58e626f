#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/escaping.h"
#include "crypto/binary/field.h"
#include "crypto/binary/kernels.h"
#include "crypto/huge_pages.h"
#include "tests/binary/openssl_curve.h"
#include "tests/support/files.h"

namespace siglane::test {
namespace {

// The generic ones have cofactors of 2, 4, 6 and 10.
constexpr const char* kBinaryCurveNames[] = {
    "sect163k1",  "sect163r1",  "sect163r2", "sect193r1",
    "sect193r2",  "sect233k1",  "sect233r1", "c2tnb191v1",
    "c2tnb191v3", "c2tnb239v1", "c2tnb239v3"};

struct Claim {
  AffinePoint key;
  Number digest;
  Signature signature;
};

// The parameters are the curve's name, and whether the field is portable.
class BinaryGroup
    : public testing::TestWithParam<std::tuple<const char*, bool>> {
 protected:
  void SetUp() override {
    if (!std::get<1>(GetParam()) &&
        !binary::CarrylessField(binary::FieldKind::k163)) {
      GTEST_SKIP() << "this CPU has no carry-less multiplication";
    }
  }

  ec::Arena arena() const { return ec::Arena(scratch_.bytes()); }

  Number RandomScalar() { return Reduced(RandomBits(random_, 255)); }
  AffinePoint TimesG(const Number& k) const {
    return openssl_.Times(k, {curve_.gx, curve_.gy}).value();
  }

  template <auto kOperation>
  Number ModN(const Number& a, const Number& b) const {
    const SharedBignum result = ToBignum();
    kOperation(result.get(), ToBignum(a).get(), ToBignum(b).get(),
               ToBignum(curve_.n).get(), BignumContext());
    return FromBignum(result.get());
  }
  Number Reduced(const Number& a) const { return ModN<BN_mod_add>(a, {}); }
  Number Negated(const Number& a) const { return ModN<BN_mod_sub>({}, a); }
  Number Product(const Number& a, const Number& b) const {
    return ModN<BN_mod_mul>(a, b);
  }
  Number Quotient(const Number& a, const Number& b) const {
    const SharedBignum inverse = ToBignum();
    BN_mod_inverse(inverse.get(), ToBignum(b).get(), ToBignum(curve_.n).get(),
                   BignumContext());
    return Product(a, FromBignum(inverse.get()));
  }

  Signature Expected(const Number& d, const Number& k, const Number& e) const {
    const Number r = Reduced(TimesG(k).x);
    return {r, Quotient(ModN<BN_mod_add>(e, Product(r, d)), k)};
  }

  Slots Nonces(const std::vector<Number>& ks) const {
    const Slots nonces = Slots(curve_, slots_.bytes()).Take(ks.size());
    for (size_t i = 0; i < ks.size(); ++i) ks[i].ToWords(nonces.At(i));
    kernels_.complete_nonces(nonces, arena());
    return nonces;
  }

  // Checks the count of failures too.
  std::vector<Signature> Sign(const Number& d, Slots nonces,
                              const std::vector<Digest>& digests) const {
    std::vector<Signature> signatures(digests.size());
    const size_t failures =
        kernels_.compute_s(d.word, digests, nonces, absl::MakeSpan(signatures));
    EXPECT_EQ(failures, std::ranges::count(signatures, Signature{}));
    return signatures;
  }

  std::deque<bool> Verdicts(const std::vector<Claim>& claims) const {
    const size_t words = curve_.words();
    std::deque<bool> valid(claims.size());
    std::vector<uint64_t> memory(4 * words * claims.size());
    std::vector<ec::VerifyJob> jobs(claims.size());
    std::vector<ec::VerifyJob*> pointers(claims.size());
    for (size_t i = 0; i < claims.size(); ++i) {
      uint64_t* own = &memory[4 * words * i];
      claims[i].key.x.ToWords({own, words});
      claims[i].key.y.ToWords({own + words, words});
      jobs[i] = {.digest = &claims[i].digest,
                 .signature = &claims[i].signature,
                 .key = own,
                 .valid = &valid[i],
                 .scalars = own + 2 * words};
      pointers[i] = &jobs[i];
    }
    kernels_.compute_scalars_vartime(absl::MakeSpan(jobs), arena());
    kernels_.verify_vartime(pointers, arena());
    return valid;
  }

  const OpenSslCurve openssl_{std::get<0>(GetParam())};
  const Curve& curve_ = openssl_.Ours();
  const Kernels& kernels_ = BinaryKernels(curve_, std::get<1>(GetParam()));
  const HugePages scratch_ = HugePages::Require(PublicArenaBytes(curve_));
  const HugePages slots_ = HugePages::Require(16 << 10);
  std::mt19937_64 random_{curve_.gx.word[0]};
};

TEST_P(BinaryGroup, MultipliesAsOpenSslDoes) {
  std::vector<Number> scalars = {curve_.example.secret,
                                 ShiftRight(curve_.n, 1)};
  for (const uint64_t small : {1, 2, 3}) {
    scalars.insert(scalars.end(), {{{small}}, Negated({{small}})});
  }
  while (scalars.size() < 13) scalars.push_back(RandomScalar());
  const Curve::Example& example = curve_.example;
  const AffinePoint key = {example.x, example.y};
  EXPECT_EQ(TimesG(example.secret), key);
  EXPECT_EQ(openssl_.Times(example.secret, key)->x, example.agreed);

  // The least scratch memory splits them into several parts.
  std::vector<ec::PointJob> of_g, of_key;
  for (const Number& k : scalars) {
    of_g.push_back({k.word});
    of_key.push_back({k.word, key.x, key.y});
  }
  const size_t taken = kernels_.multiply_generator(
      absl::MakeSpan(of_g),
      ec::Arena(scratch_.bytes().first(kernels_.least_scratch)));
  EXPECT_TRUE(std::ranges::all_of(scratch_.bytes().subspan(taken, 4096),
                                  [](uint8_t byte) { return byte == 0; }));
  kernels_.multiply_points(absl::MakeSpan(of_key), arena());
  for (size_t i = 0; i < scalars.size(); ++i) {
    EXPECT_EQ(AffinePoint(of_g[i].x, of_g[i].y), TimesG(scalars[i])) << i;
    EXPECT_EQ(AffinePoint(of_key[i].x, of_key[i].y),
              openssl_.Times(scalars[i], key))
        << i;
  }
}

// A point off the curve is what a fault leaves.
TEST_P(BinaryGroup, AFaultGivesZerosAndSparesItsNeighbours) {
  const Number k = RandomScalar(), last = Negated({{1}}), zero = {};
  const AffinePoint want = TimesG(k);
  const Number wrong_x = binary::operator^(curve_.gx, Number{{1}});
  const Number wrong_y = binary::operator^(curve_.gy, Number{{1}});
  const ec::PointJob good = {k.word, curve_.gx, curve_.gy};
  std::vector<ec::PointJob> jobs = {{zero.word, curve_.gx, curve_.gy},
                                    good,
                                    {k.word, wrong_x, curve_.gy},
                                    {k.word, curve_.gx, wrong_y},
                                    {last.word, curve_.gx, wrong_y},
                                    {k.word, zero, zero},
                                    good};
  kernels_.multiply_points(absl::MakeSpan(jobs), arena());
  for (size_t i = 0; i < jobs.size(); ++i) {
    EXPECT_EQ(AffinePoint(jobs[i].x, jobs[i].y),
              i % 5 == 1 ? want : AffinePoint{})
        << i;
  }
}

TEST_P(BinaryGroup, SignsAsOpenSslDoes) {
  const Curve::Example& example = curve_.example;
  const Number& d = example.secret;
  std::vector<Number> ks = {example.k, {{1}}, Negated({{1}}), RandomScalar()};
  std::vector<Digest> digests = {
      Digest::OfMessage(curve_, Hash::kSha256, AsBytes("sample")),
      {},
      {curve_.n},
      Digest::Leftmost(curve_, Bytes(64, 0xff))};
  const std::vector<Signature> signatures = Sign(d, Nonces(ks), digests);
  EXPECT_EQ(signatures[0], Signature(example.r, example.s));
  for (size_t i = 0; i < ks.size(); ++i) {
    EXPECT_EQ(signatures[i], Expected(d, ks[i], digests[i].value)) << i;
    EXPECT_TRUE(openssl_.Accepts({example.x, example.y}, digests[i].value,
                                 signatures[i]));
  }
}

TEST_P(BinaryGroup, ADamagedNonceOrALostKeySignsNothing) {
  const Number d = RandomScalar(), k = RandomScalar(), e = RandomScalar();
  const Signature good = Expected(d, k, e);
  const Slots nonces = Nonces({{}, k, k, k, k, k});
  nonces.At(1, 0)[0] ^= 1;
  nonces.At(2, 1)[1] ^= 1;
  Number{}.ToWords(nonces.At(3, 2));
  std::vector<Digest> digests(6, {e});
  digests[4] = {Negated(Product(good.r, d))};  // For which s = 0.
  std::vector<Signature> want(6);
  EXPECT_EQ(Sign({}, nonces, digests), want);
  want[5] = good;
  EXPECT_EQ(Sign(d, nonces, digests), want);
}

TEST_P(BinaryGroup, VerifiesEveryExceptionalSum) {
  const Number d = RandomScalar(), k = RandomScalar();
  const AffinePoint key = TimesG(d);
  const Number r = Reduced(TimesG(k).x);
  const auto signed_claim = [&](const Number& e) {
    return Claim{key, e, Expected(d, k, e)};
  };
  std::vector<Claim> claims = {
      signed_claim(RandomScalar()), signed_claim({}),  // u1 = 0.
      signed_claim(curve_.n),                          // The same.
      signed_claim(Product(r, d)),  // The two points are equal.
  };
  // u1 and u2 of 1 and n - 1, which end the ladder beside infinity.
  for (const Number& u1 : {Number{{1}}, Negated({{1}})}) {
    for (const Number& u2 : {Number{{1}}, Negated({{1}})}) {
      const Number own_r =
          Reduced(TimesG(ModN<BN_mod_add>(u1, Product(u2, d))).x);
      const Number s = Quotient(own_r, u2);
      claims.push_back({key, Product(u1, s), {own_r, s}});
    }
  }
  const size_t sound = claims.size();
  for (size_t i = 0; i < sound; ++i) {
    claims.push_back(claims[i]);
    claims.back().signature.r.word[1] ^= 1;
  }
  // Opposite points, with each r that a careless sum might give.
  const Number u2 = RandomScalar();
  const AffinePoint half = TimesG(Product(u2, d));
  for (const Number& x : {half.x, openssl_.Times({{2}}, half)->x, curve_.a}) {
    const Number own_r = Reduced(x);
    if (own_r == Number{}) continue;
    claims.push_back(
        {key, Negated(Product(own_r, d)), {own_r, Quotient(own_r, u2)}});
  }
  const std::deque<bool> together = Verdicts(claims);
  for (size_t i = 0; i < claims.size(); ++i) {
    const auto& [own_key, digest, signature] = claims[i];
    EXPECT_EQ(openssl_.Accepts(own_key, digest, signature), i < sound) << i;
    EXPECT_EQ(together[i], i < sound) << i;
    EXPECT_EQ(Verdicts({claims[i]})[0], i < sound) << i;
  }
}

// Among so many, x is r plus each multiple of n that the cofactor allows.
TEST_P(BinaryGroup, VerifiesABatchOfSeveralParts) {
  const Number d = RandomScalar();
  const AffinePoint key = TimesG(d);
  std::vector<Number> ks(70);
  std::vector<Digest> digests(ks.size());
  for (Number& k : ks) k = RandomScalar();
  for (Digest& digest : digests) digest = {RandomScalar()};
  const std::vector<Signature> signatures = Sign(d, Nonces(ks), digests);
  std::vector<Claim> claims;
  std::deque<bool> want;
  for (size_t i = 0; i < ks.size(); ++i) {
    want.push_back(i % 7 != 3);
    claims.push_back({key, digests[want[i] ? i : 0].value, signatures[i]});
  }
  EXPECT_EQ(Verdicts(claims), want);
  EXPECT_TRUE(openssl_.Accepts(key, digests.back().value, signatures.back()));
}

TEST_P(BinaryGroup, TakesOnlyPointsOfTheSubgroup) {
  int inside = 0, outside = 0;
  for (bool odd = false; inside < 3 || outside < 12; odd = !odd) {
    const Number x = RandomBits(random_, curve_.bits);
    const Number y = kernels_.solve_for_y(x, odd);
    const std::optional<AffinePoint> point = openssl_.Decompress(x, odd);
    const bool wanted = point && !openssl_.Times(curve_.n, *point);
    ASSERT_EQ(kernels_.is_on_curve_vartime(x, y), wanted);
    if (!point) continue;
    ASSERT_EQ(y, point->y);
    ++(wanted ? inside : outside);
    if (const auto small = openssl_.Times(curve_.n, *point)) {
      ASSERT_FALSE(kernels_.is_on_curve_vartime(small->x, small->y));
    }
  }
  using binary::operator^;
  const AffinePoint order_two = openssl_.Decompress({}, false).value();
  for (const auto& [x, y] :
       {order_two, AffinePoint{}, AffinePoint{curve_.gx ^ curve_.p, curve_.gy},
        AffinePoint{curve_.gx, curve_.gy ^ curve_.p},
        AffinePoint{curve_.gx, curve_.gy ^ Number{{0, 0, 0, 0, 1}}}}) {
    EXPECT_FALSE(kernels_.is_on_curve_vartime(x, y));
  }
}

TEST_P(BinaryGroup, GivesThePublishedAnswers) {
  int checked = 0;
  for (const char* kind :
       {"sign", "generic", "verify", "ecdh", "public-keys"}) {
    const auto path = PublicDataFile(std::string("curves-") + kind + ".json");
    if (!path) GTEST_SKIP() << "no public test data";
    const nlohmann::json file = nlohmann::json::parse(ReadFile(*path));
    for (const nlohmann::json& one : file.at("cases")) {
      if (one.at("curve") != curve_.name) continue;
      SCOPED_TRACE(one.dump());
      ++checked;
      const auto number = [&](const char* field) {
        return HexNumber(one.value(field, ""));
      };
      const std::string hash = absl::HexStringToBytes(one.value("digest", ""));
      const Digest digest = Digest::Leftmost(curve_, AsBytes(hash));
      const Number d = number("private");
      const AffinePoint key = {number("x"), number("y")};
      const Signature signature = {number("r"), number("s")};
      if (one.contains("k")) {
        EXPECT_EQ(Sign(d, Nonces({number("k")}), {digest})[0], signature);
      } else if (one.contains("peer")) {
        const std::string peer = one.at("peer");
        ec::PointJob job = {d.word,
                            HexNumber(peer.substr(2, 2 * curve_.bytes())),
                            HexNumber(peer.substr(2 + 2 * curve_.bytes()))};
        kernels_.multiply_points({&job, 1}, arena());
        EXPECT_EQ(job.x, number("secret"));
      } else {
        EXPECT_EQ(kernels_.is_on_curve_vartime(key.x, key.y) &&
                      (hash.empty() ||
                       (signature.InRange(curve_) &&
                        Verdicts({{key, digest.value, signature}})[0])),
                  one.at("valid").get<bool>());
      }
    }
  }
  if (checked == 0) GTEST_SKIP() << "none is published for this curve";
}

INSTANTIATE_TEST_SUITE_P(, BinaryGroup,
                         testing::Combine(testing::ValuesIn(kBinaryCurveNames),
                                          testing::Bool()),
                         [](const auto& one) {
                           return std::string(std::get<0>(one.param)) +
                                  (std::get<1>(one.param) ? "_portable"
                                                          : "_carryless");
                         });

}  // namespace
}  // namespace siglane::test
