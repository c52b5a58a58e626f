// KeyAgreementService of the real server, against OpenSSL.

#include <gmock/gmock.h>
#include <openssl/evp.h>

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "proto/limits.h"
#include "siglane/v1/agreement.grpc.pb.h"
#include "tests/access/operating.h"
#include "tests/end_to_end/checks.h"
#include "tests/end_to_end/signature_client.h"

namespace siglane::test {
namespace {

OpenSslKey KeyOn(v1::Curve curve) {
  return curve == v1::CURVE_P256 ? OpenSslKey() : OpenSslKey::NewX25519();
}

// The bare key, with which a SubjectPublicKeyInfo ends.
std::string ShareOf(const OpenSslKey& key) {
  const std::string spki = key.Spki();
  return spki.substr(spki.size() - (spki.size() > 65 ? 65 : 32));
}

// `share` is bare, and on the curve of `own`.
std::string OpenSslSecret(const OpenSslKey& own, const std::string& share) {
  std::string spki = own.Spki();
  spki.replace(spki.size() - share.size(), share.size(), share);
  const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> context(
      EVP_PKEY_CTX_new(own.get(), nullptr), EVP_PKEY_CTX_free);
  uint8_t secret[32] = {};
  size_t size = sizeof(secret);
  EXPECT_TRUE(EVP_PKEY_derive_init(context.get()) == 1 &&
              EVP_PKEY_derive_set_peer(context.get(),
                                       OpenSslKey::FromSpki(spki).get()) == 1 &&
              EVP_PKEY_derive(context.get(), secret, &size) == 1);
  return std::string(AsChars(secret));
}

v1::DeriveBatchRequest Stored(const std::string& id,
                              const std::vector<std::string>& peers = {}) {
  v1::DeriveBatchRequest request;
  request.set_key_id(id);
  for (const std::string& peer : peers) request.add_peer_public_keys(peer);
  return request;
}

v1::DeriveBatchRequest Ephemeral(int curve,
                                 const std::vector<std::string>& peers = {}) {
  v1::DeriveBatchRequest request = Stored("", peers);
  request.set_ephemeral(static_cast<v1::Curve>(curve));
  return request;
}

class AgreementClient {
 public:
  explicit AgreementClient(const RunningServer& server, size_t listener = 0)
      : stub_(v1::KeyAgreementService::NewStub(server.Connect(listener))) {}

  grpc::Status Try(const v1::DeriveBatchRequest& request) const {
    v1::DeriveBatchResponse response;
    grpc::ClientContext context;
    return stub_->DeriveBatch(&context, request, &response);
  }

  v1::DeriveBatchResponse Derive(const v1::DeriveBatchRequest& request) const {
    v1::DeriveBatchResponse response;
    grpc::ClientContext context;
    const grpc::Status status =
        stub_->DeriveBatch(&context, request, &response);
    EXPECT_TRUE(status.ok()) << status.error_message();
    EXPECT_EQ(response.results_size(), request.peer_public_keys_size());
    return response;
  }

 private:
  std::unique_ptr<v1::KeyAgreementService::Stub> stub_;
};

class AgreementTest : public testing::TestWithParam<v1::Curve> {
 protected:
  // The key "a" signs, and "d" is `own_`.
  ServerSetup WithKeys(std::vector<std::string> flags = {}) const {
    if (GetParam() == v1::CURVE_P256) flags.push_back("--agreement-key=d");
    flags.insert(flags.end(), {"--nonce-pool-size", "512"});
    return {.keys = {{"a", OpenSslKey()}, {"d", own_}}, .flags = flags};
  }

  const OpenSslKey own_ = KeyOn(GetParam());
  const OpenSslKey peer_ = KeyOn(GetParam());
};

INSTANTIATE_TEST_SUITE_P(Curves, AgreementTest,
                         testing::Values(v1::CURVE_P256, v1::CURVE_X25519),
                         [](const auto& test) {
                           return std::string(v1::Curve_Name(test.param));
                         });

// The batch spans slices, and a cycle of 9 puts each kind of peer in each lane.
TEST_P(AgreementTest, EachGoodPeerGetsOpenSslsSecretWhateverItsNeighbours) {
  const RunningServer server(WithKeys());
  const bool p256 = GetParam() == v1::CURVE_P256;
  const std::vector<OpenSslKey> good = {peer_, KeyOn(GetParam()),
                                        KeyOn(GetParam())};
  std::string off_curve = ShareOf(OpenSslKey());
  off_curve.back() ^= 1;
  std::string other_form = ShareOf(good[2]);
  if (p256) {
    other_form = static_cast<char>(2 + (other_form.back() & 1)) +
                 other_form.substr(1, 32);
  } else {
    other_form.back() |= '\x80';
  }
  const std::vector<std::string> kinds = {
      good[0].Spki(),
      ShareOf(good[1]),
      other_form,
      "",
      off_curve,
      std::string(32, '\0'),
      '\1' + std::string(31, '\0'),
      KeyOn(p256 ? v1::CURVE_X25519 : v1::CURVE_P256).Spki(),
      peer_.Spki() + "x"};
  std::vector<std::string> peers(9 * 61);
  for (size_t i = 0; i < peers.size(); ++i) peers[i] = kinds[i % 9];

  const AgreementClient client(server);
  for (const auto& request :
       {Stored("d", peers), Ephemeral(GetParam(), peers)}) {
    const bool stored = request.has_key_id();
    const v1::DeriveBatchResponse response = client.Derive(request);
    EXPECT_EQ(response.ski(), stored ? OpenSslHash("SHA1", ShareOf(own_)) : "");
    for (int i = 0; i < response.results_size(); ++i) {
      const v1::DeriveResult& result = response.results(i);
      if (i % 9 >= 3) {
        ASSERT_EQ(result.status(), v1::ITEM_STATUS_BAD_PUBLIC_KEY) << i;
        ASSERT_EQ(result.shared_secret() + result.public_key(), "") << i;
        continue;
      }
      ASSERT_EQ(result.status(), v1::ITEM_STATUS_OK) << i;
      ASSERT_EQ(result.public_key().size(), stored ? 0 : ShareOf(own_).size());
      ASSERT_EQ(result.shared_secret(),
                OpenSslSecret(good[i % 9],
                              stored ? ShareOf(own_) : result.public_key()))
          << i;
    }
  }
  const std::string items = R"(siglane_items_total{method="DeriveBatch",)";
  EXPECT_EQ(server.Metric(items + R"(result="ok"})"), 2 * 3 * 61);
  EXPECT_EQ(server.Metric(items + R"(result="bad_public_key"})"), 2 * 6 * 61);
}

TEST_P(AgreementTest, EphemeralKeysNeedNoStoredKeyAndNeverRepeatInAnyMode) {
  const auto request =
      Ephemeral(GetParam(), std::vector<std::string>(100, ShareOf(peer_)));
  const std::string curve = GetParam() == v1::CURVE_P256
                                ? R"({curve="p256"})"
                                : R"({curve="x25519"})";
  std::set<std::string> shares;
  for (const std::string mode :
       {"pool", "pool", "hedged", "deterministic", "deterministic"}) {
    const RunningServer server(
        {.flags = {"--nonces", mode, "--nonce-pool-size", "512"}});
    for (int call = 0; call < 2; ++call) {
      const auto response = AgreementClient(server).Derive(request);
      for (const v1::DeriveResult& result : response.results()) {
        shares.insert(result.public_key());
      }
      const v1::DeriveResult& last = response.results().at(99);
      EXPECT_EQ(last.shared_secret(), OpenSslSecret(peer_, last.public_key()));
    }
    if (mode != "pool") continue;
    EXPECT_EQ(
        server.Metric("siglane_ephemeral_pool_taken_total" + curve) +
            server.Metric("siglane_ephemeral_pool_shortfall_total" + curve),
        200);
  }
  EXPECT_EQ(shares.size(), 1000);
}

TEST_P(AgreementTest, AStoredKeyIsListedWithItsPurposeAndServesNoOther) {
  const RunningServer server(WithKeys());
  const SignatureClient client(server);
  const v1::ListKeysResponse list = client.ListKeys();
  EXPECT_EQ(list.keys().at(0).purpose(), v1::KEY_PURPOSE_SIGNING);
  const v1::KeyInfo& info = list.keys().at(1);
  EXPECT_EQ(info.key_id(), "d");
  EXPECT_EQ(info.purpose(), v1::KEY_PURPOSE_AGREEMENT);
  EXPECT_EQ(info.curve(), GetParam());
  EXPECT_EQ(info.public_key(), own_.Spki());
  EXPECT_EQ(info.ski(), OpenSslHash("SHA1", ShareOf(own_)));
  EXPECT_EQ(server.Metric("siglane_signing_keys"), 1);
  EXPECT_EQ(server.Metric("siglane_agreement_keys"), 1);

  const Visitor visitor(server.Connect());
  ExpectRefusal(visitor.Sign("d"), grpc::PERMISSION_DENIED, "not signing");
  ExpectRefusal(visitor.SignPath("d"), grpc::PERMISSION_DENIED, "not signing");
  ExpectRefusal(AgreementClient(server).Try(Stored("a", {peer_.Spki()})),
                grpc::PERMISSION_DENIED, "is for signing");
}

TEST_P(AgreementTest, AFaultOfTheWholeRequestIsAStatus) {
  const RunningServer server(WithKeys());
  const AgreementClient client(server);
  EXPECT_EQ(CheckHealth(server, "siglane.v1.KeyAgreementService"),
            HealthCheckResponse::SERVING);
  ExpectRefusal(client.Try({}), grpc::INVALID_ARGUMENT, "needs a key_id");
  ExpectRefusal(client.Try(Ephemeral(0)), grpc::INVALID_ARGUMENT, "needs a");
  ExpectRefusal(client.Try(Ephemeral(7)), grpc::INVALID_ARGUMENT, "curve 7");
  ExpectRefusal(client.Try(Stored("")), grpc::NOT_FOUND, "no key");
  EXPECT_FALSE(client.Derive(Stored("d")).ski().empty());
  auto full = Stored("d", std::vector<std::string>(kMaxBatchItems));
  full.set_peer_public_keys(kMaxBatchItems - 1, peer_.Spki());
  EXPECT_EQ(
      client.Derive(full).results().at(kMaxBatchItems - 1).shared_secret(),
      OpenSslSecret(peer_, ShareOf(own_)));
  full.add_peer_public_keys();
  ExpectRefusal(client.Try(full), grpc::INVALID_ARGUMENT, "at most 16384");
}

TEST_P(AgreementTest, ThePolicyAndTheAuditLogCoverIt) {
  const TempFolder files;
  const std::string deriver = "unix:" + (files / "deriver").string();
  const std::string signer = "unix:" + (files / "signer").string();
  RunningServer server(
      WithKeys({"--listen", deriver, "--listen", signer, "--audit-log",
                files / "audit", "--policy",
                WritePolicy(files, Rule(deriver, "d", "DeriveBatch") +
                                       Rule(signer, "*"))}));
  const std::vector<std::string> peers = {peer_.Spki(), "bad"};
  for (const auto& request :
       {Stored("d", peers), Ephemeral(GetParam(), peers)}) {
    EXPECT_TRUE(AgreementClient(server, 0).Try(request).ok());
    ExpectRefusal(AgreementClient(server, 1).Try(request),
                  grpc::PERMISSION_DENIED, "does not let");
  }
  EXPECT_EQ(Visitor(server.Connect(0)).Keys(), "d");
  EXPECT_EQ(Visitor(server.Connect(1)).Keys(), "a");
  Stop(server);

  std::vector<nlohmann::json> lines = CallLines(ReadFile(files / "audit"));
  ASSERT_EQ(lines.size(), 4);
  EXPECT_EQ(lines[0]["ski"], UpperHex(OpenSslHash("SHA1", ShareOf(own_))));
  EXPECT_EQ(lines[1]["outcome"], "permission_denied");
  lines[2].erase("time");
  EXPECT_EQ(lines[2], nlohmann::json({{"caller", deriver},
                                      {"method", "DeriveBatch"},
                                      {"ephemeral", true},
                                      {"count", 2},
                                      {"succeeded", 1},
                                      {"outcome", "ok"}}));
  EXPECT_EQ(lines[3]["caller"], signer);
}

TEST_P(AgreementTest, ABatchInFlightKeepsItsKeyThroughAReload) {
  RunningServer server(WithKeys({"--backend", "portable"}));
  const AgreementClient client(server);
  RotateInMidBatch(
      server, "d", own_, [] { return KeyOn(GetParam()); },
      [&](int items, const std::vector<OpenSslKey>& keys) {
        const v1::DeriveBatchResponse response = client.Derive(
            Stored("d", std::vector<std::string>(items, ShareOf(peer_))));
        const auto key = std::ranges::find_if(keys, [&](const OpenSslKey& one) {
          return OpenSslHash("SHA1", ShareOf(one)) == response.ski();
        });
        ASSERT_NE(key, keys.end());
        const std::string secret = OpenSslSecret(peer_, ShareOf(*key));
        for (const v1::DeriveResult& result : response.results()) {
          ASSERT_EQ(result.shared_secret(), secret);
        }
      });
}

}  // namespace
}  // namespace siglane::test
