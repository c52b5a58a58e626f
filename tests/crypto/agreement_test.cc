// ECDH and X25519 on every back end, against OpenSSL and published
// answers.

#include "crypto/agreement.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "crypto/backends/kernels.h"
#include "crypto/huge_pages.h"
#include "tests/crypto/backends.h"
#include "tests/crypto/oracle.h"
#include "tests/crypto/public_cases.h"

namespace siglane::test {
namespace {

constexpr Modulo kMod25519 = {{{~18UL, ~0UL, ~0UL, ~0UL >> 1}}, 256};
constexpr char kRefused[] = "refused";

std::string Unhex(const std::string& hex) {
  return absl::HexStringToBytes(hex);
}

std::string LittleEndian(const Number& a) {
  uint8_t bytes[kX25519.bytes()];
  kX25519.Write(a, bytes);
  return std::string(AsChars(bytes));
}

// The secret, kRefused or "fault".
std::string Outcome(const Derivation& result) {
  if (result.status == Derivation::Status::kOk) {
    return std::string(AsChars(result.secret()));
  }
  EXPECT_EQ(AsChars(result.secret_bytes), std::string(sizeof(Number), 0));
  EXPECT_TRUE(result.secret().empty());
  EXPECT_TRUE(result.share().empty());
  return result.status == Derivation::Status::kFault ? "fault" : kRefused;
}

class Agreement : public BackendTest {
 protected:
  std::string OracleSecret(const Curve& curve, const Number& scalar,
                           const std::string& peer) {
    if (curve == kX25519) return OpenSslX25519(scalar, peer).value_or(kRefused);
    const PublicKey point = ParsePoint(peer).value();
    return BytesOf(Combine({}, scalar, &point)->x());
  }

  std::string OracleShare(const Curve& curve, const Number& scalar) {
    return curve == kX25519 ? OpenSslX25519(scalar, LittleEndian({{9}})).value()
                            : std::string(AsChars(TimesG(scalar).Point()));
  }

  std::vector<std::string> BadPeers(const Curve& curve) {
    if (curve.signs()) {
      const PublicKey good = TimesG({{5}});
      const auto point = [&](const Number& x, const Number& y) {
        return "\x04" + BytesOf(x) + BytesOf(y);
      };
      return {point(good.x(), p_.Add(good.y(), {{1}})),
              point(good.x(), {}),  // Of order 2, on another curve.
              point({}, {}),
              std::string(1, 0),
              point(p_.modulus, good.y()),
              "\x02" + BytesOf(XOffTheCurve()),  // On the twist.
              LittleEndian({{9}}),
              ""};
    }
    // Orders 2, 4, 4 (on the twist), 8 and 8, then 0 and 1 as they can also be
    // written, and the wrong lengths.
    Number p_plus_one = kMod25519.modulus;
    ++p_plus_one.word[0];
    return {
        LittleEndian({}),
        LittleEndian({{1}}),
        LittleEndian(kMod25519.Of(-1)),
        Unhex(
            "e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800"),
        Unhex(
            "5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157"),
        LittleEndian(kMod25519.modulus),
        LittleEndian(p_plus_one),
        LittleEndian({{1, 0, 0, 1UL << 63}}),
        std::string(31, 9),
        std::string(33, 9)};
  }

  std::vector<Derivation> Ephemeral(const Curve& curve,
                                    const std::vector<Number>& scalars,
                                    const std::vector<std::string>& peers) {
    OwnedSlots pairs(curve, scalars);
    CompleteKeyPairs(backend(), pairs.all(), scratch_);
    std::vector<Derivation> results(peers.size());
    faults_ = Derive(backend(), pairs.all(), Views(peers),
                     absl::MakeSpan(results), scratch_);
    EXPECT_TRUE(pairs.AreSpent());
    return results;
  }

  std::vector<Derivation> Stored(const Curve& curve, const std::string& secret,
                                 const std::vector<std::string>& peers) {
    const PrivateKey key =
        PrivateKey::FromBytes(curve, AsBytes(secret), backend()).value();
    share_ = AsChars(key.public_key().Point());
    std::vector<Derivation> results(peers.size());
    faults_ =
        Derive(backend(), key, Views(peers), absl::MakeSpan(results), scratch_);
    return results;
  }

  void ExpectOpenSslAgrees(const Curve& curve,
                           const std::vector<Number>& scalars,
                           const std::vector<std::string>& peers) {
    const std::vector<Derivation> results = Ephemeral(curve, scalars, peers);
    for (size_t i = 0; i < peers.size(); ++i) {
      const std::string want = OracleSecret(curve, scalars[i], peers[i]);
      ASSERT_EQ(Outcome(results[i]), want) << scalars[i] << " at " << i;
      if (want == kRefused) continue;
      ASSERT_EQ(AsChars(results[i].share()), OracleShare(curve, scalars[i]))
          << scalars[i] << " at " << i;
    }
  }

  std::vector<Number> RandomScalars(size_t count) {
    std::vector<Number> scalars(count);
    for (Number& scalar : scalars) scalar = n_.Random(random_);
    return scalars;
  }

  std::vector<std::string> RandomPeers(const Curve& curve, size_t count) {
    std::vector<std::string> peers;
    for (const Number& k : RandomScalars(count))
      peers.push_back(OracleShare(curve, k));
    return peers;
  }

  static std::vector<ByteView> Views(const std::vector<std::string>& peers) {
    std::vector<ByteView> views(peers.size());
    std::ranges::transform(peers, views.begin(), AsBytes);
    return views;
  }

  // X25519 goes along with P-256.
  const std::vector<std::reference_wrapper<const Curve>> curves_ =
      curve_ == kP256 ? std::vector{std::cref(kP256), std::cref(kX25519)}
                      : std::vector{std::cref(curve_)};
  std::mt19937_64 random_{7};
  HugePages memory_ = HugePages::Require(Backend::kMaxNonceScratch);
  absl::Span<uint8_t> scratch_ =
      memory_.bytes().first(Backend::kMaxNonceScratch);
  size_t faults_ = 0;
  std::string share_;
};
SIGLANE_ON_ECDSA_CURVES(Agreement);

class Montgomery : public Agreement {};
SIGLANE_ON_CURVE(P256, Montgomery);

TEST_P(Agreement, MatchesOpenSslAtEverySizeAndWithAnyScratch) {
  for (const Curve& curve : curves_) {
    for (size_t size = 0; size <= 17; ++size) {
      ExpectOpenSslAgrees(curve, RandomScalars(size), RandomPeers(curve, size));
    }
    for (const size_t kib : {64, 223, 224, 448}) {
      scratch_ = memory_.bytes().first(kib << 10);
      ExpectOpenSslAgrees(curve, RandomScalars(257), RandomPeers(curve, 257));
    }
  }
}

// Somewhere in this range, the batch only just fits in one part.
TEST_P(Agreement, FitsAnArenaOfAnySize) {
  const Number scalar = {{3}};
  const Number want = TimesG(scalar).x();
  for (size_t kib = 20 * curve_.words(); kib < 23 * curve_.words(); ++kib) {
    std::vector<ec::PointJob> jobs(40, {scalar.word, curve_.gx, curve_.gy});
    kernels().multiply_points(absl::MakeSpan(jobs),
                              ec::Arena(scratch_.first(kib << 10)));
    ASSERT_EQ(jobs.back().x, want) << kib;
  }
}

// Next to n are the scalars whose last addition could be a doubling.
TEST_P(Agreement, TakesAwkwardScalars) {
  std::vector<Number> scalars = n_.Edges();
  for (int i = -66; i <= 66; ++i) scalars.push_back(n_.Of(i));
  for (int i = 0; i < 60; ++i) scalars.push_back(n_.Lumpy(random_));
  std::erase(scalars, Number{});
  ExpectOpenSslAgrees(curve_, scalars, RandomPeers(curve_, scalars.size()));
  if (curve_ != kP256) return;
  scalars.push_back({{~0UL, ~0UL, ~0UL, ~0UL}});
  ExpectOpenSslAgrees(kX25519, scalars, RandomPeers(kX25519, scalars.size()));
}

// RFC 7748 ignores the top bit, reduces what is above p, and takes the twist.
TEST_P(Montgomery, X25519TakesAnyBytesForU) {
  std::vector<Number> values = kMod25519.Edges();
  for (uint64_t i = 0; i < 19; ++i)
    values.push_back({{~i, ~0UL, ~0UL, ~0UL >> 1}});
  for (int i = 0; i < 100; ++i) values.push_back(p_.Lumpy(random_));
  std::vector<std::string> peers;
  for (Number u : values) {
    peers.push_back(LittleEndian(u));
    u.word[3] ^= 1UL << 63;
    peers.push_back(LittleEndian(u));
  }
  ExpectOpenSslAgrees(kX25519, RandomScalars(peers.size()), peers);
}

TEST_P(Agreement, RefusesABadPeerInEveryLaneAndServesTheRest) {
  for (const Curve& curve : curves_) {
    const Number scalar = n_.Random(random_);
    const std::string key =
        curve.signs() ? BytesOf(scalar) : LittleEndian(scalar);
    const std::vector<std::string> good = RandomPeers(curve, 9);
    std::vector<std::string> want;
    want.reserve(good.size());
    for (const std::string& peer : good)
      want.push_back(OracleSecret(curve, scalar, peer));
    for (const std::string& bad : BadPeers(curve)) {
      EXPECT_EQ(Outcome(Stored(curve, key, {bad})[0]), kRefused);
      for (size_t lane = 0; lane < good.size(); ++lane) {
        std::vector<std::string> peers = good;
        peers[lane] = bad;
        const std::vector<Derivation> results = Stored(curve, key, peers);
        EXPECT_EQ(faults_, 0U);
        for (size_t i = 0; i < peers.size(); ++i) {
          ASSERT_EQ(Outcome(results[i]), i == lane ? kRefused : want[i])
              << absl::BytesToHexString(bad) << " in lane " << lane;
        }
      }
    }
  }
}

TEST_P(Agreement, ASpentPairFailsAlone) {
  for (const Curve& curve : curves_) {
    std::vector<Number> scalars = RandomScalars(9);
    scalars[3] = {};
    const std::vector<std::string> peers = RandomPeers(curve, 9);
    const std::vector<Derivation> results = Ephemeral(curve, scalars, peers);
    EXPECT_EQ(faults_, 1U);
    for (size_t i = 0; i < peers.size(); ++i) {
      EXPECT_EQ(Outcome(results[i]),
                i == 3 ? "fault" : OracleSecret(curve, scalars[i], peers[i]));
    }
  }
}

// Parsing lets no such point through, so here it stands for a fault.
TEST_P(Agreement, AProductOffTheCurveIsWithheld) {
  const Number scalar = {{12345}};
  const PublicKey point = TimesG({{5}});
  ec::PointJob jobs[] = {{scalar.word, point.x(), point.y()},
                         {scalar.word, point.x(), point.x()}};
  kernels().multiply_points(absl::MakeSpan(jobs), ec::Arena(scratch_));
  EXPECT_EQ(jobs[0].x, TimesG({{5 * 12345}}).x());
  EXPECT_EQ(jobs[1].x, Number{});
  EXPECT_EQ(jobs[1].y, Number{});
}

// The point with x = 0 is on the curve, so there zeros are a proper secret.
TEST_P(Agreement, EcdhMayAgreeOnZero) {
  const PublicKey zero = ParsePoint("\x02" + BytesOf({})).value();
  const PublicKey half = Combine({}, n_.Divide({{1}}, {{2}}), &zero).value();
  const std::vector<std::string> peers(2, std::string(AsChars(half.Spki())));
  EXPECT_EQ(Outcome(Stored(curve_, BytesOf({{2}}), peers)[1]), BytesOf({}));
}

TEST_P(Agreement, KeysSurviveTheirEncodings) {
  for (const Curve& curve : curves_) {
    const PublicKey key = PrivateKey::Generate(curve, backend())->public_key();
    const Curve& other = curve == kP256 ? kX25519 : kP256;
    for (const Bytes& form : {key.Point(), key.Spki()}) {
      EXPECT_EQ(PublicKey::Parse(curve, form, backend()), key);
      EXPECT_FALSE(PublicKey::Parse(other, form, backend()));
    }
    for (const size_t size : {curve.bytes() - 1, curve.bytes()}) {
      EXPECT_TRUE(absl::IsInvalidArgument(
          PrivateKey::FromBytes(curve, AsBytes(std::string(size, 0)), backend())
              .status()));
    }
  }
}

// Section 5.2.
TEST_P(Montgomery, GivesTheAnswersOfRfc7748) {
  // Twice over, to reach the lanes.
  const auto x25519 = [&](const std::string& k, const std::string& u) {
    return Outcome(Stored(kX25519, k, {u, u})[1]);
  };
  EXPECT_EQ(
      x25519(Unhex("a546e36bf0527c9d3b16154b82465edd62144c0ac1fc5a18506a2244ba4"
                   "49ac4"),
             Unhex("e6db6867583030db3594c1a424b15f7c726624ec26b3353b10a903a6d0a"
                   "b1c4c")),
      Unhex(
          "c3da55379de9c6908e94ea4df28d084f32eccf03491c71f754b4075577a28552"));
  EXPECT_EQ(
      x25519(Unhex("4b66e9d4d1b4673c5ad22691957d6af5c11b6421e0ea01d42ca4169e791"
                   "8ba0d"),
             Unhex("e5210f12786811d3f4b7959d0538ae2c31dbe7106fc03c3efc4cd549c71"
                   "5a493")),
      Unhex(
          "95cbde9476e8907d7aade45cb4b873f88b595a68799fa152e6f8f7647aac7957"));
  std::string k = LittleEndian({{9}});
  std::string u = k;
  for (int i = 1; i <= 1000; ++i) {
    u = std::exchange(k, x25519(k, u));
    if (i > 1) continue;
    EXPECT_EQ(k, Unhex("422c8e7a6227d7bca1350b3e2bb7279f7897b87bb6854b783c60e80"
                       "311ae3079"));
  }
  EXPECT_EQ(
      k,
      Unhex(
          "684cf59ba83309552800ef566f2f4d3c1c3887c49360e3875f2eb94d99532c51"));
}

TEST_P(Agreement, GivesNistsAnswers) {
  const auto tests = PublicCases(curve_, "ecdh.json", "curves-ecdh.json");
  if (!tests) GTEST_SKIP() << "needs the public test data";
  ASSERT_EQ(tests->size(), curve_ == kP256 ? 25U : 6U);
  for (const nlohmann::json& test : *tests) {
    const auto bytes = [&](const char* name) {
      return Unhex(test[name].get<std::string>());
    };
    if (curve_ != kP256) {
      const std::vector<std::string> peers(2, bytes("peer"));
      EXPECT_EQ(Outcome(Stored(curve_, bytes("private"), peers)[1]),
                bytes("secret"));
      continue;
    }
    const std::string peer = "\x04" + bytes("peer_qx") + bytes("peer_qy");
    EXPECT_EQ(Outcome(Stored(curve_, bytes("d"), {peer, peer})[1]),
              bytes("shared"));
    EXPECT_EQ(share_, "\x04" + bytes("qx") + bytes("qy"));
  }
}

}  // namespace
}  // namespace siglane::test
