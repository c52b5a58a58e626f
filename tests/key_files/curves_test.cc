// Key files of the curves beside P-256, and generic curves' parameter files.

#include "crypto/key_file/curve_names.h"
#include "tests/key_files/key_file_test.h"

namespace siglane::test {
namespace {

class CurveFileTest : public KeyFileTest,
                      public testing::WithParamInterface<const char*> {
 protected:
  CurveFileTest() {
    const string name = GetParam();
    string parameters = "-name " + name;
    if (name.starts_with("c2")) {
      const string file =
          Write("curve", OpenSsl("ecparam -param_enc explicit " + parameters));
      EXPECT_TRUE(LoadGenericCurve(name + "=" + file).ok());
      parameters = "-in " + file;
    }
    file_ = Write("own", OpenSsl("ecparam -genkey " + parameters));
    spki_ = Convert("pkey -pubout -outform DER");
  }

  string Convert(const string& command) {
    return OpenSsl(command + " -in " + file_);
  }

  string file_;
  string spki_;
};
INSTANTIATE_TEST_SUITE_P(OpenSslNames, CurveFileTest,
                         testing::Values("secp384r1", "secp521r1", "SM2",
                                         "sect163k1", "sect193r2", "sect233k1",
                                         "c2tnb191v1"),
                         [](const auto& name) { return string(name.param); });

TEST_P(CurveFileTest, ReadsAndWritesAsOpenSslDoes) {
  const Curve& curve = *CurveCalled(GetParam());
  const PrivateKey key = LoadPrivateKey(file_, "", backend_).value();
  EXPECT_EQ(key.curve(), curve);
  EXPECT_EQ(AsChars(key.public_key().Spki()), spki_);

  passphrase_ = Write("pass", "sesame\n");
  for (const char* command :
       {"pkey", "ec -outform DER", "ec -no_public", "ec -conv_form compressed",
        "ec -conv_form hybrid", "ec -param_enc explicit",
        "ec -param_enc explicit -conv_form compressed",
        "pkcs8 -topk8 -passout pass:sesame",
        "ec -aes128 -passout pass:sesame"}) {
    const absl::StatusOr<PrivateKey> same = Load(Convert(command));
    ASSERT_TRUE(same.ok()) << command << ": " << same.status();
    EXPECT_EQ(same->public_key(), key.public_key()) << command;
  }
  ExpectRefused(Convert("ec").substr(0, 100), "cut short");

  ASSERT_TRUE(WritePrivateKey(key, folder_ / "new", "").ok());
  EXPECT_EQ(ReadFile(folder_ / "new"), Convert("pkey"));
}

TEST_P(CurveFileTest, ReadsPublicKeysInEveryForm) {
  const Curve& curve = *CurveCalled(GetParam());
  const PublicKey key = PublicKey::Parse(curve, AsBytes(spki_)).value();
  const string point(AsChars(key.Point()));
  const string hex = absl::BytesToHexString(point);
  const string short_spki =
      Convert("ec -pubout -conv_form compressed -outform DER");
  for (const string& content :
       {spki_, short_spki, absl::BytesToHexString(spki_), point, hex,
        hex.substr(2), Convert("ec -pubout -param_enc explicit"),
        OpenSsl("req -x509 -subj /CN=a -key " + file_)}) {
    EXPECT_EQ(ParsePublicKey(AsBytes(content), nullptr).value(), key);
    // BGPsec's callers state no curve.
    EXPECT_THAT(ParsePublicKey(AsBytes(content)).status().ToString(),
                HasSubstr(string(curve.name) + ", not P-256"));
  }

  const string compressed =
      short_spki.substr(short_spki.size() - 1 - curve.bytes());
  EXPECT_EQ(ParsePublicKey(AsBytes(compressed), &curve).value(), key);
  const auto guessed = ParsePublicKey(AsBytes(compressed), nullptr);
  if (curve.form == Curve::Form::kBinary) {
    EXPECT_THAT(guessed.status().ToString(), HasSubstr("give --curve"));
  } else {
    EXPECT_EQ(guessed.ok() && *guessed == key, !curve.sm2);
  }
}

TEST_F(KeyFileTest, ReadsJwksOfTheLargerCurves) {
  for (const Curve* curve : {&kP384, &kP521}) {
    const OpenSslKey key = OpenSslKey::On(*curve);
    const string point(AsChars(key.public_key().Point()));
    const string members =
        string(R"({"kty": "EC", "crv": ")") + curve->name + R"(", "x": ")" +
        absl::WebSafeBase64Escape(point.substr(1, curve->bytes())) +
        R"(", "y": ")" +
        absl::WebSafeBase64Escape(point.substr(1 + curve->bytes())) + '"';
    EXPECT_EQ(Load(members + R"(, "d": ")" +
                   absl::WebSafeBase64Escape(key.Scalar()) + "\"}")
                  .value()
                  .public_key(),
              key.public_key());
    const string set =
        Write("set", R"({"keys": [)" + Jwk() + "," + members + "}]}");
    EXPECT_EQ(LoadPublicKeys(set, "", backend_).value(),
              (std::vector{key_.public_key(), key.public_key()}));
    EXPECT_EQ(LoadPublicKeys(set, "", backend_, curve).value(),
              std::vector{key.public_key()});
    EXPECT_THAT(LoadPublicKeys(set, "", backend_, &kSm2).status().ToString(),
                HasSubstr("no key for the curve SM2"));
  }
}

TEST_F(KeyFileTest, Sm2KeysEndAtTheOrderLessTwo) {
  const string oid = HexStringToBytes("06082a811ccf5501822d");
  const string stem = HexStringToBytes(
      "fffffffeffffffffffffffffffffffff7203df6b21c6052b53bbf40939d541");
  EXPECT_EQ(Load(Sec1(stem + '\x21', "", oid)).value().curve(), kSm2);
  ExpectRefused(Sec1(stem + '\x22', "", oid), "0 or at least");
  // With SM2's identifier as the algorithm too.
  EXPECT_TRUE(Load(Tlv(0x30, Tlv(2, string(1, 0)) + Tlv(0x30, oid + oid) +
                                 Tlv(4, Sec1("\x07", "", ""))))
                  .ok());
}

TEST_F(KeyFileTest, APointOutsideTheSubgroupIsRefused) {
  // (0, 1) has the order 2 on sect163k1.
  const string point = '\x04' + string(41, 0) + '\x01';
  EXPECT_THAT(ParsePublicKey(AsBytes(point), nullptr).status().ToString(),
              HasSubstr("not in its subgroup"));
}

TEST_F(KeyFileTest, AGenericCurveIsDefinedByItsFileAsUsersSaveIt) {
  const string ecparam = "ecparam -name c2tnb239v2 -param_enc explicit";
  const string keys[] = {OpenSsl(ecparam + " -genkey -no_seed"),
                         OpenSsl("ecparam -name c2tnb239v2 -genkey")};
  for (const string& key : keys) {
    EXPECT_TRUE(IsOfAnUndefinedCurve(Load(key).status()));
  }
  const string pem = OpenSsl(ecparam);
  const Curve* curve = LoadGenericCurve("mine=" + Write("a", pem)).value();
  for (const string& key : keys) EXPECT_EQ(Load(key).value().curve(), *curve);

  for (const string& content :
       {OpenSsl(ecparam + " -outform DER"), OpenSsl(ecparam + " -text"),
        OpenSsl(ecparam + " -conv_form compressed"), keys[0], keys[1],
        OpenSsl("pkey -pubout", keys[0]), Certificate() + pem,
        "\xFF\xFE" + Utf16(StrReplaceAll(pem, {{"\n", "\r\n"}}), false),
        StrReplaceAll(pem, {{"\n", "\\n"}}), absl::Base64Escape(pem)}) {
    const auto same = LoadGenericCurve("mine=" + Write("a=b", content));
    EXPECT_EQ(same.value_or(nullptr), curve) << same.status() << content;
  }
}

TEST_F(KeyFileTest, SaysWhyAFileDefinesNoCurve) {
  const string ecparam = "ecparam -param_enc explicit -name ";
  const string good = OpenSsl(ecparam + "c2tnb239v3");
  const std::pair<string, const char*> cases[] = {
      {"a=" + Write("empty", ""), "empty: holds nothing"},
      {"a=" + Write("cut", good.substr(0, 99)), "cut short"},
      {"a=" + Write("text", OpenSsl(ecparam + "c2tnb239v3 -text -noout")),
       "no curve parameters"},
      {"a=" + Write("two", good + OpenSsl(ecparam + "c2tnb191v2")),
       "several curves"},
      {"a=" + Write("prime", OpenSsl(ecparam + "secp256k1")), "binary"},
      {"a=" + (folder_ / "absent").string(), "No such file"},
      {"p384=" + Write("good", good), "is taken"},
      {"a", "NAME=FILE"},
      {"a=", "NAME=FILE"},
      {"=a", "NAME=FILE"}};
  for (const auto& [definition, cause] : cases) {
    EXPECT_THAT(LoadGenericCurve(definition).status().ToString(),
                HasSubstr(cause));
  }
}

TEST(CurveNamesTest, TakesTheUsualAliases) {
  for (const auto& [alias, name] :
       std::map<string, string>{{"prime256v1", "P-256"},
                                {"nistp384", "P-384"},
                                {"CURVE_P521", "P-521"},
                                {"sm2", "SM2"},
                                {"K-163", "sect163k1"},
                                {"B-163", "sect163r2"},
                                {"SECT193R1", "sect193r1"}}) {
    EXPECT_EQ(CurveCalled(alias)->name, name);
  }
  for (const char* other : {"", "secp256k1", "sect283k1", "binary"}) {
    EXPECT_EQ(CurveCalled(other), nullptr) << other;
  }
}

}  // namespace
}  // namespace siglane::test
