// The commands on every kind of curve and with key versions, beside the openssl
// program.

#include "absl/strings/str_replace.h"
#include "tests/cli/command_test.h"
#include "tests/client/rotate.h"

namespace siglane::test {
namespace {

class CurveCommandTest : public CommandTest {
 protected:
  CurveCommandTest() { Succeed("mkdir keys; echo text > data"); }

  void Serve(std::vector<std::string> flags = {}) {
    flags.insert(flags.end(), {"--keys", folder_ / "keys"});
    server_.emplace(SmallServer({}, flags));
  }

  // Replaces the current version of the key "a".
  void Rotate() {
    Succeed("siglane rotate --keys keys a");
    ReloadKeys(*server_);
  }
};

class EachCurveCommandTest : public CurveCommandTest,
                             public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(OpenSslNames, EachCurveCommandTest,
                         testing::Values("secp384r1", "secp521r1", "SM2",
                                         "sect233k1", "c2tnb191v1"),
                         [](const auto& name) {
                           return std::string(name.param);
                         });

TEST_P(EachCurveCommandTest, AgreesWithOpenSslBothWays) {
  const std::string name = GetParam();
  const bool generic = name.starts_with("c2");
  const bool sm2 = name == "SM2";
  const auto run = [&](const char* script) {
    return Succeed(absl::StrReplaceAll(
        std::string("set -e; ") + script,
        {{"CURVE", generic ? "mine=curve.pem" : name},
         {"PARAMETERS", name + (generic ? " -param_enc explicit" : "")},
         {"HASH", sm2 ? "-sm3 -sigopt distid:1234567812345678" : "-sha256"}}));
  };
  run(R"(openssl ecparam -name PARAMETERS -out curve.pem
         siglane keygen --curve CURVE keys/a.pem --public-key a.pub
         siglane keygen --curve $(echo CURVE | cut -d= -f2) keys/b.pem --public-key b.pub
         openssl ecparam -in curve.pem -genkey -out peer.pem
         openssl pkey -in peer.pem -pubout -out peer.pub)");
  // The file's relative path starts at its own folder.
  WriteFile(folder_ / "serve.toml",
            std::string("binary-curves = true\n") +
                (generic ? "curve = ['mine=curve.pem']\n" : "") +
                (sm2 ? "" : "agreement-key = ['b']\n"));
  Serve({"--config", folder_ / "serve.toml"});

  run(R"(siglane sign --key a data
         openssl dgst HASH -verify a.pub -signature data.sig data
         siglane verify --key a data
         siglane keys --json | siglane verify --public-key /dev/stdin data
         openssl dgst HASH -sign peer.pem -out data.sig data
         siglane verify --public-key peer.pub data
         siglane verify --public-key peer.pub --curve CURVE data
         siglane sign --key a --encoding raw data
         siglane sign --key a --encoding raw data data.sig
         test ! -e data.sig.sig
         siglane verify --key a --encoding raw data
         echo '{"message": "a"}' | siglane sign --key a --jsonl - |
           siglane verify --jsonl -
         siglane load --key a --sign-percent 50 --calls 2 --batch-size 9
         siglane load --curve $(echo CURVE | cut -d= -f1) --calls 1 --batch-size 9)");
  ExpectFailure(Run("siglane verify --key a data"), 1,
                "may need --encoding raw");
  ExpectFailure(Run("siglane verify --public-key peer.pub --encoding raw data"),
                1, "data: invalid");
  ExpectFailure(Run("siglane verify --public-key a.pub --curve P-256 data"), 2,
                generic ? "mine, not P-256" : "not P-256");
  if (sm2) {
    return ExpectFailure(
        Run("siglane derive --ephemeral --ephemeral-out e.pub peer.pub"), 2,
        "only for signatures");
  }
  const std::string theirs =
      R"(for key in b e; do
           openssl pkeyutl -derive -inkey peer.pem -peerkey $key.pub |
             od -An -v -tx1 | tr -d ' \n'; echo
         done)";
  const std::string ours = run(R"(siglane derive peer.pub
             siglane derive --ephemeral --ephemeral-out e.pub peer.pub)");
  EXPECT_EQ(ours, Succeed(theirs));
}

TEST_F(CurveCommandTest, Sm2TakesAnIdentityFromAFlagOrALine) {
  Succeed(
      "siglane keygen --curve sm2 keys/a.pem --public-key a.pub;"
      "siglane keygen keys/p.pem");
  Serve();
  Succeed(R"(set -e
    siglane sign --key a --sm2-id "" data
    openssl dgst -sm3 -verify a.pub -signature data.sig data
    openssl dgst -sm3 -sign keys/a.pem -sigopt distid:alice -out data.sig data
    siglane verify --key a --sm2-id alice --hash SM3 data)");
  ExpectFailure(Run("siglane verify --key a data"), 1, "invalid");
  ExpectFailure(Run("siglane sign --key a --hash sha256 data"), 2,
                "only hash is sm3");
  ExpectFailure(Run("siglane verify --key a --require-low-s data"), 2,
                "no low s");
  ExpectFailure(Run("siglane sign --key p --sm2-id x data"), 2, "not on SM2");

  const Outcome lines =
      Run("siglane sign --jsonl -",
          Line({{"key_id", "a"}, {"message", "m"}, {"sm2Id", "bob"}}) +
              Line({{"key_id", "p"}, {"message", "m"}}) +
              Line({{"key_id", "a"}, {"message", "m"}, {"low_s", true}}) +
              Line({{"key_id", "a"}, {"message", "m"}}));
  EXPECT_THAT(Column(lines.out, "hash"),
              testing::ElementsAre("sm3", "sha256", "", "sm3"));
  EXPECT_THAT(Column(Run("siglane verify --jsonl -", lines.out).out, "verdict"),
              testing::ElementsAre("valid", "valid", "bad_input", "valid"));
  EXPECT_THAT(
      Column(Run("siglane verify --sm2-id eve --jsonl -", lines.out).out,
             "verdict"),
      testing::ElementsAre("bad_input", "bad_input", "bad_input", "invalid"));
}

TEST_F(CurveCommandTest, ALineOnACurveThatIsOffSpoilsNoOther) {
  Succeed(
      "siglane keygen keys/a.pem --public-key a.pub;"
      "siglane keygen --curve K-163 b.pem --public-key b.pub");
  Serve();
  const nlohmann::json good = nlohmann::json::parse(
      Succeed("siglane sign --jsonl -", Line({{"message", "m"}})));
  nlohmann::json other = good;
  other["public_key"] = ReadFile(folder_ / "b.pub");
  const std::string lines = Line(other) + Line(good);
  const Outcome verified = Run("siglane verify --jsonl -", lines);
  ExpectFailure(verified, 2, "--binary-curves");
  EXPECT_THAT(Column(verified.out, "verdict"),
              testing::ElementsAre("bad_public_key", "valid"));
  const Outcome derived = Run("siglane derive --ephemeral --jsonl -", lines);
  EXPECT_THAT(Column(derived.out, "error"),
              testing::ElementsAre(testing::HasSubstr("--binary-curves"), ""));
}

// On SM2, as each version hashes a message in its own way.
TEST_F(CurveCommandTest, EveryVersionVerifiesAndCanBeAskedFor) {
  Succeed("siglane keygen --curve SM2 keys/a.pem --public-key old.pub");
  Serve();
  const std::string old_ski =
      Column(Succeed("siglane keys --json"), "ski").at(0);
  Succeed("siglane sign data; cp data new");
  Rotate();
  Succeed("siglane sign new && siglane verify --key a data new");
  ExpectFailure(Run("siglane verify --public-key old.pub new"), 1, "invalid");
  Succeed("siglane sign --key-ski " + old_ski +
          " new && siglane verify --public-key old.pub new");
  ExpectFailure(Run("siglane sign new --key-ski " + std::string(40, '0')), 2,
                "no version with the SKI");

  const std::string lines = Succeed(
      "siglane sign --jsonl -", Line({{"message", "m"}, {"key_ski", old_ski}}) +
                                    Line({{"message", "m"}}));
  EXPECT_THAT(
      Column(Run("siglane verify --public-key old.pub --jsonl -", lines).out,
             "verdict"),
      testing::ElementsAre("valid", "invalid"));
  Succeed(
      "siglane verify --jsonl -",
      absl::StrReplaceAll(lines, {{R"("public_key")", R"("key_id":"a","x")"}}));
}

TEST_F(CurveCommandTest, AnSm2LineIsHashedAgainAfterARotation) {
  Succeed("siglane keygen --curve SM2 keys/a.pem");
  Serve();
  Process signer(Shell(R"(line='{"message": "m"}'
    (echo "$line"; for i in $(seq 600); do test -e go || sleep 0.1; done; echo "$line") |
      siglane sign --jsonl -)"));
  ASSERT_TRUE(Eventually([&] { return signer.out().ends_with('\n'); }));
  Rotate();
  Succeed("touch go");
  ASSERT_EQ(signer.Wait(), 0) << signer.err();
  const std::vector<std::string> keys = Column(signer.out(), "public_key");
  EXPECT_NE(keys.at(0), keys.at(1));
  Succeed("siglane verify --jsonl -", signer.out());
}

TEST_F(CurveCommandTest, DerivesWithAnOlderVersion) {
  Succeed(
      "siglane keygen --curve P-384 keys/a.pem;"
      "siglane keygen --curve P-384 peer.pem --public-key peer.pub");
  Serve({"--agreement-key", "a"});
  const std::string ski = Column(Succeed("siglane keys --json"), "ski").at(0);
  const std::string secret = Succeed("siglane derive peer.pub");
  Rotate();
  EXPECT_NE(Succeed("siglane derive peer.pub"), secret);
  EXPECT_EQ(Succeed("siglane derive peer.pub --key-ski " + ski), secret);
}

}  // namespace
}  // namespace siglane::test
