// ValidatePaths, SignPaths and key bindings on the real binary.

#include <nlohmann/json.hpp>

#include "bgpsec/path/attribute.h"
#include "proto/limits.h"
#include "tests/end_to_end/bgpsec_client.h"
#include "tests/end_to_end/checks.h"
#include "tests/end_to_end/signature_client.h"
#include "tests/server/raw_call.h"

namespace siglane::test {
namespace {

using bgpsec::FromHex;
using bgpsec::KeyOf;
using bgpsec::TestPath;
using bgpsec::TestRoute;

std::string Text(const v1::PathResult& result) {
  return absl::StrCat(v1::PathState_Name(result.state()).substr(11), " ",
                      v1::PathReason_Name(result.reason()).substr(12), " ",
                      result.hop(), " ", result.asn());
}

constexpr char kValidPath[] = "VALID UNSPECIFIED 0 0";

// The key id is "as" followed by `local_as`.
v1::SignPathsRequest SignAs(uint32_t local_as, uint32_t target_as,
                            const std::vector<TestRoute>& routes) {
  v1::SignPathsRequest request;
  request.set_key_id(absl::StrCat("as", local_as));
  request.set_local_as(local_as);
  request.set_target_as(target_as);
  for (const TestRoute& route : routes) AddRoute(request, route);
  return request;
}

class PathsTest : public testing::Test {
 protected:
  std::string ValidateOne(const v1::ValidatePathsRequest& request) const {
    return Text(client_.Validate(request).results().at(0));
  }

  // Signs `path`, checks by OpenSSL that the result is `path` and `hop`, and
  // gives that.
  TestPath ExpectExtended(const v1::SignPathsRequest& request, TestPath path,
                          bgpsec::TestHop hop) const {
    const std::string value =
        client_.Sign(request).results().at(0).bgpsec_path();
    bgpsec::Path parsed;
    if (bgpsec::Path::Parse(AsBytes(value), parsed) !=
        bgpsec::PathFault::kNone) {
      throw std::runtime_error("not signed");
    }
    hop.ski = bgpsec::SkiOf(hop.asn);
    hop.signature = AsChars(parsed.newest_signature().signature());
    path.hops.push_back(hop);
    EXPECT_EQ(value, path.Value());
    EXPECT_TRUE(KeyOf(hop.asn).VerifyDigest(
        OpenSslHash("SHA256",
                    path.Hashed(path.hops.size(), request.target_as())),
        hop.signature));
    return path;
  }

  const TempFolder files_;
  RunningServer server_{
      {.keys = {{"as1", KeyOf(1)},
                {"as3", KeyOf(3)},
                {"as4", KeyOf(4)},
                {"a=b", KeyOf(2)}},
       .flags = {"--router-keys",
                 ReplaceFile(files_ / "keys.json", KeyFile({1, 2, 3, 4})),
                 "--bind-key", "as3=3,AS30", "--bind-key", "as3=31",
                 "--bind-key", "a=b=2", "--allow-raw-signing", "a=b"}}};
  const BgpsecClient client_{server_};
};

TEST_F(PathsTest, EachRouteOfALongBatchGetsItsOwnResult) {
  const TestPath good = TestPath::Chain(3, kLocalAs);
  TestPath six{.afi = 2, .nlri = FromHex("2120010db880")};
  six.Add({3}, kLocalAs);
  six.nlri.back() |= 1;  // A trailing bit.
  TestPath forged = good;
  forged.hops[2].signature = good.hops[1].signature;
  TestPath bad_prefix = good;
  bad_prefix.safi = 0;
  const std::vector<std::pair<TestRoute, std::string>> cases = {
      {good, kValidPath},
      {six, kValidPath},
      {forged, "NOT_VALID BAD_SIGNATURE 3 3"},
      {TestPath().Add({9}, 3).Add({3}, kLocalAs),
       "NOT_VALID KEY_NOT_FOUND 1 9"},
      {{good, good.SecurePath() + good.Block(2)},
       "UNSIGNED UNSUPPORTED_SUITE 0 0"},
      {TestPath(), "UNSIGNED NO_PATH 0 0"},
      {{good, "x"}, "MALFORMED BAD_ATTRIBUTE 0 0"},
      {bad_prefix, "MALFORMED BAD_PREFIX 0 0"},
      {TestPath::Chain(2, kLocalAs), "MALFORMED PEER_AS_MISMATCH 2 2"},
      {TestPath().Add({3, 1, 0x80}, kLocalAs),
       "MALFORMED CONFEDERATION_FLAG 1 3"},
      {TestPath().Add({3, 0}, kLocalAs), "MALFORMED ZERO_PCOUNT 1 3"},
      {TestPath().Add({kLocalAs}, 3).Add({3}, kLocalAs),
       "MALFORMED AS_LOOP 1 4200000000"},
      {TestPath::Chain(256, kLocalAs), "MALFORMED TOO_LONG 0 0"},
  };
  constexpr size_t kRounds = 100;
  v1::ValidatePathsRequest request = ValidateRequest({});
  request.set_peer_as(3);
  for (size_t i = 0; i < kRounds * cases.size(); ++i) {
    AddRoute(request, cases[i % cases.size()].first);
  }
  const v1::ValidatePathsResponse response = client_.Validate(request);
  ASSERT_EQ(response.results_size(), request.routes_size());
  for (int i = 0; i < response.results_size(); ++i) {
    ASSERT_EQ(Text(response.results(i)), cases[i % cases.size()].second) << i;
  }
  EXPECT_EQ(response.key_set_id(), bgpsec::KeysUpTo(4)->id());
  for (const auto& [state, count] : std::map<std::string, int>{
           {"valid", 2}, {"not_valid", 2}, {"unsigned", 2}, {"malformed", 7}}) {
    EXPECT_EQ(server_.Metric(
                  R"(siglane_items_total{method="ValidatePaths",result=")" +
                  state + "\"}"),
              count * kRounds);
  }
}

TEST_F(PathsTest, TheSessionsOptionsApply) {
  auto request = ValidateRequest({TestPath().Add({3, 0}, kLocalAs)});
  EXPECT_EQ(ValidateOne(request), kValidPath);
  request.set_peer_as(3);
  request.set_allow_zero_pcount(true);
  EXPECT_EQ(ValidateOne(request), kValidPath);

  request =
      ValidateRequest({TestPath().Add({1}, 3).Add({3, 1, 0x80}, kLocalAs)});
  request.set_peer_as(3);
  request.set_peer_in_confederation(true);
  EXPECT_EQ(ValidateOne(request), kValidPath);
  request.set_confederation_id(1);
  EXPECT_EQ(ValidateOne(request), "MALFORMED AS_LOOP 1 1");
}

TEST_F(PathsTest, FaultsOfTheWholeRequestAreStatuses) {
  const auto refused = [&](const auto& request, const char* cause) {
    ExpectRefusal(client_.Try(request), grpc::INVALID_ARGUMENT, cause);
  };
  v1::ValidatePathsRequest validate = ValidateRequest({});
  EXPECT_EQ(client_.Validate(validate).key_set_id(), bgpsec::KeysUpTo(4)->id());
  validate.set_internal(false);
  refused(validate, "peer_as");
  validate.clear_peer();
  refused(validate, "peer_as");
  validate.set_peer_as(0);
  refused(validate, "peer_as is 0");
  validate.set_peer_as(1);
  for (size_t i = 0; i < kMaxBatchItems; ++i) validate.add_routes();
  EXPECT_EQ(client_.Validate(validate).results_size(), kMaxBatchItems);
  validate.add_routes();
  refused(validate, "16384 routes");

  v1::SignPathsRequest sign = SignAs(1, 0, {});
  refused(sign, "target_as");
  sign.set_target_as(2);
  EXPECT_EQ(client_.Sign(sign).results_size(), 0);
  sign.set_pcount(256);
  refused(sign, "pcount");
  sign.clear_pcount();
  sign.set_confederation(static_cast<v1::Confederation>(3));
  refused(sign, "confederation");
  ExpectRefusal(client_.Try(SignAs(7, 2, {})), grpc::NOT_FOUND, "as7");

  for (const char* method : {"ValidatePaths", "SignPaths", "WatchRouterKeys"}) {
    RawCall call(server_.Connect(), absl::StrCat("/", kBgpsec, "/", method),
                 "\x0a\x05");
    ExpectRefusal(call.Finish(), grpc::INVALID_ARGUMENT, "well-formed");
  }
  RawCall cut_route(
      server_.Connect(), absl::StrCat("/", kBgpsec, "/ValidatePaths"),
      ValidateRequest({}).SerializeAsString() + "\x0a\x02\x1a\x05");
  ExpectRefusal(cut_route.Finish(), grpc::INVALID_ARGUMENT, "well-formed");
}

TEST_F(PathsTest, TheLastOfTheOneofCounts) {
  v1::ValidatePathsRequest external;
  external.set_peer_as(2);
  const auto internal = ValidateRequest({TestPath::Chain(1, kLocalAs)});
  const auto result = [&](const auto& first, const auto& second) {
    RawCall call(server_.Connect(),
                 absl::StrCat("/", kBgpsec, "/ValidatePaths"),
                 first.SerializeAsString() + second.SerializeAsString());
    v1::ValidatePathsResponse response;
    EXPECT_TRUE(response.ParseFromString(call.Read().value()));
    return Text(response.results().at(0));
  };
  EXPECT_EQ(result(external, internal), kValidPath);
  EXPECT_EQ(result(internal, external), "MALFORMED PEER_AS_MISMATCH 1 1");
}

TEST_F(PathsTest, OriginatesOnlyWhenToldTo) {
  v1::SignPathsRequest request =
      SignAs(1, 2, {TestPath(), TestPath().Add({2}, 1), {TestPath(), "x"}});
  auto results = client_.Sign(request).results();
  EXPECT_EQ(results.at(0).state(), v1::SIGN_STATE_SEND_UNSIGNED);
  EXPECT_EQ(results.at(0).reason(), v1::PATH_REASON_NO_PATH);
  EXPECT_EQ(results.at(1).state(), v1::SIGN_STATE_SIGNED);
  EXPECT_EQ(results.at(2).state(), v1::SIGN_STATE_MALFORMED);
  EXPECT_EQ(results.at(2).reason(), v1::PATH_REASON_BAD_ATTRIBUTE);

  request.set_originate(true);
  ExpectExtended(request, {}, {1});
  EXPECT_EQ(client_.Sign(request).results().at(1).state(),
            v1::SIGN_STATE_MALFORMED);
  request.set_pcount(255);
  ExpectExtended(request, {}, {1, 255});
}

// AS 3 is the confederation, and AS 4 and AS 2 are its members.
TEST_F(PathsTest, ARouteCrossesAConfederation) {
  const TestPath outside = TestPath().Add({1}, 3);
  v1::SignPathsRequest request = SignAs(3, 4, {outside});
  request.set_confederation(v1::CONFEDERATION_WITHIN);
  request.set_pcount(0);
  const TestPath entered = ExpectExtended(request, outside, {3, 0, 0x80});

  request = SignAs(4, 2, {entered});
  request.set_confederation(v1::CONFEDERATION_WITHIN);
  const TestPath within = ExpectExtended(request, entered, {4, 1, 0x80});

  request = SignAs(3, kLocalAs, {within});
  request.set_confederation(v1::CONFEDERATION_LEAVING);
  EXPECT_EQ(
      ValidateOne(ValidateRequest({ExpectExtended(request, outside, {3})})),
      kValidPath);
}

TEST_F(PathsTest, AMembersOwnPrefixIsOriginatedAgainAsItLeaves) {
  // Confederation 3 has the members 4 and 2.
  v1::SignPathsRequest request = SignAs(4, 2, {TestPath()});
  request.set_confederation(v1::CONFEDERATION_WITHIN);
  request.set_originate(true);
  const TestPath own = ExpectExtended(request, {}, {4, 1, 0x80});
  const TestPath foreign =
      TestPath().Add({1}, 3).Add({3, 0, 0x80}, 4).Add({4, 1, 0x80}, 2);

  request = SignAs(3, kLocalAs, {own, foreign});
  request.set_confederation(v1::CONFEDERATION_LEAVING);
  v1::SignPathsResponse response = client_.Sign(request);
  EXPECT_EQ(response.results().at(0).reason(), v1::PATH_REASON_NO_PATH);
  EXPECT_EQ(response.results().at(1).state(), v1::SIGN_STATE_SIGNED);

  request.set_originate(true);
  EXPECT_EQ(ValidateOne(ValidateRequest({ExpectExtended(request, {}, {3})})),
            kValidPath);
  response = client_.Sign(request);
  EXPECT_EQ(response.results().at(1).reason(), v1::PATH_REASON_BAD_ATTRIBUTE);
}

TEST_F(PathsTest, NoMethodFollowsARequestsNestingFarDown) {
  // Groups of field 15, which every message would otherwise skip.
  for (const size_t depth : {500, 8000, 1'000'000}) {
    const std::string nested =
        std::string(depth, '{') + std::string(depth, '|');
    for (const char* method :
         {"/siglane.v1.SignatureService/SignBatch",
          "/siglane.v1.SignatureService/VerifyBatch",
          "/siglane.v1.KeyAgreementService/DeriveBatch",
          "/siglane.v1.BgpsecService/ValidatePaths",
          "/siglane.v1.BgpsecService/SignPaths",
          "/siglane.v1.BgpsecService/WatchRouterKeys",
          "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch",
          "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"}) {
      EXPECT_EQ(
          RawCall(server_.Connect(), method, nested).Finish().error_code(),
          grpc::INVALID_ARGUMENT)
          << method << " " << depth;
    }
  }
}

TEST_F(PathsTest, ALongBatchIsSignedInOrder) {
  v1::SignPathsRequest sign = SignAs(1, kLocalAs, {});
  sign.set_originate(true);
  for (uint32_t i = 0; i < 1500; ++i) {
    AddRoute(sign, TestPath{.nlri = "\x10" + bgpsec::U16(i)});
  }
  const v1::SignPathsResponse made = client_.Sign(sign);
  v1::ValidatePathsRequest validate = ValidateRequest({});
  *validate.mutable_routes() = sign.routes();
  for (int i = 0; i < sign.routes_size(); ++i) {
    validate.mutable_routes(i)->set_bgpsec_path(
        made.results().at(i).bgpsec_path());
  }
  const v1::ValidatePathsResponse judged = client_.Validate(validate);
  ASSERT_EQ(judged.results_size(), sign.routes_size());
  for (const auto& result : judged.results())
    ASSERT_EQ(Text(result), kValidPath);
}

TEST_F(PathsTest, AResponseOverTheLimitIsRefusedBeforeAnySigning) {
  const TestRoute route = TestPath::Chain(100, 1);
  // A hop adds at most 100 octets, and the result's framing 8.
  const size_t fit = kMaxResponseBytes / (route.value.size() + 108);
  v1::SignPathsRequest request = SignAs(1, 2, std::vector(fit + 1, route));
  ExpectRefusal(client_.Try(request), grpc::INVALID_ARGUMENT, "4194304");
  const auto nonces = [&] {
    return server_.Metric("siglane_nonce_pool_taken_total") +
           server_.Metric("siglane_nonce_pool_shortfall_total");
  };
  EXPECT_EQ(nonces(), 0);
  request.mutable_routes()->RemoveLast();
  EXPECT_EQ(client_.Sign(request).results_size(), fit);
  EXPECT_GE(nonces(), fit);
}

TEST_F(PathsTest, ABoundKeySignsOnlyForItsAsNumbers) {
  v1::SignPathsRequest request = SignAs(3, 9, {TestPath::Chain(2, 3)});
  for (const auto confederation :
       {v1::CONFEDERATION_UNSPECIFIED, v1::CONFEDERATION_WITHIN,
        v1::CONFEDERATION_LEAVING}) {
    request.set_confederation(confederation);
    for (const uint32_t asn : {3, 30, 31}) {
      request.set_local_as(asn);
      EXPECT_TRUE(client_.Try(request).ok());
    }
    request.set_local_as(4);
    ExpectRefusal(client_.Try(request), grpc::PERMISSION_DENIED,
                  "bound to AS3, AS30, AS31, and may not sign for AS4");
  }
  request.set_key_id("a=b");
  ExpectRefusal(client_.Try(request), grpc::PERMISSION_DENIED, "bound to AS2");
  request.set_key_id("as1");
  EXPECT_TRUE(client_.Try(request).ok());
}

TEST_F(PathsTest, ABoundKeySignsDigestsOnlyIfGrantedThat) {
  const SignatureClient raw(server_);
  v1::SignBatchRequest request = SignRequest(1);
  request.set_key_id("as3");
  ExpectRefusal(raw.Try(request), grpc::PERMISSION_DENIED,
                "--allow-raw-signing");
  for (const char* id : {"a=b", "as1"}) {
    request.set_key_id(id);
    EXPECT_TRUE(raw.Try(request).ok()) << id;
  }
}

TEST(NoRouterKeysTest, SignsButDoesNotValidate) {
  const RunningServer server({.keys = {{"as1", KeyOf(1)}}});
  const BgpsecClient client(server);
  ExpectRefusal(client.Try(ValidateRequest({})), grpc::FAILED_PRECONDITION,
                "--rtr");
  ExpectRefusal(KeyWatch(client).Finish(), grpc::FAILED_PRECONDITION, "--rtr");
  EXPECT_EQ(CheckHealth(server, kBgpsec), HealthCheckResponse::NOT_SERVING);
  EXPECT_TRUE(client.Try(SignAs(1, 2, {TestPath().Add({2}, 1)})).ok());
}

void ExpectExamplesValid(const char* name, size_t count) {
  const auto path = PublicDataFile(name);
  if (!path) GTEST_SKIP() << "the public test data is absent";
  const auto file = nlohmann::json::parse(ReadFile(*path));
  const auto bytes = [](const nlohmann::json& object, const char* member) {
    return FromHex(object.at(member).get<std::string>());
  };
  std::vector<std::string> records;
  for (const auto& key : file.at("keys")) {
    records.push_back(
        KeyRecord(key.at("asn"), bytes(key, "ski"), bytes(key, "spki_der")));
  }
  const TempFolder folder;
  const RunningServer server(
      {.flags = {"--router-keys",
                 ReplaceFile(folder / "keys.json", KeyFile({}, records))}});
  const BgpsecClient client(server);
  ASSERT_EQ(file.at("examples").size(), count);
  for (const auto& example : file.at("examples")) {
    auto request = ValidateRequest(
        {{{.afi = example.at("afi"), .nlri = bytes(example, "nlri")},
          bytes(example, "bgpsec_path_value")}});
    request.set_local_as(example.at("target_as"));
    request.set_peer_as(example.at("hops")[0].at("asn"));
    EXPECT_EQ(Text(client.Validate(request).results().at(0)), kValidPath);
  }
}

TEST(PublishedPathsTest, TheRfcsAreValid) {
  ExpectExamplesValid("paths-rfc8608.json", 2);
}

TEST(PublishedPathsTest, NistsAreValid) {
  ExpectExamplesValid("paths-bgpsec-io.json", 10);
}

}  // namespace
}  // namespace siglane::test
