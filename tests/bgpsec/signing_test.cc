#include <gtest/gtest.h>

#include "bgpsec/path/path_signer.h"
#include "tests/bgpsec/oracle.h"

namespace siglane::bgpsec {
namespace {

using enum PathReason;
using enum SignState;
using Refusal = std::pair<SignState, PathReason>;

PrivateKey PrivateKeyOf(uint32_t asn) {
  return PrivateKey::FromBytes(kP256, AsBytes(KeyOf(asn).Scalar()),
                               TestBackend())
      .value();
}

// Expects `value` to be the oracle's `path` with one more hop, whose signature
// OpenSSL accepts. Returns that path.
TestPath ExpectExtends(TestPath path, TestHop hop, uint32_t target_as,
                       ByteView value) {
  const std::string bytes(AsChars(value));
  const size_t at = 2 + 6 * (path.hops.size() + 1) + 3 + 22;
  hop.ski = SkiOf(hop.asn);
  hop.signature = bytes.substr(at, value.at(at - 1));
  path.hops.push_back(hop);
  EXPECT_EQ(bytes, path.Value());
  EXPECT_TRUE(KeyOf(hop.asn).VerifyDigest(
      test::OpenSslHash("SHA256", path.Hashed(path.hops.size(), target_as)),
      hop.signature));
  return path;
}

class SigningTest : public testing::Test {
 protected:
  SignedPath Sign(const SignOptions& options, const TestRoute& route) {
    const Route view = route.view();
    const SignedPath result =
        signer_
            .Sign(TestSigner(), PrivateKeyOf(options.local_as), options,
                  {&view, 1})
            .value()[0];
    const size_t bound = MaxSignedSize(options, view);
    EXPECT_LE(result.bgpsec_path.size(), bound);
    EXPECT_LE(bound, result.bgpsec_path.size() + 8);
    EXPECT_EQ(result.bgpsec_path.empty(), result.state != kSigned);
    return result;
  }

  Refusal Refuse(const SignOptions& options, const TestRoute& route) {
    const SignedPath result = Sign(options, route);
    return {result.state, result.reason};
  }

  PathSigner signer_;
};

TEST_F(SigningTest, OriginatesOnlyWhenToldTo) {
  const SignOptions origin{.local_as = 1, .target_as = 2, .originate = true};
  ExpectExtends({}, {1}, 2, Sign(origin, TestPath()).bgpsec_path);
  EXPECT_EQ(Refuse({1, 2}, TestPath()), Refusal(kSendUnsigned, kNoPath));
  EXPECT_EQ(Refuse(origin, TestPath::Chain(1, 1)),
            Refusal(kMalformed, kBadAttribute));
  EXPECT_EQ(Refuse(origin, TestPath{.afi = 3}),
            Refusal(kMalformed, kBadPrefix));
}

TEST_F(SigningTest, ClearsTrailingBitsAndWritesAnyPcount) {
  const TestPath clean{.afi = 2, .nlri = FromHex("2120010db880")};
  const TestPath dirty{.afi = 2, .nlri = FromHex("2120010db8ff")};
  for (const uint8_t pcount : {0, 1, 255}) {
    ExpectExtends(clean, {1, pcount}, 2,
                  Sign({1, 2, true, pcount}, dirty).bgpsec_path);
  }
}

TEST_F(SigningTest, DropsUnsupportedBlocksAndKeepsBadSignatures) {
  TestPath path = TestPath::Chain(2, 3);
  path.hops[0].signature = "not DER";
  const std::string head = path.SecurePath();
  for (const std::string& blocks :
       {path.Block(1), path.Block(1) + path.Block(2),
        path.Block(9) + path.Block(1)}) {
    ExpectExtends(path, {3}, 4,
                  Sign({3, 4}, {path, head + blocks}).bgpsec_path);
  }
  EXPECT_EQ(Refuse({3, 4}, {path, head + path.Block(2)}),
            Refusal(kSendUnsigned, kUnsupportedSuite));
  EXPECT_EQ(Refuse({3, 4}, {path, head + path.Block(0)}),
            Refusal(kMalformed, kBadAttribute));
}

TEST_F(SigningTest, EntersCrossesAndLeavesAConfederation) {
  // Confederation 5 has the members 6 and 7.
  const auto keys = KeysUpTo(7);
  const TestPath outside = TestPath::Chain(2, 5);
  const TestPath entered = ExpectExtends(
      outside, {5, 0, 0x80}, 6,
      Sign({5, 6, false, 0, Confederation::kWithin}, outside).bgpsec_path);
  const TestPath crossed = ExpectExtends(
      entered, {6, 1, 0x80}, 7,
      Sign({6, 7, false, 1, Confederation::kWithin}, entered).bgpsec_path);
  EXPECT_EQ(ValidateOne({.local_as = 7,
                         .peer_as = 6,
                         .peer_in_confederation = true,
                         .confederation_id = 5},
                        *keys, TestRoute(crossed).view()),
            kValidResult);
  const TestPath left = ExpectExtends(
      outside, {5}, 9,
      Sign({5, 9, false, 1, Confederation::kLeaving}, crossed).bgpsec_path);
  EXPECT_EQ(
      ValidateOne({.local_as = 9, .peer_as = 5}, *keys, TestRoute(left).view()),
      kValidResult);
}

TEST_F(SigningTest, AMembersOwnRouteLeavesSignedOnlyAsAnOrigination) {
  const TestPath inside = TestPath().Add({6, 1, 0x80}, 7);
  EXPECT_EQ(Refuse({5, 9, false, 1, Confederation::kLeaving}, inside),
            Refusal(kSendUnsigned, kNoPath));
  ExpectExtends(
      {}, {5}, 9,
      Sign({5, 9, true, 1, Confederation::kLeaving}, inside).bgpsec_path);
}

TEST_F(SigningTest, StopsAtTheLimitsOfHopsAndOctets) {
  TestPath path = TestPath::Chain(254, 255);
  path = ExpectExtends(path, {255}, 256, Sign({255, 256}, path).bgpsec_path);
  EXPECT_EQ(Refuse({256, 257}, path), Refusal(kMalformed, kTooLong));
  EXPECT_EQ(Refuse({257, 258}, path.Add({256}, 257)),
            Refusal(kMalformed, kTooLong));

  TestPath fat = TestPath::Chain(1, 2);
  fat.hops[0].signature.assign(65535 - 33 - 100, 'x');
  ExpectExtends(fat, {2}, 3, Sign({2, 3}, fat).bgpsec_path);
  fat.hops[0].signature += 'x';
  EXPECT_EQ(Refuse({2, 3}, fat), Refusal(kMalformed, kTooLong));
}

TEST_F(SigningTest, ABatchKeepsItsOrderAroundRoutesThatAreNotSigned) {
  std::vector<TestPath> paths;
  std::vector<TestRoute> routes;
  for (uint32_t i = 0; i < 40; ++i) {
    paths.push_back(TestPath::Chain(i % 5, 9));
    routes.emplace_back(paths.back());
  }
  const auto results =
      signer_.Sign(TestSigner(), PrivateKeyOf(9), {9, 10}, Views(routes))
          .value();
  ASSERT_EQ(results.size(), routes.size());
  EXPECT_EQ(signer_.signed_count(), 32);
  for (size_t i = 0; i < routes.size(); ++i) {
    ASSERT_EQ(results[i].state, i % 5 == 0 ? kSendUnsigned : kSigned);
    if (i % 5 != 0) ExpectExtends(paths[i], {9}, 10, results[i].bgpsec_path);
  }
}

TEST_F(SigningTest, RefusesBadOptions) {
  for (const SignOptions& bad :
       std::vector<SignOptions>{{0, 2},
                                {1, 0},
                                {1, 2, false, 256},
                                {1, 2, false, 1, Confederation{3}}}) {
    EXPECT_TRUE(absl::IsInvalidArgument(
        signer_.Sign(TestSigner(), PrivateKeyOf(1), bad, {}).status()));
  }
}

}  // namespace
}  // namespace siglane::bgpsec
