// Paths, keys and PDUs that other implementations made.

#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "bgpsec/bgp/update.h"
#include "bgpsec/router_keys/key_files.h"
#include "bgpsec/rtr/rtr_client.h"
#include "tests/bgpsec/oracle.h"
#include "tests/crypto/owned_slots.h"
#include "tests/support/files.h"

namespace siglane::bgpsec {
namespace {

using nlohmann::json;

std::string Bytes(const json& hex) { return FromHex(hex.get<std::string>()); }

class ExamplesTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!test::PublicDataFile("paths-rfc8608.json")) {
      GTEST_SKIP() << "the public test data is absent";
    }
  }

  static std::ifstream Open(const char* name) {
    return std::ifstream(test::PublicDataFile(name).value());
  }

  static std::shared_ptr<const RouterKeySet> KeysIn(const json& file) {
    RouterKeyList list;
    for (const json& key : file.at("keys")) {
      const Ski ski = ToSki(Bytes(key.at("ski")));
      list.Add({key.at("asn"), ski},
               ScreenedKey(ski, AsBytes(Bytes(key.at("spki_der")))));
    }
    return SetOf(list.keys);
  }

  static void ExpectValid(const char* name, const char* field, size_t count) {
    const json file = json::parse(Open(name));
    ASSERT_EQ(file.at("examples").size(), count);
    for (const json& example : file.at("examples")) {
      SCOPED_TRACE(example.at("name").get<std::string>());
      const std::string message = Bytes(example.at(field));
      const Update update = ParseUpdate(AsBytes(message)).value();
      EXPECT_EQ(update.fault, "");
      ASSERT_EQ(update.routes.size(), 1);
      EXPECT_EQ(AsChars(update.routes[0].bgpsec_path),
                Bytes(example.at("bgpsec_path_value")));
      const ValidationOptions options{
          .local_as = example.at("target_as"),
          .peer_as = example.at("hops")[0].at("asn").get<uint32_t>()};
      EXPECT_EQ(ValidateOne(options, *KeysIn(file), update.routes[0]),
                kValidResult);
    }
  }
};

TEST_F(ExamplesTest, TheRfcsUpdatesAreValid) {
  ExpectValid("paths-rfc8608.json", "update", 2);
  ExpectValid("paths-rfc8608.json", "update_type33", 2);
}

TEST_F(ExamplesTest, NistsUpdatesAreValid) {
  ExpectValid("paths-bgpsec-io.json", "update", 10);
}

Signature SignWithNonce(const PrivateKey& key, const Digest& digest,
                        const std::string& k) {
  alignas(64) static uint8_t scratch[Backend::kMinNonceScratch];
  test::OwnedSlots nonce(kP256, {kP256.Read(AsBytes(k).data())});
  TestBackend().CompleteNonces(nonce.all(), absl::MakeSpan(scratch));
  Signature signature{};
  EXPECT_EQ(TestBackend().Sign(key, {&digest, 1}, nonce.all(), {&signature, 1}),
            0);
  return signature;
}

TEST_F(ExamplesTest, TheRfcsNonceGivesTheRfcsAttributes) {
  const json file = json::parse(Open("paths-rfc8608.json"));
  ASSERT_EQ(file.at("examples").size(), 2);
  PathSigner signer;
  for (const json& example : file.at("examples")) {
    TestRoute route =
        TestPath{.afi = example.at("afi"), .nlri = Bytes(example.at("nlri"))};
    // The keys are listed from the origin, and the hops towards it.
    for (size_t i = 0; i < 2; ++i) {
      const json& hop = example.at("hops")[1 - i];
      const auto key = PrivateKey::FromBytes(
          kP256, AsBytes(Bytes(file.at("keys")[i].at("private_key"))),
          TestBackend());
      const auto digests = signer.Prepare(
          Backend::Portable(), {hop.at("asn"), hop.at("target_as"), i == 0},
          {route.view()});
      ASSERT_EQ(digests.size(), 1);
      const Signature signature =
          SignWithNonce(key.value(), digests[0], Bytes(file.at("k")));
      route.value =
          AsChars(signer.Finish(key->public_key().ComputeSki(), {signature})[0]
                      .bgpsec_path);
    }
    EXPECT_EQ(route.value, Bytes(example.at("bgpsec_path_value")));
  }
}

TEST_F(ExamplesTest, StayRtrsFileAndPdusGiveTheRfcsKeys) {
  const uint64_t id = KeysIn(json::parse(Open("paths-rfc8608.json")))->id();
  std::ifstream file = Open("router-keys-rfc8608.json");
  EXPECT_EQ(SetOf(ReadRouterKeys(file).value().keys)->id(), id);

  RtrClient client;
  ASSERT_TRUE(client.Tick({}).connect);
  ASSERT_FALSE(client.Connected({}).close);
  std::ifstream pdus = Open("stayrtr-pdus.hex");
  size_t count = 0;
  for (std::string line; std::getline(pdus, line);) {
    ASSERT_FALSE(client.Received(AsBytes(FromHex(line)), {}).close) << line;
    if (++count == 5) {
      EXPECT_EQ(SetOf(client.keys()->keys)->id(), id);
    }
  }
  ASSERT_EQ(client.keys()->keys.size(), 1);
  EXPECT_EQ(client.keys()->keys[0].id.asn, 64496);
}

TEST_F(ExamplesTest, StayRtrsSlurmFiltersPublishedKeys) {
  std::ifstream keys_file = Open("router-keys-real.json");
  const RouterKeyList list = ReadRouterKeys(keys_file).value();
  EXPECT_EQ(list.keys.size(), 3);
  std::ifstream slurm_file = Open("slurm.json");
  const Slurm slurm = ReadSlurm(slurm_file).value();
  EXPECT_EQ(slurm.filters.size(), 3);
  // Two filters have an SKI of 16 octets, and the assertion's is not its key's.
  EXPECT_EQ(slurm.assertions.skipped.count, 3);
  EXPECT_EQ(MergeRouterKeys({&list}, slurm).value()->size(), 2);
}

}  // namespace
}  // namespace siglane::bgpsec
