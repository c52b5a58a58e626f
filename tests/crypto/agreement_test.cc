// P-256 ECDH and X25519 on every back end, against OpenSSL and published
// answers.

#include "crypto/agreement.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "crypto/backends/kernels.h"
#include "crypto/huge_pages.h"
#include "tests/crypto/backends.h"
#include "tests/crypto/oracle.h"
#include "tests/support/files.h"

namespace siglane::test {
namespace {

constexpr Curve kCurves[] = {Curve::kP256, Curve::kX25519};
constexpr Modulo kMod25519 = {{{~18UL, ~0UL, ~0UL, ~0UL >> 1}}};
constexpr char kRefused[] = "refused";

std::string Unhex(const std::string& hex) {
  return absl::HexStringToBytes(hex);
}

std::string LittleEndian(const Int256& a) {
  std::string bytes = BytesOf(a);
  std::ranges::reverse(bytes);
  return bytes;
}

std::string OracleSecret(Curve curve, const Int256& scalar,
                         const std::string& peer) {
  if (curve == Curve::kX25519)
    return OpenSslX25519(scalar, peer).value_or(kRefused);
  const PublicKey point = PublicKey::Parse(AsBytes(peer)).value();
  return BytesOf(Combine({}, scalar, &point)->x());
}

std::string OracleShare(Curve curve, const Int256& scalar) {
  return curve == Curve::kX25519
             ? OpenSslX25519(scalar, LittleEndian({{9}})).value()
             : std::string(AsChars(TimesG(scalar).Point()));
}

// The secret, kRefused or "fault".
std::string Outcome(const Derivation& result) {
  if (result.status == Derivation::Status::kOk) {
    return std::string(AsChars(result.secret));
  }
  EXPECT_EQ(AsChars(result.secret), std::string(32, 0));
  EXPECT_TRUE(result.share().empty());
  return result.status == Derivation::Status::kFault ? "fault" : kRefused;
}

std::vector<std::string> BadPeers(Curve curve) {
  if (curve == Curve::kP256) {
    const PublicKey good = TimesG({{5}});
    const auto point = [](const Int256& x, const Int256& y) {
      return "\x04" + BytesOf(x) + BytesOf(y);
    };
    return {point(good.x(), kModP.Add(good.y(), {{1}})),
            point(good.x(), {}),  // Of order 2, on another curve.
            point({}, {}),
            std::string(1, 0),
            point(kModP.modulus, good.y()),
            "\x02" + BytesOf({{1}}),  // On the twist.
            LittleEndian({{9}}),
            ""};
  }
  // Orders 2, 4, 4 (on the twist), 8 and 8, then 0 and 1 as they can also be
  // written, and the wrong lengths.
  Int256 p_plus_one = kMod25519.modulus;
  ++p_plus_one.word[0];
  return {
      LittleEndian({}),
      LittleEndian({{1}}),
      LittleEndian(kMod25519.Of(-1)),
      Unhex("e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800"),
      Unhex("5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157"),
      LittleEndian(kMod25519.modulus),
      LittleEndian(p_plus_one),
      LittleEndian({{1, 0, 0, 1UL << 63}}),
      std::string(31, 9),
      std::string(33, 9)};
}

class Agreement : public BackendTest {
 protected:
  std::vector<Derivation> Ephemeral(Curve curve,
                                    const std::vector<Int256>& scalars,
                                    const std::vector<std::string>& peers) {
    std::vector<KeyPair> pairs(scalars.size());
    for (size_t i = 0; i < pairs.size(); ++i) pairs[i].scalar = scalars[i];
    CompleteKeyPairs(backend(), curve, absl::MakeSpan(pairs), scratch_);
    std::vector<Derivation> results(peers.size());
    faults_ = Derive(backend(), curve, absl::MakeSpan(pairs), Views(peers),
                     absl::MakeSpan(results), scratch_);
    for (const KeyPair& pair : pairs) EXPECT_EQ(pair.scalar, Int256{});
    return results;
  }

  std::vector<Derivation> Stored(Curve curve, const std::string& secret,
                                 const std::vector<std::string>& peers) {
    const AgreementKey key =
        AgreementKey::FromBytes(curve, AsBytes(secret), backend()).value();
    share_ = key.public_key().Share();
    std::vector<Derivation> results(peers.size());
    faults_ =
        Derive(backend(), key, Views(peers), absl::MakeSpan(results), scratch_);
    return results;
  }

  void ExpectOpenSslAgrees(Curve curve, const std::vector<Int256>& scalars,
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

  std::vector<Int256> RandomScalars(size_t count) {
    std::vector<Int256> scalars(count);
    for (Int256& scalar : scalars) scalar = kModN.Random(random_);
    return scalars;
  }

  std::vector<std::string> RandomPeers(Curve curve, size_t count) {
    std::vector<std::string> peers;
    for (const Int256& k : RandomScalars(count))
      peers.push_back(OracleShare(curve, k));
    return peers;
  }

  static std::vector<ByteView> Views(const std::vector<std::string>& peers) {
    std::vector<ByteView> views(peers.size());
    std::ranges::transform(peers, views.begin(), AsBytes);
    return views;
  }

  std::mt19937_64 random_{7};
  HugePages memory_ = HugePages::Require(Backend::kMaxNonceScratch);
  absl::Span<uint8_t> scratch_ =
      memory_.bytes().first(Backend::kMaxNonceScratch);
  size_t faults_ = 0;
  std::string share_;
};
SIGLANE_ON_EVERY_BACKEND(Agreement);

TEST_P(Agreement, MatchesOpenSslAtEverySizeAndWithAnyScratch) {
  for (const Curve curve : kCurves) {
    for (size_t size = 0; size <= 17; ++size) {
      ExpectOpenSslAgrees(curve, RandomScalars(size), RandomPeers(curve, size));
    }
    for (const size_t kib : {64, 223, 224, 448}) {
      scratch_ = memory_.bytes().first(kib << 10);
      ExpectOpenSslAgrees(curve, RandomScalars(257), RandomPeers(curve, 257));
    }
  }
}

// Next to n are the scalars whose last addition could be a doubling.
TEST_P(Agreement, TakesAwkwardScalars) {
  std::vector<Int256> scalars = kModN.Edges();
  for (int i = -66; i <= 66; ++i) scalars.push_back(kModN.Of(i));
  for (int i = 0; i < 60; ++i) scalars.push_back(kModN.Lumpy(random_));
  std::erase(scalars, Int256{});
  ExpectOpenSslAgrees(Curve::kP256, scalars,
                      RandomPeers(Curve::kP256, scalars.size()));
  scalars.push_back({{~0UL, ~0UL, ~0UL, ~0UL}});
  ExpectOpenSslAgrees(Curve::kX25519, scalars,
                      RandomPeers(Curve::kX25519, scalars.size()));
}

// RFC 7748 ignores the top bit, reduces what is above p, and takes the twist.
TEST_P(Agreement, X25519TakesAnyBytesForU) {
  std::vector<Int256> values = kMod25519.Edges();
  for (uint64_t i = 0; i < 19; ++i)
    values.push_back({{~i, ~0UL, ~0UL, ~0UL >> 1}});
  for (int i = 0; i < 100; ++i) values.push_back(kModP.Lumpy(random_));
  std::vector<std::string> peers;
  for (Int256 u : values) {
    peers.push_back(LittleEndian(u));
    u.word[3] ^= 1UL << 63;
    peers.push_back(LittleEndian(u));
  }
  ExpectOpenSslAgrees(Curve::kX25519, RandomScalars(peers.size()), peers);
}

TEST_P(Agreement, RefusesABadPeerInEveryLaneAndServesTheRest) {
  for (const Curve curve : kCurves) {
    const Int256 scalar = kModN.Random(random_);
    const std::string key =
        curve == Curve::kP256 ? BytesOf(scalar) : LittleEndian(scalar);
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
  for (const Curve curve : kCurves) {
    std::vector<Int256> scalars = RandomScalars(9);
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
  const Int256 scalar = {{12345}};
  const PublicKey point = TimesG({{5}});
  p256::PointJob jobs[] = {{&scalar, point.x(), point.y()},
                           {&scalar, point.x(), point.x()}};
  kernels().multiply_points(absl::MakeSpan(jobs), ec::Arena(scratch_));
  EXPECT_EQ(jobs[0].x, TimesG({{5 * 12345}}).x());
  EXPECT_EQ(jobs[1].x, Int256{});
  EXPECT_EQ(jobs[1].y, Int256{});
}

// The point with x = 0 is on P-256, so there zeros are a proper secret.
TEST_P(Agreement, P256MayAgreeOnZero) {
  const PublicKey zero =
      PublicKey::Parse(AsBytes("\x02" + BytesOf({}))).value();
  const PublicKey half = Combine({}, kModN.Divide({{1}}, {{2}}), &zero).value();
  const std::vector<std::string> peers(2, std::string(AsChars(half.Spki())));
  EXPECT_EQ(Outcome(Stored(Curve::kP256, BytesOf({{2}}), peers)[1]),
            BytesOf({}));
}

TEST_P(Agreement, KeysSurviveTheirEncodings) {
  for (const Curve curve : kCurves) {
    const AgreementPublicKey key =
        AgreementKey::Generate(curve, backend())->public_key();
    const Curve other = curve == Curve::kP256 ? Curve::kX25519 : Curve::kP256;
    for (const std::string& form : {key.Share(), key.Spki()}) {
      EXPECT_EQ(AgreementPublicKey::Parse(curve, AsBytes(form), backend()),
                key);
      EXPECT_FALSE(AgreementPublicKey::Parse(other, AsBytes(form), backend()));
    }
    for (const size_t size : {31, 32}) {
      EXPECT_TRUE(absl::IsInvalidArgument(
          AgreementKey::FromBytes(curve, AsBytes(std::string(size, 0)),
                                  backend())
              .status()));
    }
  }
}

// Section 5.2.
TEST_P(Agreement, GivesTheAnswersOfRfc7748) {
  // Twice over, to reach the lanes.
  const auto x25519 = [&](const std::string& k, const std::string& u) {
    return Outcome(Stored(Curve::kX25519, k, {u, u})[1]);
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
  const auto file = PublicDataFile("ecdh.json");
  if (!file) GTEST_SKIP() << "needs the public test data";
  const nlohmann::json tests = nlohmann::json::parse(ReadFile(*file))["tests"];
  ASSERT_EQ(tests.size(), 25U);
  for (const nlohmann::json& test : tests) {
    const auto bytes = [&](const char* name) {
      return Unhex(test[name].get<std::string>());
    };
    const std::string peer = "\x04" + bytes("peer_qx") + bytes("peer_qy");
    EXPECT_EQ(Outcome(Stored(Curve::kP256, bytes("d"), {peer, peer})[1]),
              bytes("shared"));
    EXPECT_EQ(share_, "\x04" + bytes("qx") + bytes("qy"));
  }
}

}  // namespace
}  // namespace siglane::test
