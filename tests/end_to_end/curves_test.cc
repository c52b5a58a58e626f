// The curves beside P-256 through the real binary, judged by OpenSSL and by
// published answers.

#include <gmock/gmock.h>
#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/objects.h>

#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "crypto/key_file.h"
#include "crypto/key_file/curve_names.h"
#include "crypto/key_file/parameters.h"
#include "crypto/signature.h"
#include "crypto/sm2.h"
#include "proto/wire_curves.h"
#include "siglane/v1/agreement.grpc.pb.h"
#include "siglane/v1/bgpsec.grpc.pb.h"
#include "tests/end_to_end/checks.h"
#include "tests/end_to_end/signature_client.h"
#include "tests/key_files/tlv.h"

namespace siglane::test::on_curves {
namespace {

using nlohmann::json;
using std::string;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr auto kInvalidArgument = grpc::StatusCode::INVALID_ARGUMENT;

// By OpenSSL's name.
const std::map<string, v1::Hash>& WireHashes() {
  static const std::map<string, v1::Hash> hashes = {
      {"SHA-224", v1::HASH_SHA224},
      {"SHA-256", v1::HASH_SHA256},
      {"SHA-384", v1::HASH_SHA384},
      {"SHA-512", v1::HASH_SHA512},
      {"SM3", v1::HASH_SM3}};
  return hashes;
}

string Unhex(const json& hex) {
  return absl::HexStringToBytes(hex.get<string>());
}

// Each half of a raw signature is `size` bytes.
string DerOfRaw(const string& raw, size_t size) {
  EXPECT_EQ(raw.size(), 2 * size);
  const std::unique_ptr<ECDSA_SIG, decltype(&ECDSA_SIG_free)> built(
      ECDSA_SIG_new(), ECDSA_SIG_free);
  const uint8_t* r = AsBytes(raw).data();
  const int half = static_cast<int>(raw.size() / 2);
  ECDSA_SIG_set0(built.get(), BN_bin2bn(r, half, nullptr),
                 BN_bin2bn(r + half, half, nullptr));
  uint8_t der[160];
  uint8_t* next = der;
  return string(AsChars(ByteView(der, i2d_ECDSA_SIG(built.get(), &next))));
}

v1::VerifyBatchRequest VerifyOn(const Curve& curve, const string& key) {
  v1::VerifyBatchRequest request;
  request.set_curve(WireNumberOf(curve));
  request.set_binary_curve(BinaryNameOf(curve));
  request.add_public_keys(key);
  return request;
}

v1::DeriveBatchRequest EphemeralOn(const Curve& curve) {
  v1::DeriveBatchRequest request;
  request.set_ephemeral(WireNumberOf(curve));
  request.set_binary_curve(BinaryNameOf(curve));
  return request;
}

class CurvesTest : public testing::Test {
 protected:
  // With two generic curves, which this process learns of too.
  CurvesTest() {
    for (const string name : {"c2tnb191v1", "c2tnb239v1"}) {
      const string der = key_file::ExplicitParameters(OBJ_sn2nid(name.c_str()));
      WriteFile(folder_ / name, der);
      EXPECT_TRUE(ParseGenericCurve(name, AsBytes(der)).ok());
      binary_flags_.push_back(
          absl::StrCat("--curve=", name, "=", (folder_ / name).string()));
    }
    std::filesystem::create_directory(folder_ / "keys");
  }

  static std::vector<const Curve*> Signing() {
    std::vector<const Curve*> curves = KnownCurves();
    std::erase(curves, &kX25519);
    return curves;
  }

  void AddKey(const string& id, const string& content, bool agreeing = false) {
    WriteFile(folder_ / "keys" / (id + ".pem"), content);
    if (agreeing) flags_.push_back("--agreement-key=" + id);
  }
  OpenSslKey AddKey(const Curve& curve, bool agreeing = false) {
    const OpenSslKey key = OpenSslKey::On(curve);
    AddKey(curve.name, key.PrivatePem(), agreeing);
    return key;
  }
  void AddKey(const string& id, const Curve& curve, const json& hex,
              bool agreeing = false) {
    const string sec1 = Tlv(0x30, Tlv(2, "\x01") + Tlv(4, Unhex(hex)));
    AddKey(id,
           Tlv(0x30,
               Tlv(2, string(1, 0)) + string(curve.algorithm) + Tlv(4, sec1)),
           agreeing);
  }

  ServerSetup SetupWith(bool binary) {
    std::vector<string> flags = flags_;
    if (binary)
      flags.insert(flags.end(), binary_flags_.begin(), binary_flags_.end());
    if (std::filesystem::is_empty(folder_ / "keys")) return {.flags = flags};
    flags.insert(flags.end(), {"--keys", folder_ / "keys"});
    return SmallServer({}, flags);
  }
  void Start(bool binary = true) {
    client_.emplace(server_.emplace(SetupWith(binary)));
  }

  grpc::Status TryDerive(const v1::DeriveBatchRequest& request) {
    grpc::ClientContext context;
    return v1::KeyAgreementService::NewStub(server_->Connect())
        ->DeriveBatch(&context, request, &derived_);
  }
  const v1::DeriveBatchResponse& Derive(const v1::DeriveBatchRequest& request) {
    EXPECT_EQ(TryDerive(request).error_message(), "");
    return derived_;
  }

  const TempFolder folder_;
  std::vector<string> flags_;
  std::vector<string> binary_flags_ = {"--binary-curves"};
  std::optional<RunningServer> server_;
  std::optional<SignatureClient> client_;
  v1::DeriveBatchResponse derived_;
};

class CurvesInEachModeTest : public CurvesTest,
                             public testing::WithParamInterface<const char*> {
 protected:
  CurvesInEachModeTest() { flags_ = {"--nonces", GetParam()}; }
};
INSTANTIATE_TEST_SUITE_P(Nonces, CurvesInEachModeTest,
                         testing::Values("pool", "hedged", "deterministic"),
                         [](const auto& mode) { return string(mode.param); });

TEST_P(CurvesInEachModeTest, OpenSslAcceptsWhatIsSigned) {
  std::map<const Curve*, OpenSslKey> keys;
  for (const Curve* curve : Signing()) keys.emplace(curve, AddKey(*curve));
  Start();
  for (const auto& [curve, key] : keys) {
    SCOPED_TRACE(curve->name);
    // Several slices, the last of them short.
    v1::SignBatchRequest request = SignRequest(300);
    request.set_key_id(curve->name);
    request.add_items()->set_digest("short");
    const v1::SignBatchResponse response = client_->Sign(request);
    ASSERT_EQ(response.results_size(), 301);
    EXPECT_EQ(response.results(300).status(), v1::ITEM_STATUS_BAD_INPUT);
    v1::VerifyBatchRequest check = VerifyOn(*curve, key.Spki());
    for (int i = 0; i < 300; ++i) {
      const string& signature = response.results(i).signature();
      AddItem(check, NumberedDigest(i), signature);
      EXPECT_TRUE(i % 37 != 0 ||
                  key.VerifyDigest(NumberedDigest(i), signature));
    }
    EXPECT_THAT(client_->Verify(check), Each(v1::VERDICT_VALID));
    EXPECT_EQ(client_->Sign(request).results(0).signature() ==
                  response.results(0).signature(),
              GetParam() == string("deterministic"));
    if (curve->sm2) continue;

    request.clear_items();
    request.add_items()->set_message("text");
    request.set_encoding(v1::ENCODING_RAW);
    request.set_low_s(true);
    for (const auto& [name, hash] : WireHashes()) {
      request.set_hash(hash);
      const string der = DerOfRaw(client_->Sign(request).results(0).signature(),
                                  key.Scalar().size());
      EXPECT_TRUE(key.VerifyDigest(OpenSslHash(name.c_str(), "text"), der))
          << name;
      EXPECT_TRUE(Signature::Parse(*curve, Encoding::kDer, AsBytes(der))
                      .value()
                      .HasLowS(*curve));
    }
  }
}

TEST_P(CurvesInEachModeTest, OpenSslDerivesTheSameSecrets) {
  std::map<const Curve*, OpenSslKey> keys;
  for (const Curve* curve : Signing()) {
    if (curve->agrees()) keys.emplace(curve, AddKey(*curve, /*agreeing=*/true));
  }
  Start();
  for (const auto& [curve, key] : keys) {
    SCOPED_TRACE(curve->name);
    const OpenSslKey peer = OpenSslKey::On(*curve);
    v1::DeriveBatchRequest request = EphemeralOn(*curve);
    for (int i = 0; i < 140; ++i) request.add_peer_public_keys(peer.Spki());
    request.set_peer_public_keys(1, OpenSslKey::On(kSm2).Spki());
    std::set<string> shares;
    for (const auto& result : Derive(request).results()) {
      shares.insert(result.public_key());
    }
    ASSERT_EQ(shares.size(), 140);
    EXPECT_EQ(derived_.results(1).status(), v1::ITEM_STATUS_BAD_PUBLIC_KEY);
    const v1::DeriveResult& last = derived_.results(139);
    const Bytes share =
        PublicKey::Parse(*curve, AsBytes(last.public_key())).value().Spki();
    EXPECT_EQ(last.shared_secret(),
              peer.Derive(OpenSslKey::FromSpki(AsChars(share))));

    request.set_key_id(curve->name);
    ASSERT_EQ(Derive(request).results_size(), 140);
    EXPECT_EQ(derived_.results(139).shared_secret(), peer.Derive(key));
  }
}

TEST_F(CurvesTest, AKeyCountsOnlyOnTheStatedCurve) {
  Start();
  const std::vector<const Curve*> curves = Signing();
  v1::VerifyBatchRequest request;
  for (const Curve* curve : curves) {
    const OpenSslKey key = OpenSslKey::On(*curve);
    const string signature = key.SignDigest(NumberedDigest(0));
    for (const string& form :
         {key.Spki(), string(AsChars(key.public_key().Point()))}) {
      for (const size_t message : {0, 1}) {
        AddItem(request, NumberedDigest(message), signature)
            .set_key_index(request.public_keys_size());
      }
      request.add_public_keys(form);
    }
  }
  const auto expect_only = [&](const Curve& stated) {
    std::vector<int> expected;
    expected.reserve(4 * curves.size());
    for (size_t i = 0; i < 4 * curves.size(); ++i) {
      expected.push_back(*curves[i / 4] != stated ? v1::VERDICT_BAD_PUBLIC_KEY
                         : i % 2 == 0             ? v1::VERDICT_VALID
                                                  : v1::VERDICT_INVALID);
    }
    EXPECT_EQ(client_->Verify(request), expected) << stated.name;
  };
  for (const Curve* curve : curves) {
    request.set_curve(WireNumberOf(*curve));
    request.set_binary_curve(BinaryNameOf(*curve));
    expect_only(*curve);
  }
  request.clear_curve();
  request.clear_binary_curve();
  expect_only(kP256);
}

TEST_F(CurvesTest, Sm2HashesTheIdentityWithTheMessage) {
  const OpenSslKey key = AddKey(kSm2);
  const OpenSslKey other = OpenSslKey::On(kSm2);
  Start();
  const std::optional<string> ids[] = {std::nullopt, "", "alice@example.net",
                                       string(kMaxSm2IdBytes, 'i')};
  v1::VerifyBatchRequest check = VerifyOn(kSm2, key.Spki());
  check.add_public_keys(other.Spki());
  for (const std::optional<string>& id : ids) {
    const string meant = id.value_or("1234567812345678");
    v1::SignBatchRequest request;
    request.set_key_id("SM2");
    if (id) request.set_sm2_id(*id);
    request.add_items()->set_message("text");
    EXPECT_TRUE(key.VerifyAs(meant, "text",
                             client_->Sign(request).results(0).signature()));
    for (const OpenSslKey* signer : {&key, &other}) {
      v1::VerifyItem& item = *check.add_items();
      item.set_key_index(signer == &other);
      item.set_message("text");
      item.set_signature(signer->SignAs(meant, "text"));
    }
  }
  for (size_t i = 0; i < std::size(ids); ++i) {
    if (ids[i]) check.set_sm2_id(*ids[i]);
    std::vector<int> expected(2 * std::size(ids), v1::VERDICT_INVALID);
    expected[2 * i] = expected[2 * i + 1] = v1::VERDICT_VALID;
    EXPECT_EQ(client_->Verify(check), expected) << i;
  }
}

TEST_F(CurvesTest, RefusesWhatACurveDoesNotHave) {
  AddKey(kSm2);
  AddKey(kP384);
  Start();
  const auto expect_both = [&](const Curve& curve, const string& cause,
                               const auto& change) {
    v1::SignBatchRequest sign = SignRequest(1);
    sign.set_key_id(curve.name);
    v1::VerifyBatchRequest verify = VerifyOn(curve, "");
    change(sign);
    change(verify);
    ExpectRefusal(client_->Try(sign), kInvalidArgument, cause);
    ExpectRefusal(client_->Try(verify), kInvalidArgument, cause);
  };
  expect_both(kP384, "only for SM2", [](auto& r) { r.set_sm2_id(""); });
  expect_both(kSm2, "is SM3", [](auto& r) { r.set_hash(v1::HASH_SHA256); });
  expect_both(kSm2, "at most 8190 bytes",
              [](auto& r) { r.set_sm2_id(string(kMaxSm2IdBytes + 1, 'i')); });
  expect_both(kSm2, "no low s", [](auto& r) {
    if constexpr (requires { r.low_s(); }) {
      r.set_low_s(true);
    } else {
      r.set_require_low_s(true);
    }
  });

  ExpectRefusal(client_->Try(VerifyOn(kX25519, "")), kInvalidArgument,
                "only for key agreement");
  ExpectRefusal(TryDerive(EphemeralOn(kSm2)), kInvalidArgument,
                "only for signatures");
  v1::VerifyBatchRequest verify;
  verify.set_binary_curve("sect163k1");
  ExpectRefusal(client_->Try(verify), kInvalidArgument,
                "only with CURVE_BINARY");
  verify.set_curve(v1::CURVE_BINARY);
  for (const char* name : {"", "P-256", "sect283k1"}) {
    verify.set_binary_curve(name);
    ExpectRefusal(client_->Try(verify), kInvalidArgument,
                  "sect233r1, c2tnb191v1");
  }
  v1::DeriveBatchRequest derive = EphemeralOn(kP384);
  derive.set_key_ski("ski");
  ExpectRefusal(TryDerive(derive), kInvalidArgument, "only with key_id");

  v1::SignPathsRequest paths;
  paths.set_key_id("SM2");
  paths.set_local_as(64496);
  paths.set_target_as(64497);
  v1::SignPathsResponse response;
  grpc::ClientContext context;
  ExpectRefusal(v1::BgpsecService::NewStub(server_->Connect())
                    ->SignPaths(&context, paths, &response),
                kInvalidArgument, "only with P-256");
}

TEST_F(CurvesTest, BinaryCurvesAreOffWithoutTheirFlag) {
  Start(/*binary=*/false);
  const Curve& named = *FindCurve("sect163k1");
  for (const Curve* curve : {&named, FindCurve("c2tnb191v1")}) {
    constexpr auto kCode = grpc::StatusCode::FAILED_PRECONDITION;
    ExpectRefusal(client_->Try(VerifyOn(*curve, "")), kCode, "--binary-curves");
    ExpectRefusal(TryDerive(EphemeralOn(*curve)), kCode, "--binary-curves");
  }
  EXPECT_THAT(server_->Get("/metrics").body, Not(HasSubstr("sect163k1")));

  const auto expect_no_start = [&] {
    ServerProcess server(SetupWith(/*binary=*/false));
    EXPECT_EQ(server.process().Wait(), 2);
    EXPECT_THAT(server.log(), HasSubstr("--binary-curves"));
  };
  flags_ = {binary_flags_.back()};
  expect_no_start();
  flags_ = {};
  for (const Curve* curve : {&named, FindCurve("c2tnb191v1")}) {
    AddKey("a", OpenSslKey::On(*curve).PrivatePem());
    expect_no_start();
  }
}

TEST_F(CurvesTest, ListsAndCountsByCurve) {
  std::map<string, OpenSslKey> keys;
  for (const char* name : {"P-521", "SM2", "sect233k1", "c2tnb239v1"}) {
    keys.emplace(name, AddKey(*FindCurve(name)));
  }
  Start();
  const v1::ListKeysResponse listed = client_->ListKeys();
  ASSERT_EQ(listed.keys_size(), 4);
  for (const v1::KeyInfo& info : listed.keys()) {
    const Curve& curve = *FindCurve(info.key_id());
    EXPECT_EQ(CurveOnTheWire(info.curve(), info.binary_curve()), &curve);
    EXPECT_EQ(info.public_key(), keys.at(curve.name).Spki());

    v1::SignBatchRequest request = SignRequest(3);
    request.set_key_id(curve.name);
    client_->Sign(request);
    v1::VerifyBatchRequest check = VerifyOn(curve, info.public_key());
    AddItem(check, NumberedDigest(0), "bad");
    client_->Verify(check);
    const string series = absl::StrCat("siglane_curve_items_total{curve=\"",
                                       curve.label, "\",method=");
    EXPECT_EQ(server_->Metric(series + R"("SignBatch",result="ok"})"), 3);
    EXPECT_EQ(server_->Metric(series +
                              R"("VerifyBatch",result="malformed_signature"})"),
              1);
  }
  EXPECT_EQ(
      server_->Metric(R"(siglane_items_total{method="SignBatch",result="ok"})"),
      12);
  EXPECT_EQ(server_->Metric("siglane_nonce_pool_taken_total") +
                server_->Metric("siglane_nonce_pool_shortfall_total"),
            12);
  EXPECT_EQ(
      server_->Metric(R"(siglane_curve_nonce_pool_capacity{curve="p384"})"), 0);
}

// Gives `use` each case of the file that has one of our curves.
size_t ForEachCase(const char* name,
                   const std::function<void(const Curve&, const json&)>& use) {
  size_t count = 0;
  const json file = json::parse(ReadFile(PublicDataFile(name).value()));
  for (const json& one : file.at("cases")) {
    SCOPED_TRACE(one.dump());
    const Curve* curve = CurveCalled(one.at("curve").get<string>());
    if (curve == nullptr) continue;
    use(*curve, one);
    ++count;
  }
  return count;
}

string Padded(const json& hex, size_t size) {
  string digits = hex;
  digits.insert(0, 2 * size - std::min(2 * size, digits.size()), '0');
  return absl::HexStringToBytes(digits);
}

string PointIn(const Curve& curve, const json& one) {
  return '\x04' + Padded(one.at("x"), curve.bytes()) +
         Padded(one.at("y"), curve.bytes());
}

class PublishedCurvesTest : public CurvesTest {
 protected:
  void SetUp() override {
    if (!PublicDataFile("curves-verify.json")) GTEST_SKIP() << "no public data";
  }
};

TEST_F(PublishedCurvesTest, Verdicts) {
  Start();
  const auto check = [&](const Curve& curve, const json& one) {
    v1::VerifyBatchRequest request = VerifyOn(curve, PointIn(curve, one));
    request.set_encoding(v1::ENCODING_RAW);
    string digest = Unhex(one.at("digest"));
    if (one.at("hash") == "SHA-1") {
      // The contract has no SHA-1, but SHA-512 can stand for the same number.
      Number value = Number::FromBigEndian(AsBytes(digest));
      for (size_t i = curve.order_bits; i < 512; ++i)
        AddCarry(value, value, value);
      uint8_t bytes[64];
      value.ToBigEndian(bytes);
      digest = AsChars(bytes);
      request.set_hash(v1::HASH_SHA512);
    } else {
      request.set_hash(WireHashes().at(one.at("hash")));
    }
    AddItem(request, digest,
            Padded(one.at("r"), curve.scalar_bytes()) +
                Padded(one.at("s"), curve.scalar_bytes()));
    EXPECT_EQ(client_->Verify(request).at(0) == v1::VERDICT_VALID,
              one.value("valid", true));
  };
  EXPECT_EQ(ForEachCase("curves-verify.json", check), 90);
  EXPECT_EQ(ForEachCase("curves-sign.json", check), 60);
  EXPECT_EQ(ForEachCase("curves-generic.json", check), 2);

  const auto check_key = [&](const Curve& curve, const json& one) {
    v1::VerifyBatchRequest request = VerifyOn(curve, PointIn(curve, one));
    request.add_items();
    EXPECT_THAT(client_->Verify(request),
                ElementsAre(one.at("valid") ? v1::VERDICT_BAD_INPUT
                                            : v1::VERDICT_BAD_PUBLIC_KEY));
  };
  EXPECT_EQ(ForEachCase("curves-public-keys.json", check_key), 36);

  const auto check_sm2 = [&](const Curve& curve, const json& one) {
    v1::VerifyBatchRequest request = VerifyOn(curve, Unhex(one.at("spki")));
    const string signature = Unhex(one.at("signature"));
    AddItem(request, Unhex(one.at("digest")), signature);
    AddItem(request, "", signature).set_message(Unhex(one.at("message")));
    EXPECT_THAT(client_->Verify(request),
                ElementsAre(v1::VERDICT_VALID, v1::VERDICT_VALID));
  };
  EXPECT_EQ(ForEachCase("sm2.json", check_sm2), 1);
}

TEST_F(PublishedCurvesTest, DeterministicSignaturesAndSecrets) {
  const auto id_of = [](const json& one) {
    return one.at("private").get<string>();
  };
  ForEachCase("curves-rfc6979.json", [&](const Curve& curve, const json& one) {
    AddKey(id_of(one), curve, one.at("private"));
  });
  ForEachCase("curves-ecdh.json", [&](const Curve& curve, const json& one) {
    AddKey(id_of(one), curve, one.at("private"), /*agreeing=*/true);
  });
  flags_.emplace_back("--nonces=deterministic");
  Start();

  const auto sign = [&](const Curve&, const json& one) {
    for (const json& known : one.at("signatures")) {
      if (known.at("hash") == "SHA-1") continue;
      v1::SignBatchRequest request;
      request.set_key_id(id_of(one));
      request.set_hash(WireHashes().at(known.at("hash")));
      request.add_items()->set_message(Unhex(known.at("message")));
      EXPECT_EQ(client_->Sign(request).results(0).signature(),
                Unhex(known.at("signature")));
    }
  };
  EXPECT_EQ(ForEachCase("curves-rfc6979.json", sign), 6);
  const auto derive = [&](const Curve&, const json& one) {
    v1::DeriveBatchRequest request;
    request.set_key_id(id_of(one));
    request.add_peer_public_keys(Unhex(one.at("peer")));
    EXPECT_EQ(Derive(request).results(0).shared_secret(),
              Unhex(one.at("secret")));
  };
  EXPECT_EQ(ForEachCase("curves-ecdh.json", derive), 39);
}

}  // namespace
}  // namespace siglane::test::on_curves
