// The installed form of the client library, against the real server.

#include "tests/client/library_test.h"

#include <csignal>
#include <set>

#include "crypto/curves/served.h"
#include "tests/client/rotate.h"
#include "tests/support/certificates.h"

namespace siglane::test {
namespace {

using std::string;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

string Refusal(const Client::Options& options) try {
  const Client client(options);
  return "accepted";
} catch (const ClientError& error) {
  EXPECT_EQ(error.status(), SIGLANE_BAD_INPUT);
  return error.what();
}

TEST(OptionsTest, AWrongOneIsNamed) {
  const TlsFolder tls;
  tls.Add("client", "DNS:client.test");
  const std::pair<Client::Options, const char*> cases[] = {
      {{{"sever", "unix:a"}}, "no option \"sever\""},
      {{{"server", "unix:a,"}}, "expected host:port"},
      {{{"timeout-ms", "0"}}, "timeout-ms"},
      {{{"timeout-ms", "1s"}}, "timeout-ms"},
      {{{"max-items", "-1"}}, "max-items"},
      {{{"wait-for-restart", "true"}}, "yes or no"},
      {{{"server-ca", tls / "absent"}}, "No such file"},
      {{{"server-ca", tls / "client.key"}}, "server-ca"},
      {{{"client-cert", tls / "client.crt"}}, "go together"},
      {{{"client-cert", tls / "client.crt"},
        {"client-key", tls / "server.key"}},
       "client-key"}};
  for (const auto& [options, cause] : cases) {
    EXPECT_THAT(Refusal(options), HasSubstr(cause));
  }
}

TEST_F(LibraryTest, SignsInEveryFormatAndListsKeys) {
  Client client(Options());
  EXPECT_EQ(client.CheckHealth(), SIGLANE_OK);
  const std::vector<Client::Key> keys = client.ListKeys();
  ASSERT_EQ(keys.size(), 1);
  EXPECT_EQ(keys[0].id, "main");
  EXPECT_EQ(keys[0].curve, SIGLANE_P256);
  EXPECT_EQ(keys[0].public_key, spki_);

  const siglane_bytes message = {"hello", 5};
  for (const auto& [hash, name] : {std::pair(SIGLANE_SHA224, "SHA224"),
                                   std::pair(SIGLANE_SHA256, "SHA256"),
                                   std::pair(SIGLANE_SHA384, "SHA384"),
                                   std::pair(SIGLANE_SHA512, "SHA512")}) {
    const Client::Result made =
        client.Call(siglane_sign_item{"main", message, hash, SIGLANE_MESSAGE});
    EXPECT_TRUE(
        key_.VerifyDigest(OpenSslHash(name, "hello"), ViewOf(made->output)));
    EXPECT_EQ(ViewOf(made->ski), keys[0].ski);
  }
  constexpr uint32_t kFlags = SIGLANE_MESSAGE | SIGLANE_RAW | SIGLANE_LOW_S;
  for (const Client::Result& made : client.Call(
           std::vector(32, siglane_sign_item{"main", message, 0, kFlags}))) {
    ASSERT_EQ(made->output.size, 64);
    EXPECT_EQ(ViewOf(made->output)[32] & 0x80, 0);
    EXPECT_EQ(Summary(*client.Call(siglane_verify_item{
                  BytesOf(spki_), message, made->output, 0, kFlags})),
              "valid");
  }
}

TEST_F(SignedTest, AContextStatesTheCurveAndTheIdentity) {
  const OpenSslKey p384 = OpenSslKey::On(kP384);
  const OpenSslKey sm2 = OpenSslKey::On(kSm2);
  const StartedServer server(SmallServer({{"p384", p384}, {"sm2", sm2}}));
  Client client(Client::Options{{"server", server.listening_on()}});
  const siglane_bytes message = {"hello", 5};
  const auto sign = [&](const char* id, const siglane_context& context) {
    return string(ViewOf(
        client
            .Call(siglane_sign_item{id, message, 0, SIGLANE_MESSAGE}, context)
            ->output));
  };
  const auto verify = [&](const OpenSslKey& key, const string& signature,
                          const siglane_context& context) {
    return Summary(*client.Call(
        siglane_verify_item{BytesOf(key.Spki()), message, BytesOf(signature), 0,
                            SIGLANE_MESSAGE},
        context));
  };
  const string ecdsa = sign("p384", {});
  EXPECT_TRUE(p384.VerifyDigest(digest_, ecdsa));
  EXPECT_EQ(verify(p384, ecdsa, {.curve = SIGLANE_P384}), "valid");
  EXPECT_THAT(verify(p384, ecdsa, {}), StartsWith("BAD_PUBLIC_KEY"));
  EXPECT_THAT(verify(key_, signature_, {.curve = SIGLANE_P384}),
              StartsWith("BAD_PUBLIC_KEY"));

  EXPECT_TRUE(sm2.VerifyAs("1234567812345678", "hello", sign("sm2", {})));
  for (const std::string_view id : {"", "me"}) {
    const siglane_context context = {.curve = SIGLANE_SM2,
                                     .sm2_id = BytesOf(id)};
    EXPECT_TRUE(sm2.VerifyAs(id, "hello", sign("sm2", context)));
    EXPECT_EQ(verify(sm2, sm2.SignAs(id, "hello"), context), "valid");
    EXPECT_EQ(verify(sm2, sm2.SignAs(id, "hello"), {.curve = SIGLANE_SM2}),
              "invalid");
  }
}

TEST_F(LibraryTest, AnEventLoopAsksForARetiredVersion) {
  EventLoop loop(Options());
  RotateKey(server_, {"main"});
  const std::vector<Client::Key> versions =
      loop.client().ListKeyVersions("main");
  ASSERT_EQ(versions.size(), 2);
  const Client::Key& retired = versions[versions[0].state == SIGLANE_CURRENT];
  EXPECT_EQ(retired.state, SIGLANE_RETIRED);
  EXPECT_EQ(retired.public_key, spki_);
  EXPECT_EQ(loop.client().ListKeys().size(), 1);

  for (const string& ski : {retired.ski, string(20, 'x'), string()}) {
    const siglane_context context = {.key_ski = BytesOf(ski)};
    loop.Submit(siglane_sign_item{"main", BytesOf(digest_)}, context);
    loop.Submit(
        siglane_sign_route_item{
            "main", {1, 1, {"\x08\x0a", 2}}, 1, 2, 0, SIGLANE_ORIGINATE},
        context);
  }
  const auto absent = StartsWith("NO_SUCH_KEY");
  EXPECT_THAT(loop.Finish(),
              ElementsAre("ok", "signed", absent, absent, "ok", "signed"));
}

TEST_F(LibraryTest, ABadItemAffectsNoOther) {
  std::vector<siglane_verify_item> items(10, Genuine());
  items[1] = Forged();
  items[2].signature = {};
  items[3].public_key = {};
  items[4].input.size = 31;
  items[5].flags = SIGLANE_ORIGINATE;
  items[6].hash = 6;
  items[7].input = {nullptr, 32};
  items[8].input.size = SIZE_MAX;
  Client client(Options());
  std::vector<string> summaries;
  for (const auto& result : client.Call(items)) {
    summaries.push_back(Summary(*result));
  }
  EXPECT_THAT(
      summaries,
      ElementsAre("valid", "invalid", "malformed", StartsWith("BAD_PUBLIC_KEY"),
                  HasSubstr("digest's length"), HasSubstr("a flag"),
                  HasSubstr("hash is unknown"), HasSubstr("no data"),
                  HasSubstr("16 MiB"), "valid"));

  EventLoop loop(Options());
  EXPECT_EQ(loop.Submit(siglane_sign_item{}), SIGLANE_BAD_INPUT);
  EXPECT_THAT(siglane_last_error(), HasSubstr("key_id"));
  for (const char* id : {"main", "absent", "\xff", "main"}) {
    loop.Submit(siglane_sign_item{id, BytesOf(digest_)});
  }
  EXPECT_THAT(loop.Finish(), ElementsAre("ok", StartsWith("NO_SUCH_KEY"),
                                         testing::Ne("ok"), "ok"));
}

TEST_F(LibraryTest, TheLargestItemIsServed) {
  const string message((16 << 20) - 400, 'x');
  const string signature = key_.SignDigest(OpenSslHash("SHA256", message));
  EXPECT_EQ(Summary(*Client(Options()).Call(
                siglane_verify_item{BytesOf(spki_), BytesOf(message),
                                    BytesOf(signature), 0, SIGLANE_MESSAGE})),
            "valid");
}

TEST_F(LibraryTest, ExtendsARouteThatItOriginated) {
  Client client(Options());
  siglane_route route = {1, 1, {"\x08\x0a", 2}};
  const Client::Result first = client.Call(
      siglane_sign_route_item{"main", route, 1, 2, 0, SIGLANE_ORIGINATE});
  ASSERT_EQ(Summary(*first), "signed");
  EXPECT_EQ(Summary(*client.Call(siglane_sign_route_item{"main", route, 2, 3})),
            "unsigned");
  route.bgpsec_path = first->output;
  const Client::Result second =
      client.Call(siglane_sign_route_item{"main", route, 2, 3});
  EXPECT_EQ(Summary(*second), "signed");
  EXPECT_GT(second->output.size, first->output.size + 80);
  // This server has no router keys, which must not look like a verdict.
  EXPECT_THAT(Summary(*client.Call(siglane_validate_route_item{route, 2, 1})),
              StartsWith("REFUSED"));
}

TEST_F(LibraryTest, EveryItemIsAnsweredAcrossARestart) {
  EventLoop loop(Options());
  ASSERT_EQ(Verify(loop.client()), "valid");
  server_.process().Signal(SIGSTOP);
  constexpr size_t kItems = 20'000;
  for (size_t i = 0; i < kItems; ++i) {
    ASSERT_EQ(loop.Submit(i % 3 == 0 ? Forged() : Genuine()), SIGLANE_OK);
  }
  server_.Stop();
  loop.Turn(0);
  server_.Restart();
  const std::vector<string> summaries = loop.Finish();
  for (size_t i = 0; i < kItems; ++i) {
    ASSERT_EQ(summaries[i], i % 3 == 0 ? "invalid" : "valid") << i;
  }
}

TEST_F(LibraryTest, AnAbsentServerIsWaitedForOnlyIfItOnceAnswered) {
  // A wait would outlast the test.
  const std::pair<string, string> day = {"timeout-ms", "86400000"};
  Client fresh(Options({day}));
  Client impatient(Options({day, {"wait-for-restart", "no"}}));
  ASSERT_EQ(Verify(impatient), "valid");
  server_.Restart();
  EXPECT_EQ(Verify(impatient), "valid");
  server_.Stop();
  for (int i = 0; i < 10; ++i) {
    EXPECT_THAT(Verify(fresh), StartsWith("UNAVAILABLE: no server answers at"));
    EXPECT_THAT(Verify(impatient), StartsWith("UNAVAILABLE"));
  }
  server_.Restart();
  EXPECT_EQ(Verify(fresh), "valid");
  EXPECT_EQ(Verify(impatient), "valid");
}

TEST_F(SignedTest, AgreesWithOpenSslOnStoredAndEphemeralKeys) {
  const StartedServer server(
      {.keys = {{"ecdh", key_}}, .flags = {"--agreement-key", "ecdh"}});
  Client client(Client::Options{{"server", server.listening_on()}});
  const Client::Key stored = client.ListKeys().at(0);
  EXPECT_EQ(stored.purpose, SIGLANE_FOR_AGREEMENT);
  const Peer peer(SIGLANE_P256);
  const Client::Result result =
      client.Call(siglane_derive_item{"ecdh", BytesOf(peer.share)});
  EXPECT_EQ(ViewOf(result->output), peer.SecretWith(spki_.substr(26)));
  EXPECT_EQ(ViewOf(result->ski), stored.ski);

  for (const uint32_t curve : {SIGLANE_P256, SIGLANE_X25519}) {
    const Peer other(curve);
    const string zeros(other.share.size(), '\0');
    std::vector items(
        20, siglane_derive_item{nullptr, BytesOf(other.share), curve});
    items[7].peer_public_key = BytesOf(zeros);
    std::vector<Client::Result> results = client.Call(items);
    EXPECT_EQ(results[7]->status, SIGLANE_BAD_PUBLIC_KEY);
    EXPECT_EQ(results[7]->output.size, 0);
    results.erase(results.begin() + 7);
    std::set<std::string_view> shares;
    for (const Client::Result& one : results) {
      EXPECT_EQ(ViewOf(one->output), other.SecretWith(ViewOf(one->public_key)));
      EXPECT_TRUE(shares.insert(ViewOf(one->public_key)).second);
    }
  }
}

}  // namespace
}  // namespace siglane::test
