#include "tests/client/srx_test.h"

#include <arpa/inet.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "absl/strings/str_split.h"

namespace siglane::test {
namespace {

TEST(SrxLibraryTest, ExportsTheInterfaceAndNothingElse) {
  const std::vector<string> symbols = absl::StrSplit(
      RunProgram({"nm", "-D", "--defined-only", "-j", SIGLANE_SRX_PLUGIN}).out,
      '\n', absl::SkipEmpty());
  EXPECT_THAT(
      symbols,
      testing::UnorderedElementsAre(
          "init", "release", "validate", "sign", "registerPrivateKey",
          "unregisterPrivateKey", "registerPublicKey", "unregisterPublicKey",
          "cleanKeys", "cleanPrivateKeys", "freeHashMessage", "freeSignature",
          "getDebugLevel", "setDebugLevel", "isAlgorithmSupported"));
  EXPECT_TRUE(CallSrx<bool>("isAlgorithmSupported", uint8_t{1}));
  EXPECT_FALSE(CallSrx<bool>("isAlgorithmSupported", uint8_t{2}));
  const int level = CallSrx<int>("setDebugLevel", 7);
  EXPECT_EQ(CallSrx<int>("getDebugLevel"), 7);
  EXPECT_EQ(CallSrx<int>("setDebugLevel", level), 7);
}

// A daemon that detaches after reading its configuration would lose them.
TEST(SrxLibraryTest, StartsNoThreadBeforeTheFirstRoute) {
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"),
                         {});
  };
  const auto before = threads();
  srx::Key key{.suite = 1};
  EXPECT_EQ(CallSrx<int>("init", "", -1, nullptr), 1);
  EXPECT_EQ(CallSrx<uint8_t>("registerPrivateKey", &key, nullptr), 1);
  EXPECT_EQ(Register({.asn = 1}), 0);
  EXPECT_LE(threads(), before);
}

TEST_F(SrxTest, ReadsTheListsOfGoBgpSrxAndPassesOverBadLines) {
  CallSrx<int>("release", nullptr);
  ASSERT_EQ(Validate(received_), kNoKey);
  const string list = vault_ / "ski-list.txt";
  WriteFile(list, "\xEF\xBB\xBF# Routers\r\n" + Publish(origin_) +
                      " # ours\r\n\n1-SKI: 00\n1-SKI: " + string(40, 'A') +
                      "\n  " + Publish(neighbour_));
  const string value =
      "PUB:" + list + ";PRIV:" + (vault_ / "absent.txt").string();
  testing::internal::CaptureStderr();
  EXPECT_EQ(CallSrx<int>("init", value.c_str(), 7, nullptr), 1);
  EXPECT_THAT(
      testing::internal::GetCapturedStderr(),
      AllOf(HasSubstr("line 4: expected"), HasSubstr("AAAA.cert: cannot open"),
            HasSubstr("2 public keys")));
  EXPECT_EQ(Validate(received_), kFine);

  uint32_t status = 0;
  EXPECT_EQ(
      CallSrx<int>("init", (value + ";PUB:" + list + "x").c_str(), -1, &status),
      1);
  EXPECT_EQ(status, 0x2002);
  EXPECT_EQ(CallSrx<int>("init", "KEYS:a", -1, &status), 0);
  EXPECT_EQ(status, kSyntax);
}

TEST_F(SrxTest, OriginatesWithNoPrivateKeyOnTheRouter) {
  for (const Route& route :
       {prefix_, Route(1, 0, ""), Route(2, 128, string(16, 7))}) {
    Signing call(self_, kPeer, route.nlri);
    ASSERT_EQ(Of(call), kFine);
    EXPECT_TRUE(SignedBy(self_, call, route.Hashed(self_, kPeer)));
    EXPECT_EQ(AsChars(call.data.signature->ski), self_.ski);
    EXPECT_EQ(call.data.signature->suite, 1);
  }
  EXPECT_EQ(Originate(origin_), kNoKey);
}

TEST_F(SrxTest, PassesARouteOnToSeveralPeers) {
  const Validation validation(received_, self_.asn);
  ASSERT_EQ(Of(validation), kFine);
  srx::HashMessage* message = validation.data.messages[0];
  ASSERT_EQ(message->hop_count, 2);
  const srx::Hop& first = *message->hops[1];
  EXPECT_EQ(AsChars({first.hashed, first.hashed_size}),
            prefix_.Hashed(origin_, neighbour_.asn));
  EXPECT_EQ(AsChars({first.signature_segment, 20}), origin_.ski);

  Register(self_);
  for (const uint32_t peer : {kPeer, kPeer + 1}) {
    Signing call(self_, peer, received_.nlri, message);
    call.data.nlri = nullptr;
    ASSERT_EQ(Of(call), kFine);
    EXPECT_TRUE(SignedBy(self_, call, received_.Hashed(self_, peer)));
    EXPECT_EQ(Of(Validation(received_.With(self_, call.signature()), peer)),
              kFine);
  }
}

TEST_F(SrxTest, SignsBuffersThatTheDaemonMade) {
  for (const Route& route : {prefix_, received_}) {
    for (const bool complete : {false, true}) {
      string buffer =
          complete ? route.Hashed(self_, kPeer) : route.Hashed(origin_, 0);
      buffer.back() |= 0x0F;
      srx::HashMessage message{.size = static_cast<uint32_t>(buffer.size()),
                               .buffer = Bytes(buffer)};
      Signing call(self_, kPeer, route.nlri, &message);
      if (complete) call.data.own_segment = nullptr;
      ASSERT_EQ(Of(call), kFine);
      EXPECT_TRUE(SignedBy(self_, call, route.Hashed(self_, kPeer)));
      EXPECT_FALSE(CallSrx<bool>("freeHashMessage", &message));
      while (message.size-- > 0)
        EXPECT_EQ(Of(call), Answer(0, kSyntax)) << message.size;
    }
  }
}

TEST_F(SrxTest, IgnoresTrailingPrefixBits) {
  Route dirty = received_;
  dirty.nlri.address[2] |= 0x0F;
  dirty.nlri.address[3] = 0xFF;
  EXPECT_EQ(Validate(dirty), kFine);
  Signing call(self_, kPeer, dirty.nlri);
  ASSERT_EQ(Of(call), kFine);
  EXPECT_TRUE(SignedBy(self_, call, prefix_.Hashed(self_, kPeer)));
  dirty.nlri.address[2] ^= 0x10;
  EXPECT_EQ(Validate(dirty), kForged);
}

TEST_F(SrxTest, EveryHopMustHold) {
  EXPECT_EQ(Of(Validation(received_, kPeer)), kForged);
  EXPECT_EQ(
      Validate(prefix_.SentBy(origin_, kPeer).SentBy(neighbour_, self_.asn)),
      kForged);
  EXPECT_EQ(
      Validate(prefix_.SentBy(origin_, neighbour_.asn).With(neighbour_, "x")),
      kForged);
  Router impostor = origin_;
  ++impostor.asn;
  const Validation unknown(prefix_.SentBy(impostor, self_.asn), self_.asn);
  EXPECT_EQ(Of(unknown), kNoKey);
  EXPECT_NE(unknown.data.messages[0], nullptr);
}

TEST_F(SrxTest, RevalidatingTrustsTheAttributeAndNotTheOldBuffer) {
  Validation call(received_, self_.asn);
  const srx::HashMessage* message = call.data.messages[0];
  call.attribute.back() ^= 1;
  EXPECT_EQ(CallSrx<int>("validate", &call.data), 0);
  EXPECT_EQ(call.data.messages[0], message);
}

TEST_F(SrxTest, TriesEveryKeyOfAnAsAndSki) {
  std::vector<Router> twins;
  for (int i = 0; i < 65; ++i) {
    twins.push_back({.asn = 7, .ski = origin_.ski});
    EXPECT_EQ(Register(twins.back()), i < 64 ? 0 : 0x200000);
  }
  for (const int i : {0, 1, 63, 64}) {
    EXPECT_EQ(Validate(prefix_.SentBy(twins[i], self_.asn)),
              i < 64 ? kFine : kForged);
  }
  EXPECT_EQ(PassKey("unregisterPublicKey", twins[0], twins[0].key.Spki()), 0);
  EXPECT_EQ(Validate(prefix_.SentBy(twins[0], self_.asn)), kForged);
  EXPECT_EQ(Validate(prefix_.SentBy(twins[1], self_.asn)), kFine);
}

TEST_F(SrxTest, AKeyLastsUntilEverySourceWithdrawsIt) {
  EXPECT_EQ(Register(origin_, 2), 0);
  EXPECT_EQ(PassKey("unregisterPublicKey", origin_, ""), 0);
  EXPECT_EQ(PassKey("unregisterPublicKey", origin_, ""), 2);
  EXPECT_EQ(Validate(received_), kFine);
  EXPECT_EQ(CallSrx<uint8_t>("cleanKeys", uint8_t{2}, nullptr), 1);
  EXPECT_EQ(Validate(received_), kNoKey);
  EXPECT_EQ(PassKey("registerPublicKey", origin_, "junk"), 0x40000);
}

TEST_F(SrxTest, AWithdrawnPrivateKeyNoLongerSigns) {
  srx::Key key{.suite = 1, .asn = htonl(self_.asn)};
  std::ranges::copy(self_.ski, key.ski);
  EXPECT_EQ(CallSrx<uint8_t>("unregisterPrivateKey", htonl(self_.asn), key.ski,
                             uint8_t{1}, nullptr),
            1);
  EXPECT_EQ(Originate(self_), kNoKey);
  EXPECT_EQ(CallSrx<uint8_t>("registerPrivateKey", &key, nullptr), 1);
  EXPECT_EQ(Originate(self_), kFine);
  EXPECT_EQ(CallSrx<uint8_t>("cleanPrivateKeys", nullptr), 1);
  EXPECT_EQ(Originate(self_), kNoKey);
}

TEST_F(SrxTest, BadArgumentsHaveTheirOwnStatus) {
  EXPECT_EQ(Of(Validation(received_.Attribute(2), received_.nlri, self_.asn)),
            Answer(-1, 0x400000));
  Route broken = received_;
  broken.signatures.pop_back();
  EXPECT_EQ(Validate(broken), Answer(0, kSyntax));
  broken.nlri.bits = 33;
  EXPECT_EQ(Validate(broken), Answer(-1, 0x20000));
  EXPECT_EQ(CallSrx<int>("validate", nullptr), -1);
  EXPECT_TRUE(CallSrx<bool>("freeHashMessage", nullptr));

  Signing good(self_, kPeer, prefix_.nlri);
  Signing no_key(origin_, kPeer, prefix_.nlri);
  Signing no_prefix(self_, kPeer, broken.nlri);
  Signing no_suite(self_, kPeer, prefix_.nlri);
  no_suite.data.suite = 2;
  srx::SignData* routes[] = {&no_key.data, &no_prefix.data, nullptr,
                             &no_suite.data, &good.data};
  EXPECT_EQ(CallSrx<int>("sign", 5, routes), 0);
  EXPECT_EQ(no_key.data.status, 2);
  EXPECT_EQ(no_prefix.data.status, 0x20000);
  EXPECT_EQ(no_suite.data.status, 0x400000);
  EXPECT_TRUE(SignedBy(self_, good, prefix_.Hashed(self_, kPeer)));
}

TEST_F(SrxTest, ReportsAnUnreachableServerOnceAndRecovers) {
  ASSERT_EQ(InitWith("SIGLANE_SRX_TIMEOUT_MS", "1500"), 1);
  ASSERT_EQ(Originate(self_), kFine);
  server_.Stop();
  testing::internal::CaptureStderr();
  const Validation failed(received_, self_.asn);
  EXPECT_EQ(Of(failed), Answer(-1, kServerFailed));
  EXPECT_EQ(Originate(self_), Answer(0, kServerFailed));
  EXPECT_THAT(
      testing::internal::GetCapturedStderr(),
      testing::MatchesRegex("siglane srx: no server answers at [^\n]*\n"));

  server_.Restart();
  EXPECT_EQ(Validate(received_), kFine);
  Signing call(self_, kPeer, received_.nlri, failed.data.messages[0]);
  ASSERT_EQ(Of(call), kFine);
  EXPECT_TRUE(SignedBy(self_, call, received_.Hashed(self_, kPeer)));
}

TEST_F(SrxTest, OutlastsAServerThatHangs) {
  ASSERT_EQ(InitWith("SIGLANE_SRX_TIMEOUT_MS", "1000"), 1);
  ASSERT_EQ(Validate(received_), kFine);
  server_.process().Signal(SIGSTOP);
  EXPECT_TRUE(Eventually(
      [&] { return Validate(received_) == Answer(-1, kServerFailed); }));
  server_.process().Signal(SIGCONT);
  EXPECT_TRUE(Eventually([&] { return Validate(received_) == kFine; }));
}

TEST_F(SrxTest, FollowsAnSkiWhenItsIdPassesToAnotherKey) {
  ASSERT_EQ(Originate(self_), kFine);
  server_.setup().keys["router"] = origin_.key;
  server_.setup().keys["old"] = self_.key;
  server_.Restart();
  EXPECT_EQ(Originate(self_), kFine);
  EXPECT_EQ(Originate(origin_), kFine);
}

TEST_F(SrxTest, ServesSeveralThreads) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([this] {
      for (int i = 0; i < 20; ++i) {
        Register(origin_);
        EXPECT_EQ(Validate(received_), kFine);
        EXPECT_EQ(Originate(self_), kFine);
      }
    });
  }
}

TEST_F(SrxTest, ValidatesPublishedPaths) {
  for (const char* name : {"paths-rfc8608.json", "paths-bgpsec-io.json"}) {
    const auto file = PublicDataFile(name);
    if (!file) GTEST_SKIP() << name << " is absent";
    const auto data = nlohmann::json::parse(ReadFile(*file));
    const auto bytes = [](const string& hex) {
      return absl::HexStringToBytes(hex);
    };
    for (const auto& key : data["keys"]) {
      PassKey("registerPublicKey",
              {.asn = key["asn"], .ski = bytes(key["ski"])},
              bytes(key["spki_der"]));
    }
    ASSERT_FALSE(data["examples"].empty());
    for (const auto& example : data["examples"]) {
      const string nlri = bytes(example["nlri"]);
      const string value = bytes(example["bgpsec_path_value"]);
      const string header = {'\x90', 33, static_cast<char>(value.size() >> 8),
                             static_cast<char>(value.size())};
      const Route route(example["afi"], nlri[0], nlri.substr(1));
      EXPECT_EQ(
          Of(Validation(header + value, route.nlri, example["target_as"])),
          kFine)
          << example["name"];
    }
  }
}

TEST_F(SrxTest, AnAttemptOnAForbiddenKeyIsAudited) {
  const TempFolder files;
  server_.setup().keys["secret"] = origin_.key;
  WriteFile(files / "policy",
            "version = 1\n[[allow]]\nidentities = ['" + server_.listening_on() +
                "']\nkeys = ['router']\nmethods = ['SignBatch']\n");
  server_.setup() = SmallServer(
      server_.setup().keys,
      {"--policy", files / "policy", "--audit-log", files / "audit"});
  server_.Restart();
  EXPECT_EQ(Originate(origin_), kNoKey);
  const string denial =
      R"("key":"ski/)" +
      absl::AsciiStrToUpper(absl::BytesToHexString(origin_.ski)) +
      R"(","count":1,"outcome":"permission_denied")";
  EXPECT_TRUE(Eventually(
      [&] { return ReadFile(files / "audit").find(denial) != string::npos; }));
  EXPECT_EQ(Originate(self_), kFine);
}

}  // namespace
}  // namespace siglane::test
