// The full table: its paths, its checks, and its replay against a real server.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <lzma.h>

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "absl/strings/str_cat.h"
#include "bgpsec/path/hashed_octets.h"
#include "bgpsec/path/path_signer.h"
#include "crypto/secret/secret_memory.h"
#include "loadtest/measure/openssl_peer.h"
#include "loadtest/table/key_handover.h"
#include "loadtest/table/table_workloads.h"
#include "precompute/signing_engine.h"
#include "siglane/v1/bgpsec.pb.h"
#include "tests/support/server_process.h"

namespace siglane::loadtest {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr uint32_t kLocalAs = 64496;

absl::StatusOr<AsPaths> ReadText(const std::string& text,
                                 size_t max_routes = kFullTableRoutes) {
  const test::TempFolder folder;
  test::WriteFile(folder / "paths", text);
  return AsPaths::Read(folder / "paths", kLocalAs, max_routes);
}

std::string ErrorOf(const std::string& text) {
  return ReadText(text).status().ToString();
}

std::string Repeated(const std::string& text, size_t times) {
  std::string all;
  for (size_t i = 0; i < times; ++i) all += text;
  return all;
}

std::string Xz(const std::string& text) {
  std::vector<uint8_t> out(lzma_stream_buffer_bound(text.size()));
  size_t size = 0;
  EXPECT_EQ(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC64, nullptr,
                                    AsBytes(text).data(), text.size(),
                                    out.data(), &size, out.size()),
            LZMA_OK);
  return {out.begin(), out.begin() + size};
}

// "AS x pCount", origin first.
std::string Shown(const AsPaths& paths, size_t route) {
  std::string text;
  for (const AsPaths::Hop& hop : paths.route(route)) {
    absl::StrAppend(&text, paths.asns()[hop.as], "x", int{hop.pcount}, " ");
  }
  return text;
}

TEST(AsPaths, PrependsBecomePcount) {
  EXPECT_EQ(Shown(*ReadText("1\t1 2 2 2 3\r\n"), 0), "3x1 2x3 1x1 ");
  EXPECT_EQ(Shown(*ReadText("1\t1" + Repeated(" 2", 300)), 0),
            "2x255 2x45 1x1 ");
}

TEST(AsPaths, CountsWhatItLeavesOut) {
  const auto paths = ReadText(
      "# A comment\n\n3\t1 2\n2\t1 3 4 3\n4\t1 2 {5,6}\n5\t\n6\t1 0\n"
      "7\t1 64496 2\n8\t9 2\n9\t1" +
          Repeated(" 2 3", 127) + "\n11\t1 7\n",
      6);
  ASSERT_TRUE(paths.ok()) << paths.status();
  EXPECT_EQ(paths->facts().routes, 6);
  EXPECT_EQ(paths->facts().hops, 16);
  EXPECT_EQ(paths->facts().ases, 5);
  EXPECT_EQ(paths->facts().looped_routes, 2);
  EXPECT_THAT(
      paths->facts().left_out,
      ElementsAre(Pair("as_set", 4), Pair("as_zero", 6), Pair("empty_path", 5),
                  Pair("local_as", 7), Pair("other_peer", 8),
                  Pair("over_limit", 10), Pair("too_long", 9)));
}

TEST(AsPaths, ReadsTextAsEditorsSaveIt) {
  std::string utf16 = "\xFF\xFE";
  for (const char c : std::string("# x\r\n1\t1 2\r\n")) utf16 += {c, '\0'};
  for (const std::string& text :
       std::vector<std::string>{utf16, "\xEF\xBB\xBF# x\n1\t1 2",
                                "# x\r1\t1 2\r", " \t\n  # x\n 1\t1\t2\t\n"}) {
    EXPECT_EQ(Shown(ReadText(text).value(), 0), "2x1 1x1 ");
  }
}

TEST(AsPaths, NamesTheFaultOfABadFile) {
  EXPECT_THAT(ErrorOf("1\t1 2\n1 2 3\n"), HasSubstr("line 2: expected"));
  EXPECT_THAT(ErrorOf("1\t1 4294967296\n"), HasSubstr("32-bit"));
  EXPECT_THAT(ErrorOf(std::string(70'000, '1')), HasSubstr("64 KiB"));
  EXPECT_THAT(ErrorOf("1000000\t1 2 3 4 5 6 7 8 9\n"), HasSubstr("hops"));
  EXPECT_THAT(ErrorOf(""), HasSubstr("no route"));
}

TEST(AsPaths, ReadsXzToItsEnd) {
  const std::string xz = Xz(Repeated("1\t1 2 3\n", 20'000));
  EXPECT_EQ(ReadText(xz + xz).value().facts().routes, 40'000);
  const std::string padded = xz + std::string(4, '\0');
  EXPECT_EQ(ReadText(padded + padded).value().facts().routes, 40'000);
  EXPECT_THAT(ErrorOf(xz.substr(0, xz.size() - 1)), HasSubstr("cut short"));
}

TEST(AsPaths, RoutesOfOnePathAreScattered) {
  const AsPaths paths = ReadText("500\t1 2\n500\t1 3\n").value();
  int changes = 0;
  for (size_t i = 1; i < 1000; ++i) {
    changes += Shown(paths, i) != Shown(paths, i - 1);
  }
  EXPECT_NEAR(changes, 500, 100);
}

TEST(AsPaths, ReadsARealTable) {
  const auto file = test::PublicDataFile("as-paths-2010.txt.xz");
  if (!file) GTEST_SKIP() << "the public test data is absent";
  const TableFacts facts =
      AsPaths::Read(*file, kLocalAs, kFullTableRoutes).value().facts();
  EXPECT_EQ(facts.routes, 318'395);
  EXPECT_EQ(facts.hops, 1'123'089);
  EXPECT_EQ(facts.ases, 34'531);
  EXPECT_EQ(facts.looped_routes, 110);
  EXPECT_TRUE(facts.left_out.empty());
}

TEST(AsPaths, ModelHasTheSkewOfRealTables) {
  const AsPaths paths =
      AsPaths::Model(kLocalAs, kFullTableRoutes, kFullTableAses).value();
  const TableFacts& facts = paths.facts();
  ASSERT_EQ(facts.routes, 1'260'000);
  ASSERT_EQ(facts.ases, 79'000);
  EXPECT_NEAR(1.0 * facts.hops / facts.routes, 3.8, 0.03);

  std::vector<uint32_t> uses(facts.ases);
  for (size_t i = 0; i < facts.routes; ++i) {
    for (const AsPaths::Hop& hop : paths.route(i)) ++uses[hop.as];
  }
  std::ranges::sort(uses, std::greater());
  const auto percent = [&](size_t busiest) {
    return 100.0 * std::reduce(uses.begin(), uses.begin() + busiest) /
           facts.hops;
  };
  // The ranges of three real tables are 48 to 72, 73 to 87, and 93 to 97.
  EXPECT_NEAR(percent(100), 62, 1);
  EXPECT_NEAR(percent(1000), 84.5, 1);
  EXPECT_NEAR(percent(10'000), 95.5, 1);
  EXPECT_EQ(uses[uses.size() / 2], 2);
}

TEST(AsPaths, ModelHasTheSizeAskedFor) {
  for (const size_t ases : {2, 3, 50, 100}) {
    EXPECT_EQ(AsPaths::Model(kLocalAs, 100, ases).value().facts().ases, ases);
  }
  EXPECT_FALSE(AsPaths::Model(kLocalAs, 100, 101).ok());
}

TEST(RouterKeyFile, ReplacesNothingOfValue) {
  const test::TempFolder folder;
  const std::string file = folder / "keys.json";
  for (const std::string& kept :
       {std::string("notes"), R"({"roas":[)" + Repeated("{},", 100) + "{}]}",
        std::string(R"({"bgpsec_keys":[{"asn":1}]})")}) {
    test::WriteFile(file, kept);
    EXPECT_FALSE(WriteRouterKeyFile(file, {}).ok());
    EXPECT_EQ(test::ReadFile(file), kept);
  }
  test::WriteFile(file, R"({"roas": []})");
  EXPECT_TRUE(WriteRouterKeyFile(file, {}).ok());
}

class SignedTableTest : public testing::Test {
 protected:
  SignedTableTest() {
    AllowUnlockedSecrets();
    keys_ = TableKeys::Make(paths_.asns()).value();
    batches_ = SignTable(paths_, keys_, 1024).value();
  }

  Checks Validate(
      const std::function<void(v1::ValidatePathsResponse&)>& spoil) {
    v1::ValidatePathsResponse response;
    response.set_key_set_id(7);
    v1::PathResult& forged = *response.add_results();
    forged.set_state(v1::PATH_STATE_NOT_VALID);
    forged.set_reason(v1::PATH_REASON_BAD_SIGNATURE);
    forged.set_hop(1);
    forged.set_asn(3);
    for (int i = 1; i < 12; ++i) {
      response.add_results()->set_state(v1::PATH_STATE_VALID);
    }
    spoil(response);
    return Answer(*MakeTableValidation(batches_, 7),
                  response.SerializeAsString());
  }

  Checks Sign(uint32_t target_as,
              const std::function<void(v1::SignPathsResponse&)>& spoil) {
    v1::ValidatePathsRequest request;
    request.ParseFromString(batches_[0].message);
    std::vector<bgpsec::Route> routes;
    for (const v1::Route& route : request.routes()) {
      routes.push_back({route.afi(), route.safi(), AsBytes(route.nlri()),
                        AsBytes(route.bgpsec_path())});
    }
    const auto engine =
        SigningEngine::Create(**Backend::Select(), {.fillers = 0}).value();
    const PrivateKey& key = keys_.private_keys[0];
    bgpsec::PathSigner signer;
    const auto results =
        signer.Sign(engine->signer(0), key,
                    {.local_as = kLocalAs, .target_as = target_as}, routes);
    v1::SignPathsResponse response;
    for (const bgpsec::SignedPath& path : results.value()) {
      v1::SignedPath& result = *response.add_results();
      result.set_state(v1::SIGN_STATE_SIGNED);
      result.set_bgpsec_path(path.bgpsec_path.data(), path.bgpsec_path.size());
    }
    spoil(response);
    return Answer(
        *MakeTableSigning(batches_, {"key", key.public_key()}, kLocalAs, 9),
        response.SerializeAsString());
  }

  static Checks Answer(Workload& workload, const std::string& response) {
    workload.Check(workload.Next().value(), response);
    EXPECT_FALSE(workload.Next());
    return workload.Finish();
  }

  const AsPaths paths_ = ReadText("12\t1 2 2 3\n").value();
  TableKeys keys_;
  std::vector<RouteBatch> batches_;
};

TEST_F(SignedTableTest, OpenSslAcceptsEveryHopButTheForged) {
  v1::ValidatePathsRequest request;
  ASSERT_TRUE(request.ParseFromString(batches_[0].message));
  std::set<std::string> prefixes;
  std::vector<std::pair<int, size_t>> rejected;
  for (int i = 0; i < request.routes_size(); ++i) {
    const v1::Route& route = request.routes(i);
    const bgpsec::Prefix prefix =
        bgpsec::Prefix::FromNlri(route.afi(), 1, AsBytes(route.nlri())).value();
    prefixes.insert(prefix.ToText());
    bgpsec::Path path;
    ASSERT_EQ(bgpsec::Path::Parse(AsBytes(route.bgpsec_path()), path),
              bgpsec::PathFault::kNone);
    for (uint32_t target = kLocalAs; !path.empty(); path = path.Older()) {
      uint8_t octets[512];
      Sha256Digest digest;
      Hasher(Hash::kSha256)
          .Update(LayOutHashedOctets(path.Older(), path.newest(), target,
                                     prefix, octets))
          .Finish(digest.data());
      if (!OpenSslAccepts(keys_.router_keys[path.hops() - 1].key.Spki(), digest,
                          path.newest_signature().signature())) {
        rejected.emplace_back(i, path.hops());
      }
      target = path.newest().asn;
    }
  }
  EXPECT_EQ(prefixes.size(), 12);
  EXPECT_THAT(rejected, ElementsAre(Pair(0, 1)));
}

TEST_F(SignedTableTest, WrongVerdictsAreCaught) {
  const Checks right = Validate([](auto&) {});
  EXPECT_EQ(right.wrong, 0);
  EXPECT_EQ(right.verdicts, 12);
  EXPECT_EQ(right.tampered_caught, 1);

  const std::function<void(v1::ValidatePathsResponse&)> faults[] = {
      [](auto& r) { r.mutable_results(0)->set_state(v1::PATH_STATE_VALID); },
      [](auto& r) { r.mutable_results(0)->set_hop(2); },
      [](auto& r) { r.mutable_results(0)->set_asn(2); },
      [](auto& r) { r.mutable_results(0)->clear_reason(); },
      [](auto& r) { r.mutable_results(11)->clear_state(); },
      [](auto& r) { r.mutable_results()->RemoveLast(); },
      [](auto& r) { r.set_key_set_id(8); }};
  for (const auto& fault : faults) {
    EXPECT_GT(Validate(fault).wrong, 0) << &fault - faults;
  }
}

TEST_F(SignedTableTest, WrongSignedPathsAreCaught) {
  const Checks right = Sign(9, [](auto&) {});
  EXPECT_EQ(right.wrong, 0);
  EXPECT_EQ(right.signatures, 12);
  EXPECT_EQ(right.signatures_by_openssl, 12);
  EXPECT_THAT(Sign(10, [](auto&) {}).first_wrong, HasSubstr("not verify"));

  const auto path = [](v1::SignPathsResponse& r) -> std::string& {
    return *r.mutable_results(5)->mutable_bgpsec_path();
  };
  const std::function<void(v1::SignPathsResponse&)> faults[] = {
      [](auto& r) { r.mutable_results(5)->clear_state(); },
      [](auto& r) { r.mutable_results()->SwapElements(1, 2); },
      [&](auto& r) { path(r).pop_back(); },
      [&](auto& r) { path(r).back() ^= 1; },  // The origin's signature.
      [&](auto& r) { path(r)[2] = 2; },       // Our pCount.
      [&](auto& r) { path(r)[29] ^= 1; },     // Our SKI.
      [&](auto& r) { path(r)[51] ^= 1; },     // Our signature's tag.
      [&](auto& r) { path(r)[70] ^= 1; }};    // Its r.
  for (const auto& fault : faults) {
    EXPECT_GT(Sign(9, fault).wrong, 0) << &fault - faults;
  }
}

class TableReplayTest : public testing::Test {
 protected:
  TableReplayTest() {
    test::WriteFile(key_file_, R"({"roas":[]})");
    // Without a pool, as a loaded machine starves its filler.
    server_.emplace(
        test::ServerSetup{.keys = {{"router", test::OpenSslKey()}},
                          .flags = {"--allow-unlocked-memory", "--nonces",
                                    "hedged", "--router-keys", key_file_}});
  }

  test::Outcome Replay(std::vector<std::string> flags) {
    flags.insert(flags.begin(),
                 {test::SiglaneBinary(), "load", "--table", "--server",
                  server_->listening_on(), "--server-pid",
                  std::to_string(server_->process().pid())});
    return test::RunProgram(flags);
  }

  const test::TempFolder folder_;
  const std::string key_file_ = folder_ / "router-keys.json";
  std::optional<test::StartedServer> server_;
};

TEST_F(TableReplayTest, ReplaysTheModelAndThenAFile) {
  const test::Outcome model = Replay({"--router-keys", key_file_, "--routes",
                                      "2500", "--batch-size", "300", "--json"});
  ASSERT_EQ(model.exit_code, 0) << model.err;
  const json report = json::parse(model.out);
  const json& validate = report.at("validate");
  EXPECT_EQ(validate.at("checks").at("verdicts"), 2500);
  EXPECT_EQ(validate.at("checks").at("tampered_caught"), 3);
  EXPECT_NEAR(validate.at("signatures").get<double>(),
              report.at("hops").get<double>(), 3);
  EXPECT_LT(validate.at("vs_openssl_with_key_loading"),
            validate.at("vs_openssl"));
  EXPECT_EQ(report.at("sign").at("signatures"), 2500);
  EXPECT_EQ(report.at("sign").at("checks").at("signatures"), 2500);

  // The long paths, signed onward, are more than one response can hold.
  test::WriteFile(folder_ / "paths", "2\t1 2 2 3\n4\t1 {2,3}\n170\t1 4" +
                                         Repeated(" 2 3", 126) + "\n");
  const test::Outcome file =
      Replay({"--router-keys", key_file_, "--paths", folder_ / "paths"});
  ASSERT_EQ(file.exit_code, 0) << file.err;
  EXPECT_THAT(file.out, HasSubstr("172 routes (170 with a loop)"));
  EXPECT_THAT(file.out, HasSubstr("Left out: as_set 4\n"));
  EXPECT_THAT(file.out, HasSubstr("Sign:     172 signatures"));
}

TEST_F(TableReplayTest, SaysWhenTheServerWatchesAnotherFile) {
  const test::Outcome outcome = Replay(
      {"--router-keys", folder_ / "other", "--routes", "10", "--timeout", "2"});
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_THAT(outcome.err, HasSubstr("has not loaded the keys"));
}

}  // namespace
}  // namespace siglane::loadtest
