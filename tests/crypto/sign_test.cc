#include "crypto/ec/sign.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "absl/strings/escaping.h"
#include "crypto/backends/kernels.h"
#include "crypto/backends/self_test.h"
#include "crypto/huge_pages.h"
#include "crypto/isa/portable.h"
#include "tests/crypto/backends.h"
#include "tests/crypto/oracle.h"
#include "tests/crypto/public_cases.h"

namespace siglane::test {
namespace {

class Signing : public BackendTest {
 protected:
  PrivateKey Key(const Number& d) {
    return PrivateKey::FromBytes(curve_, AsBytes(BytesOf(d)), backend())
        .value();
  }

  OwnedSlots Nonces(const std::vector<Number>& ks,
                    size_t scratch = Backend::kMaxNonceScratch) {
    OwnedSlots nonces(curve_, ks);
    backend().CompleteNonces(nonces.all(), scratch_.bytes().first(scratch));
    return nonces;
  }

  std::vector<Signature> Sign(const Number& d,
                              const std::vector<Digest>& digests,
                              OwnedSlots& nonces) {
    std::vector<Signature> signatures(digests.size());
    const size_t failures = backend().Sign(Key(d), digests, nonces.all(),
                                           absl::MakeSpan(signatures));
    EXPECT_EQ(failures, std::ranges::count(signatures, Signature{}));
    return signatures;
  }

  // Those that give s = 0 with d_ and k, or on SM2 also r = 0 or r + k = 0.
  std::vector<Digest> DigestsThatFail(const Number& k) const {
    const Number x = TimesG(k).x();
    if (!curve_.sm2) return {{n_.Subtract({}, n_.Multiply(x, d_))}};
    return {{n_.Subtract(n_.Divide(k, d_), x)},
            {n_.Subtract({}, x)},
            {n_.Subtract({}, n_.Add(k, x))}};
  }

  // Fills ks_, digests_ and want_.
  void Prepare(size_t size) {
    while (ks_.size() < size) {
      ks_.push_back(n_.Random(random_));
      digests_.push_back({p_.Random(random_)});
      want_.push_back(SignatureOf(d_, ks_.back(), digests_.back()));
    }
  }

  std::mt19937_64 random_{6};
  const Number d_ = n_.Random(random_);
  std::vector<Number> ks_;
  std::vector<Digest> digests_;
  std::vector<Signature> want_;
  HugePages scratch_ = HugePages::Require(Backend::kMaxNonceScratch);
};
SIGLANE_ON_EVERY_BACKEND(Signing);

TEST_P(Signing, AgreesWithOpenSslAtEverySize) {
  for (size_t size = 0; size <= 17; ++size) {
    Prepare(size);
    OwnedSlots nonces = Nonces(ks_);
    EXPECT_EQ(Sign(d_, digests_, nonces), want_) << size;
  }
  const PublicKey key = TimesG(d_);
  EXPECT_EQ(Key(d_).public_key(), key);
  EXPECT_TRUE(OpenSslAccepts({&key, digests_[0], want_[0]}));
}

TEST_P(Signing, LongBatchesFitAnyScratchAndLeaveItWiped) {
  Prepare(777);
  for (const size_t scratch :
       {Backend::kMinNonceScratch, Backend::kMaxNonceScratch}) {
    OwnedSlots nonces = Nonces(ks_, scratch);
    EXPECT_EQ(std::ranges::count(scratch_.bytes(), 0), scratch_.bytes().size());
    EXPECT_EQ(Sign(d_, digests_, nonces), want_);
  }
}

TEST_P(Signing, TakesExtremeKeysNoncesAndDigests) {
  const std::vector<Number> values = {n_.Of(1), n_.Of(2), n_.Of(-1), n_.Of(-34),
                                      n_.Of(1, 128)};
  for (Number d : values) {
    if (curve_.sm2 && d == n_.Of(-1)) d = n_.Of(-2);  // Its largest key.
    std::vector<Number> ks;
    std::vector<Digest> digests;
    std::vector<Signature> want;
    for (const Number& k : values) {
      for (const Number& e : {Number{}, n_.modulus, p_.modulus, AllOnes()}) {
        ks.push_back(k);
        digests.push_back({e});
        want.push_back(SignatureOf(d, k, {e}));
      }
    }
    OwnedSlots nonces = Nonces(ks);
    EXPECT_EQ(Sign(d, digests, nonces), want) << d;
  }
}

TEST_P(Signing, ANonceSignsOnce) {
  Prepare(9);
  OwnedSlots nonces = Nonces(ks_);
  ASSERT_EQ(Sign(d_, digests_, nonces), want_);
  EXPECT_TRUE(nonces.AreSpent());
  EXPECT_EQ(Sign(d_, digests_, nonces), std::vector<Signature>(9));
}

TEST_P(Signing, OneBadNonceFailsAlone) {
  for (size_t size = 1; size <= 17; ++size) {
    Prepare(size);
    const OwnedSlots sound = Nonces(ks_);
    for (size_t bad = 0; bad < size; ++bad) {
      const std::vector<Digest> hopeless = DigestsThatFail(ks_[bad]);
      for (size_t fault = 0; fault < 3 + hopeless.size(); ++fault) {
        OwnedSlots nonces = sound;
        std::vector<Digest> digests = digests_;
        if (fault == 0) nonces.all().At(bad, 0)[1] ^= 4;
        if (fault == 1) nonces.all().At(bad, 1).back() ^= 4;
        if (fault == 2) Number{}.ToWords(nonces.all().At(bad, 2));
        if (fault >= 3) digests[bad] = hopeless[fault - 3];
        std::vector<Signature> want = want_;
        want[bad] = {};
        ASSERT_EQ(Sign(d_, digests, nonces), want)
            << size << ", " << bad << ", " << fault;
      }
    }
  }
}

TEST_P(Signing, ReproducesThePublishedAnswers) {
  const auto tests = PublicCases(curve_, "ecdsa-sign.json",
                                 curve_.sm2 ? "sm2.json" : "curves-sign.json");
  if (!tests) GTEST_SKIP() << "the public test data is absent";
  ASSERT_EQ(tests->size(), curve_ == kP256 ? 62U : curve_.sm2 ? 1U : 10U);
  for (const nlohmann::json& test : *tests) {
    const auto field = [&](const char* name) {
      return HexNumber(test.at(name).get<std::string>());
    };
    const Digest digest = Digest::Leftmost(
        curve_,
        AsBytes(absl::HexStringToBytes(test.at("digest").get<std::string>())));
    EXPECT_EQ(Key(field("private")).public_key().y(), field("y"));
    for (const size_t size : {1, 2}) {
      OwnedSlots nonces = Nonces(std::vector(size, field("k")));
      EXPECT_EQ(Sign(field("private"), std::vector(size, digest), nonces),
                std::vector(size, Signature{field("r"), field("s")}));
    }
  }
}

TEST_P(Signing, SelfTestPassesAndCatchesFaultsInTheLastLane) {
  const Kernels& narrow = backend().KernelsFor(curve_, 1);
  const auto verdict = [&](const Kernels& wide) {
    return std::string(
        SelfTest(Backend("planted", {{&wide, &narrow}}), curve_).message());
  };
  static const Kernels* real;
  real = &kernels();
  EXPECT_EQ(SelfTest(backend(), curve_), absl::OkStatus());

  Kernels faulty = *real;
  faulty.complete_nonces = [](Slots nonces, ec::Arena arena) {
    const size_t used = real->complete_nonces(nonces, arena);
    nonces.At(7, 2)[0] ^= 1;
    return used;
  };
  EXPECT_TRUE(verdict(faulty).ends_with("signing"));

  faulty = *real;
  faulty.multiply_points = [](absl::Span<ec::PointJob> jobs, ec::Arena arena) {
    const size_t used = real->multiply_points(jobs, arena);
    jobs[7].x.word[0] ^= 1;
    return used;
  };
  EXPECT_EQ(verdict(faulty).ends_with("key agreement"), curve_.agrees());

  faulty = *real;
  faulty.verify_vartime = [](absl::Span<ec::VerifyJob* const> jobs,
                             ec::Arena arena) {
    real->verify_vartime(jobs, arena);
    if (jobs.size() > 7 && jobs[7]->table != nullptr) *jobs[7]->valid = true;
  };
  EXPECT_TRUE(verdict(faulty).ends_with("verifying with a table"));
}

TEST(CurveCheck, CatchesAFlippedBitInTheSigningTable) {
  using C = ec::CurveOver<kP256, field::Portable>;
  const OwnedTable multiples(*Backend::Select("portable").value(),
                             TimesG({{1}}), 7);
  const auto table = std::make_unique<ec::SecretTable<C>>(multiples.table());
  const HugePages scratch = HugePages::Require(Backend::kMinNonceScratch);
  // Of these two, only the first has the digit 1 in its lowest window.
  ec::Nonce<C::Int> nonces[2] = {};
  nonces[0].k = {{129}};
  nonces[1].k = {{131}};
  table->row[0][0].y.limbs.at[1] ^= 8;
  ec::CompleteNonces(*table, absl::MakeSpan(nonces),
                     ec::Arena(scratch.bytes()));
  EXPECT_EQ(Resize<Number>(nonces[0].r), Number{});
  EXPECT_EQ(Resize<Number>(nonces[1].r), TimesG({{131}}).x());
}

TEST(SelectBackend, RefusesAnUnknownNameAndPrefersTheFastest) {
  EXPECT_TRUE(absl::IsInvalidArgument(Backend::Select("neon").status()));
  EXPECT_EQ(Backend::Select().value()->name(), Backend::Supported().back());
}

}  // namespace
}  // namespace siglane::test
