// Unmodified programs with the module, as docs/pkcs11.md has them.
// scripts/checks/pkcs11 installs them.

#include <filesystem>

#include "absl/strings/escaping.h"
#include "tests/pkcs11/pkcs11_test.h"

namespace siglane::test {
namespace {

using testing::HasSubstr;

class Pkcs11ProgramTest : public ServiceForPkcs11 {
 protected:
  void SetUp() override {
    if (std::getenv("SIGLANE_KEYMGR") == nullptr) {
      GTEST_SKIP() << "SIGLANE_KEYMGR does not name Knot's keymgr";
    }
    Serve(
        {{"p256", key_}, {"p384", p384_}, {"p521", p521_}, {"ecdh", agreeing_}},
        {"--agreement-key", "ecdh"});
  }

  // In the test's folder, with the module's path in $MODULE.
  Outcome Shell(const std::string& script) const {
    return RunProgram({"sh", "-ec", "cd \"$0\"\n" + script, files_.path()},
                      {.environment = {"MODULE=" SIGLANE_PKCS11}});
  }

  // Gives what it wrote, on either stream.
  std::string Run(const std::string& script) const {
    const Outcome outcome = Shell(script);
    EXPECT_EQ(outcome.exit_code, 0) << script << "\n"
                                    << outcome.out << outcome.err;
    return outcome.out + outcome.err;
  }

  static std::string SkiOf(const OpenSslKey& key) {
    return absl::BytesToHexString(
        OpenSslHash("SHA1", AsChars(key.public_key().Point())));
  }

  const OpenSslKey p384_ = OpenSslKey::On(kP384);
  const OpenSslKey p521_ = OpenSslKey::On(kP521);
  const OpenSslKey agreeing_;
  const TempFolder files_;
};

TEST_F(Pkcs11ProgramTest, Pkcs11ToolListsSignsAndDerives) {
  const std::string tool = "pkcs11-tool --module $MODULE ";
  const std::string certificate = Certify("p384", "/CN=signer");
  const std::string listing = Run(tool + "--list-objects");
  EXPECT_THAT(listing, HasSubstr("DN: CN=signer"));
  EXPECT_THAT(listing, testing::Not(HasSubstr("warning")));
  EXPECT_THAT(Run(tool + "--list-mechanisms"), HasSubstr("ECDH1-DERIVE"));
  EXPECT_THAT(Run(tool + "--test --login --pin any"), HasSubstr("No errors"));
  Run(tool + "--read-object --type cert --label p384 -o certificate");
  EXPECT_EQ(ReadFile(files_ / "certificate"), certificate);

  const std::string message(5000, 'm');
  WriteFile(files_ / "message", message);
  for (const OpenSslKey* key : {&key_, &p384_, &p521_}) {
    const std::string with_key = tool + "--id " + SkiOf(*key) +
                                 " -m ECDSA-SHA384 -f openssl -i message ";
    Run(with_key + "--sign -o signature");
    EXPECT_TRUE(key->VerifyDigest(OpenSslHash("SHA384", message),
                                  ReadFile(files_ / "signature")));
    EXPECT_THAT(Run(with_key + "--verify --signature-file signature"),
                HasSubstr("Signature is valid"));
  }

  WriteFile(files_ / "peer", key_.Spki());
  Run(tool + "--derive -m ECDH1-DERIVE -i peer -o secret --id " +
      SkiOf(agreeing_));
  EXPECT_EQ(ReadFile(files_ / "secret"), key_.Derive(agreeing_));
}

TEST_F(Pkcs11ProgramTest, SshKeygenSignsACertificate) {
  Run("ssh-keygen -q -t ed25519 -N '' -f user");
  for (const std::string bits : {"256", "384", "521"}) {
    // It checks a certificate's signature as it reads it.
    EXPECT_THAT(Run("ssh-keygen -D $MODULE | grep ' p" + bits + R"($' > ca.pub
                    ssh-keygen -s ca.pub -D $MODULE -I name -n me user.pub
                    ssh-keygen -L -f user-cert.pub)"),
                HasSubstr("(using ecdsa-sha2-nistp" + bits));
  }
}

TEST_F(Pkcs11ProgramTest, KeytoolAndJarsignerUseTheCurrentVersion) {
  Certify("p384", "/CN=old");
  RotateKey(*server_, {"p384"});
  Certify("p384", "/CN=new");
  WriteFile(files_ / "token.cfg",
            "name = siglane\nlibrary = " SIGLANE_PKCS11 "\n");
  const std::string store =
      " -keystore NONE -storetype PKCS11 -storepass any -addprovider SunPKCS11 "
      "-providerArg token.cfg ";
  EXPECT_THAT(Run("keytool -list" + store), HasSubstr("p384, PrivateKeyEntry"));
  EXPECT_THAT(Run("keytool -certreq -alias p384 -file request" + store +
                  "\nopenssl req -in request -verify -noout"),
              HasSubstr("verify OK"));
  const std::string verified =
      Run("jar cf app.jar token.cfg\njarsigner" + store +
          "app.jar p384\njarsigner -verify -verbose -certs app.jar");
  EXPECT_THAT(verified, HasSubstr("jar verified"));
  EXPECT_THAT(verified, HasSubstr("Signed by \"CN=new\""));
}

TEST_F(Pkcs11ProgramTest, KnotSignsAZoneThatLdnsAccepts) {
  WriteFile(files_ / "example.zone", R"($TTL 3600
example. SOA ns.example. admin.example. 1 3600 600 86400 60
example. NS ns.example.
ns.example. A 192.0.2.1
)");
  for (const auto& [key, algorithm] : {std::pair(&key_, "ecdsap256sha256"),
                                       std::pair(&p384_, "ecdsap384sha384")}) {
    WriteFile(files_ / "knot.conf",
              absl::StrCat(
                  "server:\n  rundir: ", files_.path().string(),
                  "\ndatabase:\n  storage: ", (files_ / algorithm).string(), R"(
keystore:
  - id: siglane
    backend: pkcs11
    config: "pkcs11:token=siglane )" SIGLANE_PKCS11 R"("
policy:
  - id: manual
    keystore: siglane
    manual: on
zone:
  - domain: example.
    dnssec-signing: on
    dnssec-policy: manual
    storage: )",
                  files_.path().string(), "\n"));
    std::filesystem::create_directory(files_ / algorithm);
    Run(absl::StrCat("$SIGLANE_KEYMGR -c knot.conf example. import-pkcs11 ",
                     SkiOf(*key), " algorithm=", algorithm,
                     " ksk=yes zsk=yes\nkzonesign -c knot.conf -o ", algorithm,
                     " example."));
    const std::string zone = absl::StrCat(algorithm, "/example.zone");
    EXPECT_THAT(Run("ldns-verify-zone " + zone),
                HasSubstr("verified and complete"));
    EXPECT_NE(
        Shell("sed s/192.0.2.1/192.0.2.2/ " + zone + " | ldns-verify-zone")
            .exit_code,
        0);
  }
}

}  // namespace
}  // namespace siglane::test
