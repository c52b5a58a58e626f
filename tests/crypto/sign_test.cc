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
#include "tests/support/files.h"

namespace siglane::test {
namespace {

class Signing : public BackendTest {
 protected:
  PrivateKey Key(const Int256& d) {
    return PrivateKey::FromBytes(AsBytes(BytesOf(d)), backend()).value();
  }

  std::vector<Nonce> Nonces(const std::vector<Int256>& ks,
                            size_t scratch = Backend::kMaxNonceScratch) {
    std::vector<Nonce> nonces(ks.size());
    for (size_t i = 0; i < ks.size(); ++i) nonces[i].k = ks[i];
    backend().CompleteNonces(absl::MakeSpan(nonces),
                             scratch_.bytes().first(scratch));
    return nonces;
  }

  std::vector<Signature> Sign(const Int256& d,
                              const std::vector<Digest>& digests,
                              std::vector<Nonce>& nonces) {
    std::vector<Signature> signatures(digests.size());
    const size_t failures = backend().Sign(
        Key(d), digests, absl::MakeSpan(nonces), absl::MakeSpan(signatures));
    EXPECT_EQ(failures, std::ranges::count(signatures, Signature{}));
    return signatures;
  }

  // Fills ks_, digests_ and want_.
  void Prepare(size_t size) {
    while (ks_.size() < size) {
      ks_.push_back(kModN.Random(random_));
      digests_.push_back({kModP.Random(random_)});
      want_.push_back(SignatureOf(d_, ks_.back(), digests_.back()));
    }
  }

  std::mt19937_64 random_{6};
  const Int256 d_ = kModN.Random(random_);
  std::vector<Int256> ks_;
  std::vector<Digest> digests_;
  std::vector<Signature> want_;
  HugePages scratch_ = HugePages::Require(Backend::kMaxNonceScratch);
};
SIGLANE_ON_EVERY_BACKEND(Signing);

TEST_P(Signing, AgreesWithOpenSslAtEverySize) {
  for (size_t size = 0; size <= 17; ++size) {
    Prepare(size);
    std::vector<Nonce> nonces = Nonces(ks_);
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
    std::vector<Nonce> nonces = Nonces(ks_, scratch);
    EXPECT_EQ(std::ranges::count(scratch_.bytes(), 0), scratch_.bytes().size());
    EXPECT_EQ(Sign(d_, digests_, nonces), want_);
  }
}

TEST_P(Signing, TakesExtremeKeysNoncesAndDigests) {
  const std::vector<Int256> values = {kModN.Of(1), kModN.Of(2), kModN.Of(-1),
                                      kModN.Of(-34), kModN.Of(1, 128)};
  for (const Int256& d : values) {
    std::vector<Int256> ks;
    std::vector<Digest> digests;
    std::vector<Signature> want;
    for (const Int256& k : values) {
      for (const Int256& e : {Int256{}, kModN.modulus, kModP.modulus,
                              FromHex(std::string(64, 'f'))}) {
        ks.push_back(k);
        digests.push_back({e});
        want.push_back(SignatureOf(d, k, {e}));
      }
    }
    std::vector<Nonce> nonces = Nonces(ks);
    EXPECT_EQ(Sign(d, digests, nonces), want) << d;
  }
}

TEST_P(Signing, ANonceSignsOnce) {
  Prepare(9);
  std::vector<Nonce> nonces = Nonces(ks_);
  ASSERT_EQ(Sign(d_, digests_, nonces), want_);
  for (const Nonce& nonce : nonces) {
    EXPECT_TRUE(nonce.k == Int256{} && nonce.k_inverse == Int256{} &&
                nonce.r == Int256{});
  }
  EXPECT_EQ(Sign(d_, digests_, nonces), std::vector<Signature>(9));
}

TEST_P(Signing, OneBadNonceFailsAlone) {
  for (size_t size = 1; size <= 17; ++size) {
    Prepare(size);
    const std::vector<Nonce> sound = Nonces(ks_);
    for (size_t bad = 0; bad < size; ++bad) {
      for (int fault = 0; fault < 4; ++fault) {
        std::vector<Nonce> nonces(size);
        for (size_t i = 0; i < size; ++i) {
          nonces[i].k = sound[i].k;
          nonces[i].k_inverse = sound[i].k_inverse;
          nonces[i].r = sound[i].r;
        }
        std::vector<Digest> digests = digests_;
        if (fault == 0) nonces[bad].k.word[1] ^= 4;
        if (fault == 1) nonces[bad].k_inverse.word[2] ^= 4;
        if (fault == 2) nonces[bad].r = {};
        if (fault == 3) {  // s = 0.
          digests[bad] = {kModN.Subtract({}, kModN.Multiply(want_[bad].r, d_))};
        }
        std::vector<Signature> want = want_;
        want[bad] = {};
        ASSERT_EQ(Sign(d_, digests, nonces), want)
            << size << ", " << bad << ", " << fault;
      }
    }
  }
}

TEST_P(Signing, ReproducesTheNistAnswers) {
  const auto path = PublicDataFile("ecdsa-sign.json");
  if (!path) GTEST_SKIP() << "the public test data is absent";
  const nlohmann::json tests =
      nlohmann::json::parse(ReadFile(*path)).at("tests");
  ASSERT_EQ(tests.size(), 62U);
  for (const nlohmann::json& test : tests) {
    const auto field = [&](const char* name) {
      return FromHex(test.at(name).get<std::string>());
    };
    const std::string bytes =
        absl::HexStringToBytes(test.at("digest").get<std::string>());
    std::optional<Digest> digest;
    for (const Hash hash :
         {Hash::kSha224, Hash::kSha256, Hash::kSha384, Hash::kSha512}) {
      if (!digest) digest = Digest::FromBytes(hash, AsBytes(bytes));
    }
    ASSERT_TRUE(digest) << test;
    EXPECT_EQ(Key(field("private")).public_key().y(), field("y"));
    for (const size_t size : {1, 2}) {
      std::vector<Nonce> nonces = Nonces(std::vector(size, field("k")));
      EXPECT_EQ(Sign(field("private"), std::vector(size, *digest), nonces),
                std::vector(size, Signature{field("r"), field("s")}));
    }
  }
}

TEST_P(Signing, SelfTestPassesAndCatchesFaultsInTheLastLane) {
  const p256::Kernels& narrow = backend().KernelsFor(1);
  const auto verdict = [&](const p256::Kernels& wide) {
    return std::string(SelfTest(Backend("planted", wide, narrow)).message());
  };
  static const p256::Kernels* real;
  real = &kernels();
  EXPECT_EQ(verdict(*real), "");

  p256::Kernels faulty = *real;
  faulty.complete_nonces = [](absl::Span<Nonce> nonces, ec::Arena arena) {
    const size_t used = real->complete_nonces(nonces, arena);
    nonces[7].r.word[0] ^= 1;
    return used;
  };
  EXPECT_TRUE(verdict(faulty).ends_with("signing"));

  faulty = *real;
  faulty.verify_vartime = [](absl::Span<p256::VerifyJob* const> jobs,
                             ec::Arena arena) {
    real->verify_vartime(jobs, arena);
    if (jobs.size() > 7 && jobs[7]->table != nullptr) *jobs[7]->valid = true;
  };
  EXPECT_TRUE(verdict(faulty).ends_with("verifying with a table"));
}

TEST(CurveCheck, CatchesAFlippedBitInTheSigningTable) {
  using Curve = p256::Curve<p256::PortableResidue>;
  const OwnedTable multiples(*Backend::Select("portable").value(),
                             TimesG({{1}}), 7);
  const auto table =
      std::make_unique<ec::SecretTable<Curve>>(multiples.table());
  const HugePages scratch = HugePages::Require(Backend::kMinNonceScratch);
  // Of these two, only the first has the digit 1 in its lowest window.
  Nonce nonces[2] = {};
  nonces[0].k = {{129}};
  nonces[1].k = {{131}};
  table->row[0][0].y.value.word[1] ^= 8;
  ec::CompleteNonces(*table, absl::MakeSpan(nonces),
                     ec::Arena(scratch.bytes()));
  EXPECT_EQ(nonces[0].r, Int256{});
  EXPECT_EQ(nonces[1].r, TimesG(nonces[1].k).x());
}

TEST(SelectBackend, RefusesAnUnknownNameAndPrefersTheFastest) {
  EXPECT_TRUE(absl::IsInvalidArgument(Backend::Select("neon").status()));
  EXPECT_EQ(Backend::Select().value()->name(), Backend::Supported().back());
}

}  // namespace
}  // namespace siglane::test
