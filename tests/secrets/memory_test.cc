// What the real server's memory holds.

#include <gmock/gmock.h>
#include <openssl/pem.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "siglane/v1/agreement.grpc.pb.h"
#include "tests/access/operating.h"
#include "tests/secrets/frozen_server.h"

namespace siglane::test {
namespace {

using testing::Contains;
using testing::Each;
using testing::IsEmpty;
using testing::MatchesRegex;
using testing::Not;
using testing::StartsWith;

std::string EncryptedPem(EVP_PKEY* key, const std::string& passphrase,
                         bool pkcs8) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> bio(BIO_new(BIO_s_mem()),
                                                      BIO_free);
  const auto write =
      pkcs8 ? PEM_write_bio_PrivateKey : PEM_write_bio_PrivateKey_traditional;
  write(bio.get(), key, EVP_aes_256_cbc(), AsBytes(passphrase).data(),
        static_cast<int>(passphrase.size()), nullptr, nullptr);
  char* text = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &text);
  return {text, static_cast<size_t>(size)};
}

std::string Jwk(const OpenSslKey& key) {
  const PublicKey point = key.public_key();
  return absl::StrCat(
      R"({"kty": "EC", "crv": "P-256", "x": ")",
      absl::WebSafeBase64Escape(BytesOf(point.x())), R"(", "y": ")",
      absl::WebSafeBase64Escape(BytesOf(point.y())), R"(", "d": ")",
      absl::WebSafeBase64Escape(key.Scalar()), R"("})");
}

// A back end and a nonce mode.
using Variant = std::pair<std::string, std::string>;

// A server with keys of each purpose, from files of several forms.
class Memory : public testing::TestWithParam<Variant> {
 protected:
  void SetUp() override {
    const std::string passphrase = absl::Base64Escape(OpenSslKey().Scalar());
    needles_.AddBytes("the passphrase", passphrase);
    WriteFile(folder_ / "passphrase", passphrase);
    std::filesystem::create_directory(folder_ / "keys");
    Store("a", key_, key_.PrivatePem());
    Store("p256", p256_, EncryptedPem(p256_.get(), passphrase, true));
    Store("x25519", x25519_, x25519_.PrivatePem());
    const OpenSslKey legacy;
    Store("legacy", legacy, EncryptedPem(legacy.get(), passphrase, false));
    const OpenSslKey jwk;
    Store("jwk", jwk, Jwk(jwk));

    server_.emplace(ServerSetup{
        .flags = {"--keys", folder_ / "keys", "--agreement-key", "p256",
                  "--passphrase-file", folder_ / "passphrase", "--backend",
                  GetParam().first, "--nonces", GetParam().second,
                  "--nonce-pool-size", "256", "--key-cache-mib", "1",
                  "--workers", "4"}});
    if (const char* obstacle = FrozenServer(*server_).Obstacle()) {
      GTEST_SKIP() << obstacle;
    }
  }

  void Store(const std::string& id, const OpenSslKey& key,
             const std::string& text) {
    needles_.AddKey("key " + id, key);
    WriteFile(folder_ / "keys" / id, text);
    permissions(folder_ / "keys" / id, std::filesystem::perms(0600));
  }

  // Returns the names of what lies in the locked pages.
  std::set<std::string> Check(const std::string& when) {
    const FrozenServer frozen(*server_);
    Needles all = needles_;
    for (const Number& number : frozen.LockedNumbers()) {
      all.AddScalar("something unspent", number);
    }
    const FrozenServer::Findings found = frozen.Search(all);
    EXPECT_THAT(found.elsewhere, IsEmpty()) << when;
    EXPECT_THAT(found.locked, Contains("key x25519 as 64-bit limbs")) << when;
    EXPECT_THAT(found.locked, Each(MatchesRegex("(key|something unspent) .*")))
        << when;
    return found.locked;
  }

  // With the stored key of that curve, or with ephemeral ones. Nothing that is
  // sent gives their scalars away, but those from the pool can be read
  // beforehand: each lies just before its public half. Returns how many were.
  size_t Derive(v1::Curve curve, bool ephemeral, size_t count) {
    const bool p256 = curve == v1::CURVE_P256;
    v1::DeriveBatchRequest request;
    request.set_key_id(p256 ? "p256" : "x25519");
    if (ephemeral) request.set_ephemeral(curve);
    const OpenSslKey peer = p256 ? OpenSslKey() : OpenSslKey::NewX25519();
    for (size_t i = 0; i < count; ++i)
      request.add_peer_public_keys(peer.Spki());
    const std::vector<Number> before = FrozenServer(*server_).LockedNumbers();

    grpc::ClientContext context;
    v1::DeriveBatchResponse response;
    const grpc::Status status =
        v1::KeyAgreementService::NewStub(server_->Connect())
            ->DeriveBatch(&context, request, &response);
    EXPECT_TRUE(status.ok()) << status.error_message();
    size_t read = 0;
    for (const v1::DeriveResult& result : response.results()) {
      EXPECT_EQ(result.status(), v1::ITEM_STATUS_OK);
      needles_.AddBytes("a shared secret", result.shared_secret());
      if (!ephemeral) continue;
      const std::string& share = result.public_key();
      const auto half =
          std::ranges::find(before, p256 ? NumberAt(share, 1)
                                         : kX25519.Read(AsBytes(share).data()));
      if (half == before.end()) continue;
      needles_.AddScalar("an ephemeral key", half[-1]);
      ++read;
    }
    return read;
  }

  const TempFolder folder_;
  const OpenSslKey key_;
  const OpenSslKey p256_;
  const OpenSslKey x25519_ = OpenSslKey::NewX25519();
  Needles needles_;
  std::optional<RunningServer> server_;
};
INSTANTIATE_TEST_SUITE_P(With, Memory,
                         testing::Values(Variant("auto", "pool"),
                                         Variant("auto", "hedged"),
                                         Variant("portable", "deterministic")),
                         [](const auto& named) {
                           return named.param.first + "_" + named.param.second;
                         });

TEST_P(Memory, HoldsKeysOnlyInLockedPagesAndSpentSecretsNowhere) {
  EXPECT_THAT(Check("after start-up"), Contains("key a as 64-bit limbs"));

  // A batch of one takes a path of its own.
  for (const size_t size : {600, 9, 1}) {
    needles_.AddNonces(RecoverNonces(*server_, key_, size, size));
    Check("after signing " + std::to_string(size));
  }

  for (const v1::Curve curve : {v1::CURVE_P256, v1::CURVE_X25519}) {
    size_t read = 0;
    for (const bool ephemeral : {false, true}) {
      for (const size_t size : {20, 1}) {
        read += Derive(curve, ephemeral, size);
        Check(absl::StrCat("after deriving ", size, " on ",
                           v1::Curve_Name(curve),
                           ephemeral ? ", ephemeral" : ""));
      }
    }
    if (GetParam().second != "pool") continue;
    // The call may have gone to a worker that found every block leased.
    for (int tries = 0; read == 0 && tries < 20; ++tries) {
      read += Derive(curve, true, 20);
    }
    EXPECT_GT(read, 0U);
  }

  std::filesystem::remove(folder_ / "keys" / "a");
  const OpenSslKey next;
  Store("b", next, next.PrivatePem());
  ASSERT_TRUE(Reload(*server_));
  const std::set<std::string> locked = Check("after a reload");
  EXPECT_THAT(locked, Contains("key b as 64-bit limbs"));
  EXPECT_THAT(locked, Not(Contains(StartsWith("key a "))));

  const OpenSslKey refused;
  Store("c", refused, refused.PrivatePem());
  Store("d", refused, refused.PrivatePem().substr(0, 150));
  ASSERT_FALSE(Reload(*server_));
  EXPECT_THAT(Check("after a refused reload"),
              Not(Contains(StartsWith("key c "))));
}

TEST(MemorySearch, FindsPlantedCopies) {
  const OpenSslKey key;
  Needles needles;
  needles.AddKey("key", key);
  RunningServer server({.keys = {{"a", key}},
                        .flags = {"--key-cache-mib", "1", "--nonces", "hedged"},
                        .environment = {"PLANTED=" + key.PrivatePem()}});
  const Number k = RecoverNonces(server, key, 0, 1).at(0);
  needles.AddNonces({k});
  const FrozenServer frozen(server);
  if (const char* obstacle = frozen.Obstacle()) GTEST_SKIP() << obstacle;

  const Number d = kModN.Multiply(NumberAt(key.Scalar()), kModN.Of(1, 260));
  const uint64_t limbs[] = {d.word[0] << 12 >> 12,
                            (d.word[0] >> 52 | d.word[1] << 12) << 12 >> 12,
                            (d.word[1] >> 40 | d.word[2] << 24) << 12 >> 12,
                            (d.word[2] >> 28 | d.word[3] << 36) << 12 >> 12};
  for (const FrozenServer::Mapping& mapping : frozen.Mappings()) {
    if (!mapping.line.ends_with("[stack]")) continue;
    frozen.Write(mapping.start + 3,
                 BytesOf(k) + std::string(reinterpret_cast<const char*>(limbs),
                                          sizeof(limbs)));
  }
  frozen.WriteVectorRegister(kModN.Divide({{1}}, k).word[1]);
  const FrozenServer::Findings found = frozen.Search(needles);
  for (const char* name :
       {"key in base64", "a nonce as bytes",
        "key in Montgomery form as 52-bit limbs",
        "a nonce's inverse as 64-bit limbs in the registers"}) {
    EXPECT_THAT(found.elsewhere, Contains(StartsWith(name)));
  }
}

}  // namespace
}  // namespace siglane::test
