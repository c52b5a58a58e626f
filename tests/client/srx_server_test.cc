// What the SRx plugin leaves to the server: waiting for it, its router keys,
// and its bound keys.

#include <chrono>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <thread>

#include "absl/strings/str_cat.h"
#include "crypto/curves/p384.h"
#include "tests/client/rotate.h"
#include "tests/client/srx_test.h"

// As the daemon's SRxCryptoAPI has it.
std::string srx_key_vault;
extern "C" [[gnu::visibility("default")]] char* sca_FindDirInSKI(char* name,
                                                                 size_t room,
                                                                 uint8_t* ski) {
  const std::string hex =
      absl::AsciiStrToUpper(absl::BytesToHexString(std::string(ski, ski + 20)));
  std::snprintf(name, room, "%s/%.2s/%.4s/%s", srx_key_vault.c_str(), &hex[0],
                &hex[2], &hex[6]);
  return name;
}

namespace siglane::test {
namespace {

TEST_F(SrxTest, FindsCertificatesInTheVaultOrFailsToStart) {
  CallSrx<int>("release", nullptr);
  const TempFolder elsewhere;
  WriteFile(elsewhere / "list", Publish(origin_) + "\n" + Publish(neighbour_));
  const string value = "PUB:" + (elsewhere / "list").string();
  uint32_t status = 0;
  EXPECT_EQ(CallSrx<int>("init", value.c_str(), -1, &status), 0);
  EXPECT_EQ(status, 0x80002);

  srx_key_vault = vault_ / "";
  EXPECT_EQ(CallSrx<int>("init", value.c_str(), -1, &status), 1);
  srx_key_vault.clear();
  EXPECT_EQ(Validate(received_), kFine);
}

TEST_F(SrxTest, AWrongSettingFailsTheStart) {
  EXPECT_EQ(InitWith("SIGLANE_SRX_KEYS", "sever"), 0);
  EXPECT_EQ(InitWith("SIGLANE_SRX_KEYS", "list"), 1);
  EXPECT_EQ(InitWith("SIGLANE_SRX_TIMEOUT_MS", "30s"), 0);
}

TEST_F(SrxTest, CallsWaitForAServerThatHasYetToStartOrRestart) {
  for (int outage = 0; outage < 2; ++outage) {
    server_.Stop();
    const std::jthread daemon([this] {
      EXPECT_EQ(Validate(received_), kFine);
      EXPECT_EQ(Originate(self_), kFine);
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    server_.Restart();
  }
}

TEST_F(SrxTest, JudgesByTheServersKeysIfAskedTo) {
  const auto publish = [&](const std::vector<Router>& routers) {
    nlohmann::json list = {{"roas", nlohmann::json::array()}};
    for (const Router& router : routers) {
      list["bgpsec_keys"].push_back(
          {{"asn", router.asn},
           {"ski", absl::BytesToHexString(router.ski)},
           {"pubkey", absl::Base64Escape(router.key.Spki())}});
    }
    WriteFile(vault_ / "keys.json", list.dump());
  };
  publish({origin_, neighbour_});
  server_.setup() = SmallServer(server_.setup().keys,
                                {"--router-keys", vault_ / "keys.json"});
  server_.Restart();
  ASSERT_EQ(InitWith("SIGLANE_SRX_KEYS", "server"), 1);
  const Validation call(received_, self_.asn);
  EXPECT_EQ(Of(call), kFine);
  EXPECT_NE(call.data.messages[0], nullptr);
  EXPECT_EQ(Of(Validation(received_, kPeer)), kForged);
  EXPECT_EQ(Of(Validation(received_, origin_.asn)), Answer(0, kSyntax));

  publish({neighbour_});  // The daemon still has both registered.
  EXPECT_TRUE(Eventually([&] { return Validate(received_) == kNoKey; }));
}

TEST_F(SrxTest, SignsWithAKeyThatIsBoundToItsAs) {
  ASSERT_EQ(Originate(self_), kFine);
  server_.setup() = SmallServer(
      server_.setup().keys, {"--bind-key", absl::StrCat("router=", self_.asn)});
  server_.Restart();
  EXPECT_EQ(Originate(self_), kFine);

  const Validation validation(received_, self_.asn);
  for (const uint8_t pcount : {0, 1, 255}) {
    Router router = self_;
    router.pcount = pcount;
    Signing call(router, kPeer, received_.nlri, validation.data.messages[0]);
    ASSERT_EQ(Of(call), kFine);
    EXPECT_TRUE(SignedBy(router, call, received_.Hashed(router, kPeer)));
  }
  Signing flagged(self_, kPeer, prefix_.nlri);
  flagged.segment[1] = 1;
  EXPECT_EQ(Of(flagged), Answer(0, kSyntax));

  Router impostor = self_;
  ++impostor.asn;
  EXPECT_EQ(Originate(impostor), Answer(0, kServerFailed));
}

TEST_F(SrxTest, SignsWithARetiredVersionUntilItIsDestroyed) {
  for (const bool bound : {false, true}) {
    if (bound) {
      server_.setup() =
          SmallServer(server_.setup().keys,
                      {"--bind-key", absl::StrCat("router=", self_.asn)});
      std::filesystem::remove_all(server_.folder() / "keys");
      server_.Restart();
    }
    ASSERT_EQ(Originate(self_), kFine);
    RotateKey(server_, {"router"});
    EXPECT_EQ(Originate(self_), kFine);
    // A daemon that starts now has only the old SKI.
    ASSERT_EQ(InitWith("SIGLANE_SRX_KEYS", "list"), 1);
    EXPECT_EQ(Originate(self_), kFine);
    RotateKey(server_, {"router", "--destroy"});
    EXPECT_EQ(Originate(self_), kNoKey);
  }
}

TEST_F(SrxTest, SignsWithNoKeyOfAnotherCurve) {
  Router router = self_;
  const OpenSslKey p384 = OpenSslKey::On(kP384);
  router.ski = OpenSslHash("SHA1", AsChars(p384.public_key().Point()));
  server_.setup() = SmallServer({{"router", p384}});
  server_.Restart();
  EXPECT_EQ(Originate(router), kNoKey);
}

TEST(SrxLibraryTest, HasTheNameThatGoBgpSrxAsksFor) {
  EXPECT_TRUE(
      std::filesystem::equivalent(SIGLANE_SRX_PLUGIN ".3", SIGLANE_SRX_PLUGIN));
}

}  // namespace
}  // namespace siglane::test
