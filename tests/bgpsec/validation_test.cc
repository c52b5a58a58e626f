#include <gtest/gtest.h>

#include <random>

#include "bgpsec/path/explain.h"
#include "bgpsec/path/prefix.h"
#include "bgpsec/path/slices.h"
#include "tests/bgpsec/oracle.h"

namespace siglane::bgpsec {
namespace {

using enum PathReason;

constexpr uint32_t kUs = 4'200'000'000;
constexpr ValidationOptions kInternal{.local_as = kUs, .internal = true};

ValidationOptions From(uint32_t peer) {
  return {.local_as = kUs, .peer_as = peer};
}

PathResult Malformed(PathReason reason, uint32_t hop = 0, uint32_t asn = 0) {
  return {PathState::kMalformed, reason, hop, asn};
}

// In a chain, a hop's number is its AS.
PathResult NotValid(PathReason reason, uint32_t hop) {
  return {PathState::kNotValid, reason, hop, hop};
}

// Later hops sign on top of the bad signatures, so that only those fail.
TestPath ChainForgedAt(uint32_t count, const std::vector<uint32_t>& forged) {
  TestPath path;
  for (uint32_t asn = 1; asn <= count; ++asn) {
    path.Add({asn}, asn == count ? kUs : asn + 1);
    if (std::count(forged.begin(), forged.end(), asn) > 0) {
      path.hops.back().signature.back() ^= 1;
    }
  }
  return path;
}

class ValidationTest : public testing::Test {
 protected:
  PathResult Check(const TestRoute& route,
                   const ValidationOptions& options = kInternal) {
    const Route view = route.view();
    PathResult result;
    counts_ = validator_.Validate(options, *keys_, {&view, 1}, {&result, 1});
    return result;
  }

  std::shared_ptr<const RouterKeySet> keys_ = KeysUpTo(12);
  PathValidator validator_{TestVerifier()};
  ValidationCounts counts_;
};

TEST_F(ValidationTest, EveryPrefixLengthIsValidWithAndWithoutTrailingBits) {
  for (const uint32_t afi : {1, 2}) {
    for (uint32_t bits = 0; bits <= (afi == 1 ? 32 : 128); ++bits) {
      TestPath path{.afi = afi,
                    .nlri = U8(bits) + std::string(bits / 8, '\xff')};
      if (bits % 8 != 0) path.nlri += U8(0xff << (8 - bits % 8));
      path.Add({1}, 2).Add({2}, kUs);
      EXPECT_EQ(Check(path, From(2)), kValidResult) << bits;
      if (bits == 0) continue;
      path.nlri.back() = '\xff';
      EXPECT_EQ(Check(path), kValidResult) << bits;
      path.nlri.back() ^= 0x80 >> ((bits - 1) % 8);
      EXPECT_EQ(Check(path), NotValid(kBadSignature, 2)) << bits;
    }
  }
}

TEST_F(ValidationTest, RefusesBadPrefixes) {
  const std::string value = TestPath::Chain(1, kUs).Value();
  for (const TestPath& bad : std::vector<TestPath>{
           {.afi = 0},
           {.afi = 3},
           {.afi = 0x10001},
           {.safi = 0},
           {.safi = 128},
           {.safi = 0x101},
           {.nlri = ""},
           {.nlri = FromHex("18c000")},
           {.nlri = FromHex("18c0000200")},
           {.nlri = FromHex("21c000020000")},
           {.afi = 2, .nlri = U8(129) + std::string(17, 0)}}) {
    EXPECT_EQ(Check({bad, value}), Malformed(kBadPrefix));
  }
  EXPECT_EQ(Check({{.safi = 2}, value}), NotValid(kBadSignature, 1));
  EXPECT_EQ(Check(TestPath{.safi = 2}.Add({1}, kUs)), kValidResult);
}

TEST(PrefixTest, ReadsAndWritesText) {
  EXPECT_EQ(Prefix::FromText("192.0.3.9/23")->ToText(), "192.0.2.0/23");
  EXPECT_EQ(AsChars(Prefix::FromText("2001:DB8::/32")->nlri()),
            FromHex("2020010db8"));
  EXPECT_EQ(Prefix::FromText("::/0")->ToText(), "::/0");
  for (const char* bad :
       {"", "10.0.0.0", "10.0.0.0/", "10.0.0.0/33", "10/8", "::/1x", "::/-1"}) {
    EXPECT_FALSE(Prefix::FromText(bad)) << bad;
  }
}

TEST_F(ValidationTest, NoChangedOrMissingOctetIsValid) {
  const TestPath path = TestPath::Chain(3, kUs);
  const std::string value = path.Value();
  ASSERT_EQ(Check(path), kValidResult);
  for (size_t i = 0; i < value.size(); ++i) {
    for (const int bit : {0x01, 0x80}) {
      std::string changed = value;
      changed[i] ^= bit;
      EXPECT_NE(Check({path, changed}).state, PathState::kValid) << i;
    }
    if (i > 0) {
      EXPECT_EQ(Check({path, value.substr(0, i)}), Malformed(kBadAttribute))
          << i;
    }
  }
  EXPECT_EQ(Check(path, {.local_as = kUs + 1, .peer_as = 3}),
            NotValid(kBadSignature, 3));
}

TEST_F(ValidationTest, JudgesBlocksAndSuites) {
  const TestPath path = TestPath::Chain(2, kUs);
  const auto with = [&](const std::string& blocks) {
    return Check({path, path.SecurePath() + blocks});
  };
  const PathResult unsupported{PathState::kUnsigned, kUnsupportedSuite};
  EXPECT_EQ(with(path.Block(1) + path.Block(2)), kValidResult);
  EXPECT_EQ(with(path.Block(254) + path.Block(1)), kValidResult);
  EXPECT_EQ(with(path.Block(2)), unsupported);
  EXPECT_EQ(with(path.Block(2) + path.Block(3)), unsupported);
  EXPECT_EQ(with(path.Block(2) + ChainForgedAt(2, {2}).Block(1)),
            NotValid(kBadSignature, 2));
  for (const std::string& blocks :
       {path.Block(0), path.Block(255), path.Block(1) + path.Block(255),
        path.Block(1) + path.Block(1), path.Block(2) + path.Block(2),
        path.Block(1) + path.Block(2) + path.Block(3), path.Block(1) + U8(0),
        path.Block(1) + TestPath::Chain(1, kUs).Block(2),
        TestPath::Chain(3, kUs).Block(1), U16(3) + U8(1), U16(2)}) {
    EXPECT_EQ(with(blocks), Malformed(kBadAttribute));
  }
  EXPECT_EQ(Check({path, U16(2) + U16(3) + U8(1)}), Malformed(kBadAttribute));
  EXPECT_EQ(Check({path, ""}), (PathResult{PathState::kUnsigned, kNoPath}));
  // Malformed outranks unsigned.
  EXPECT_EQ(Check({path, path.SecurePath() + path.Block(2)}, From(9)),
            Malformed(kPeerAsMismatch, 2, 2));
}

TEST_F(ValidationTest, ChecksThePeerAndPcountAtTheEdgeOnly) {
  EXPECT_EQ(Check(TestPath::Chain(3, kUs), From(2)),
            Malformed(kPeerAsMismatch, 3, 3));
  EXPECT_EQ(counts_.signatures, 0);

  const TestPath zero = TestPath().Add({1, 255}, 7).Add({7, 0}, kUs);
  EXPECT_EQ(Check(zero, From(7)), Malformed(kZeroPcount, 2, 7));
  EXPECT_EQ(
      Check(zero, {.local_as = kUs, .peer_as = 7, .allow_zero_pcount = true}),
      kValidResult);
  EXPECT_EQ(Check(zero), kValidResult);
  EXPECT_EQ(Check(TestPath().Add({1, 0}, 2).Add({2}, kUs), From(2)),
            kValidResult);
}

TEST_F(ValidationTest, ChecksConfederationFlags) {
  ValidationOptions member = From(3);
  member.peer_in_confederation = true;
  const TestPath deep =
      TestPath().Add({1}, 5).Add({5, 1, 0x80}, 3).Add({3}, kUs);
  EXPECT_EQ(Check(deep, From(3)), Malformed(kConfederationFlag, 2, 5));
  EXPECT_EQ(Check(deep, member), Malformed(kConfederationFlag, 3, 3));
  EXPECT_EQ(Check(deep), kValidResult);
  EXPECT_EQ(Check(TestPath().Add({1}, 3).Add({3, 1, 0x80}, kUs), member),
            kValidResult);
  // The other bits are ignored, yet hashed.
  EXPECT_EQ(Check(TestPath().Add({3, 1, 0x7f}, kUs), From(3)), kValidResult);
}

TEST_F(ValidationTest, FindsLoops) {
  const auto through = [&](const TestHop& hop, std::optional<uint32_t> id) {
    return Check(TestPath().Add({1}, hop.asn).Add(hop, 3).Add({3}, 7),
                 {.local_as = 7, .internal = true, .confederation_id = id});
  };
  EXPECT_EQ(through({7}, {}), Malformed(kAsLoop, 2, 7));
  EXPECT_EQ(through({7, 0}, {}), kValidResult);
  EXPECT_EQ(through({9}, 9), Malformed(kAsLoop, 2, 9));
  EXPECT_EQ(through({7, 1, 0x80}, 9), Malformed(kAsLoop, 2, 7));
  EXPECT_EQ(through({7}, 9), kValidResult);
  EXPECT_EQ(through({9, 1, 0x80}, 9), kValidResult);
  EXPECT_EQ(
      Check(TestPath().Add({7}, 3).Add({3}, 7), {.local_as = 7, .peer_as = 3}),
      Malformed(kAsLoop, 1, 7));
}

TEST_F(ValidationTest, FindsKeysByAsAndSkiBeforeAnySignatureIsChecked) {
  const TestPath path = TestPath::Chain(3, kUs);
  RouterKey wrong_as = RouterKeyOf(2);
  wrong_as.id.asn = 9;
  RouterKey wrong_ski = RouterKeyOf(2);
  wrong_ski.id.ski.back() ^= 1;
  keys_ = SetOf({RouterKeyOf(1), wrong_as, wrong_ski, RouterKeyOf(3)});
  EXPECT_EQ(Check(path), NotValid(kKeyNotFound, 2));
  EXPECT_EQ(counts_.signatures, 0);
  keys_ = SetOf({});
  EXPECT_EQ(Check(path), NotValid(kKeyNotFound, 3));
}

TEST_F(ValidationTest, TriesEveryKeyOfAnId) {
  std::vector<RouterKey> keys;
  for (uint32_t i = 1; i <= kMaxKeysPerId; ++i) {
    keys.push_back({RouterKeyOf(1).id, KeyOf(i).public_key()});
  }
  keys_ = SetOf(keys);
  TestPath path = TestPath::Chain(1, kUs);
  const std::string digest = test::OpenSslHash("SHA256", path.Hashed(1, kUs));
  for (uint32_t signer = 1; signer <= kMaxKeysPerId + 1; ++signer) {
    path.hops[0].signature = KeyOf(signer).SignDigest(digest);
    const bool known = signer <= kMaxKeysPerId;
    EXPECT_EQ(Check(path), known ? kValidResult : NotValid(kBadSignature, 1));
    EXPECT_EQ(Explain(TestVerifier(), kInternal, *keys_, TestRoute(path).view())
                  .hops[0]
                  .verdict,
              known ? HopVerdict::kValid : HopVerdict::kBadSignature);
  }
}

TEST_F(ValidationTest, NamesTheNewestBadHop) {
  for (uint32_t hop = 1; hop <= 12; ++hop) {
    EXPECT_EQ(Check(ChainForgedAt(12, {hop})), NotValid(kBadSignature, hop));
    EXPECT_EQ(Check(ChainForgedAt(12, {1, hop})), NotValid(kBadSignature, hop));
  }
  for (const std::string& der :
       {std::string(), std::string(64, 1), std::string(9000, 0x30)}) {
    TestPath path = TestPath::Chain(2, 3);
    path.hops[1].signature = der;
    EXPECT_EQ(Check(path.Add({3}, kUs)), NotValid(kBadSignature, 2));
  }
}

TEST_F(ValidationTest, LongPathsTakeFewBatchesAndForgedOnesLittleWork) {
  keys_ = KeysUpTo(256);
  TestPath path = TestPath::Chain(255, kUs);
  EXPECT_EQ(Check(path), kValidResult);
  EXPECT_EQ(counts_.signatures, 255);
  EXPECT_LE(counts_.batches, 5);

  // More than the validator lays out at once, with the forged among the good.
  std::vector<TestRoute> routes(25, path);
  path.hops.back().signature.back() ^= 1;
  EXPECT_EQ(Check(path), NotValid(kBadSignature, 255));
  EXPECT_EQ(counts_.signatures, 1);
  std::vector<PathResult> want(routes.size(), kValidResult);
  for (size_t i = 0; i < routes.size(); ++i) {
    if (i % 4 == 0) continue;
    routes[i] = path;
    want[i] = NotValid(kBadSignature, 255);
  }
  std::vector<PathResult> results(routes.size());
  validator_.Validate(kInternal, *keys_, Views(routes),
                      absl::MakeSpan(results));
  EXPECT_EQ(results, want);

  EXPECT_EQ(Check(path.Add({256}, kUs)), Malformed(kTooLong));
}

TEST_F(ValidationTest, ABatchGivesEachRouteItsOwnResult) {
  std::vector<std::pair<TestRoute, PathResult>> kinds;
  for (uint32_t hops = 1; hops <= 7; ++hops) {
    kinds.emplace_back(TestPath::Chain(hops, kUs), kValidResult);
    kinds.emplace_back(ChainForgedAt(7, {hops}), NotValid(kBadSignature, hops));
  }
  kinds.emplace_back(TestPath().Add({99}, 2).Add({2}, kUs),
                     PathResult{PathState::kNotValid, kKeyNotFound, 1, 99});
  kinds.emplace_back(TestRoute({}, "x"), Malformed(kBadAttribute));
  // A decoy makes some hops take two items, across the batches' edges.
  std::vector<RouterKey> keys(keys_->keys().begin(), keys_->keys().end());
  keys.push_back({RouterKeyOf(3).id, KeyOf(4).public_key()});
  keys_ = SetOf(keys);

  std::mt19937 random(1);
  std::vector<Route> routes;
  std::vector<PathResult> want;
  for (int i = 0; i < 2500; ++i) {
    const auto& [route, result] = kinds[random() % kinds.size()];
    routes.push_back(route.view());
    want.push_back(result);
  }
  std::vector<PathResult> results(routes.size());
  counts_ =
      validator_.Validate(kInternal, *keys_, routes, absl::MakeSpan(results));
  EXPECT_EQ(results, want);
  EXPECT_GT(counts_.signatures / counts_.batches, 1024);
}

TEST(ValidationOptionsTest, NeedAPeerAndRefuseAsZero) {
  EXPECT_TRUE(kInternal.Check().ok());
  EXPECT_TRUE(From(1).Check().ok());
  for (const ValidationOptions& bad : std::vector<ValidationOptions>{
           {.peer_as = 1},
           {.local_as = 1},
           From(0),
           {.local_as = 1, .peer_as = 2, .internal = true},
           {.local_as = 1, .peer_as = 2, .confederation_id = 0}}) {
    EXPECT_TRUE(absl::IsInvalidArgument(bad.Check()));
  }
}

TEST(ExplainTest, JudgesEveryHop) {
  const auto keys = SetOf({RouterKeyOf(1), RouterKeyOf(3), RouterKeyOf(4)});
  const TestPath path = ChainForgedAt(4, {3});
  const auto explain = [&](const TestRoute& route) {
    return Explain(TestVerifier(), From(4), *keys, route.view());
  };
  const Explanation explanation = explain(path);
  EXPECT_EQ(explanation.result, NotValid(kKeyNotFound, 2));
  std::string verdicts;
  for (const HopExplanation& hop : explanation.hops) {
    verdicts.append(Name(hop.verdict)).append(" ");
    EXPECT_EQ(hop.segment.asn, hop.hop);
    EXPECT_EQ(hop.target_as, hop.hop == 4 ? kUs : hop.hop + 1);
    EXPECT_EQ(hop.ski, ToSki(SkiOf(hop.hop)));
  }
  EXPECT_EQ(verdicts, "valid bad_signature key_not_found valid ");

  const Explanation other = explain({path, path.SecurePath() + path.Block(2)});
  ASSERT_EQ(other.hops.size(), 4);
  EXPECT_EQ(other.hops[3].verdict, HopVerdict::kNotChecked);
  EXPECT_FALSE(other.hops[3].ski);
  EXPECT_EQ(explain({path, path.SecurePath()}).attribute_fault,
            "there is no Signature_Block");
}

TEST(SlicesTest, CoverTheRoutesInRunsOfAboutEqualWork) {
  const TestRoute small = TestPath::Chain(4, kUs);
  const TestRoute large = TestPath::Chain(255, kUs);
  EXPECT_TRUE(SliceForValidation({}, 512).empty());

  std::vector<Route> routes(1000, small.view());
  for (const Slice& slice : SliceForValidation(routes, 512))
    EXPECT_NEAR(slice.size(), 115, 15);
  for (const Slice& slice : SliceForSigning(routes, 512))
    EXPECT_NEAR(slice.size(), 333, 2);
  EXPECT_EQ(SliceForSigning(routes, 0).size(), routes.size());
  EXPECT_EQ(SliceForSigning(routes, SIZE_MAX).size(), 1);

  routes[500] = large.view();
  routes[7] = {};
  size_t next = 0;
  for (const Slice& slice : SliceForValidation(routes, 512)) {
    const size_t first = slice.data() - routes.data();
    EXPECT_EQ(first, next);
    next += slice.size();
    if (first <= 500 && 500 < next) {
      EXPECT_EQ(slice.size(), 1);
    }
  }
  EXPECT_EQ(next, routes.size());
}

}  // namespace
}  // namespace siglane::bgpsec
