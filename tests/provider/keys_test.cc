// Loading keys through the provider, and signing with them.

#include <openssl/core_names.h>
#include <openssl/encoder.h>
#include <openssl/provider.h>

#include "absl/strings/escaping.h"
#include "tests/provider/provider_test.h"

namespace siglane::test {
namespace {

using provider::Stub;
using testing::AllOf;
using testing::HasSubstr;

// As version 1 was first written. Every release must open it.
constexpr char kFirstStub[] = R"(-----BEGIN SIGLANE KEY-----
MHAMC3NpZ2xhbmUga2V5AgEBDAN3ZWIwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNC
AAQrZqA7dg3FwTb2pUoNsOmanweXar9yxhTgq6qrXDGv1ZYsFvKFwzT/32M618HQ
UkAz5ADILC0N0H0d+NtTgkXE
-----END SIGLANE KEY-----
)";

std::string AsStubPem(const std::string& der) {
  return "-----BEGIN SIGLANE KEY-----\n" + absl::Base64Escape(der) +
         "\n-----END SIGLANE KEY-----\n";
}

INSTANTIATE_TEST_SUITE_P(Provider, EitherOrderTest, testing::Bool(),
                         [](const auto& order) {
                           return order.param ? "First" : "Last";
                         });

TEST_F(ProviderTest, OpensTheFirstStubAndStillWritesIt) {
  const Pkey key = ByPem(kFirstStub);
  ASSERT_NE(key, nullptr) << Errors();
  EXPECT_EQ(provider::StubPem("web", Spki(key)).value(), kFirstStub);
}

TEST_F(ProviderTest, NamesWhatIsWrongWithAStub) {
  const std::string der = Stub::Make("web", key_.Spki())->Der();
  const auto changed = [&](size_t at, char byte) {
    return std::string(der).replace(at, 1, 1, byte);
  };
  const std::pair<std::string, const char*> cases[] = {
      {changed(der.find("web") - 3, 2), "needs a newer provider"},
      {changed(der.find("web"), 0), "none of them zero"},
      {changed(der.find("web") + 12, 0), "not an ECDSA key"},
      {changed(der.find("web") + 20, 1), "not a point of a curve"},
      {changed(der.size() - 1, der.back() ^ 1), "not a point of a curve"},
      {der.substr(0, der.size() - 1), "damaged"},
      {der + "x", "damaged"}};
  for (const auto& [bad, cause] : cases) {
    EXPECT_EQ(ByPem(AsStubPem(bad)), nullptr) << cause;
    EXPECT_THAT(Errors(), AllOf(HasSubstr("bad key stub"), HasSubstr(cause)));
  }
  for (size_t size = 0; size < der.size(); ++size) {
    EXPECT_FALSE(Stub::FromDer(der.substr(0, size)).ok()) << size;
  }
  const std::string longest(255, 'k');
  EXPECT_EQ(Stub::FromDer(Stub::Make(longest, key_.Spki())->Der())->key_id,
            longest);
  EXPECT_FALSE(Stub::Make(longest + "k", key_.Spki()).ok());
}

TEST_F(ProviderTest, NamesWhatIsWrongWithAUriOrASetting) {
  StartService(key_);
  EXPECT_TRUE(Signs(ByUri("siglane:two%20words%3f")));
  const std::pair<const char*, const char*> cases[] = {
      {"siglane:absent", "no such signing key"},
      {"siglane:web%0a", R"(key "web\n")"},
      {"siglane:", "bad key URI"},
      {"siglane://web", "bad key URI"},
      {"siglane:web?server=x", "bad key URI"},
      {"siglane:web%2", "bad key URI"},
      {"siglane:web%2x", "bad key URI"}};
  for (const auto& [uri, cause] : cases) {
    EXPECT_EQ(ByUri(uri), nullptr) << uri;
    EXPECT_THAT(Errors(), HasSubstr(cause));
  }

  // The environment outranks openssl.cnf.
  setenv("SIGLANE_TIMEOUT_MS", "soon", 1);
  EXPECT_EQ(ByStub(), nullptr);
  EXPECT_THAT(Errors(),
              AllOf(HasSubstr("bad configuration"), HasSubstr("timeout-ms")));
  EXPECT_NE(ByPem(key_.PrivatePem()), nullptr);
  unsetenv("SIGLANE_TIMEOUT_MS");
}

TEST_F(ProviderTest, AKeyForAgreementDoesNotSign) {
  StartService(key_,
               {"--agreement-key", "web", "--agreement-key", "two words?"});
  EXPECT_EQ(ByUri("siglane:web"), nullptr);
  EXPECT_THAT(Errors(), HasSubstr("it is for key agreement"));
  EXPECT_FALSE(Signs(ByStub()));
  EXPECT_THAT(Errors(),
              AllOf(HasSubstr("permission denied"), HasSubstr("agreement")));
  const Outcome stub = Siglane({"keys", "web", "--stub"});
  EXPECT_EQ(stub.out, "");
  EXPECT_THAT(stub.err, HasSubstr("agreement"));
}

TEST_P(EitherOrderTest, SignsMessagesWithEveryHashOfEcdsa) {
  StartService(key_);
  const std::string message = "a message";
  for (const Pkey& key : {ByUri("siglane:web"), ByUri(File("web.stub"))}) {
    ASSERT_NE(key, nullptr) << Errors();
    const auto work = Own(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    for (const char* hash :
         {"SHA1", "SHA224", "SHA256", "SHA384", "SHA512", "SHA512-224",
          "SHA512-256", "SHA3-224", "SHA3-256", "SHA3-384", "SHA3-512"}) {
      std::string signature(72, '\0');
      size_t size = signature.size();
      EVP_MD_CTX_reset(work.get());
      ASSERT_TRUE(
          EVP_DigestSignInit_ex(work.get(), nullptr, hash, Library(), nullptr,
                                key.get(), nullptr) == 1 &&
          EVP_DigestSignUpdate(work.get(), message.data(), 2) &&
          EVP_DigestSignUpdate(work.get(), message.data() + 2, 7) &&
          EVP_DigestSignFinal(
              work.get(), reinterpret_cast<uint8_t*>(signature.data()), &size))
          << hash << Errors();
      signature.resize(size);
      EXPECT_TRUE(key_.VerifyDigest(OpenSslHash(hash, message), signature))
          << hash;

      EVP_MD_CTX_reset(work.get());
      ASSERT_EQ(EVP_DigestVerifyInit_ex(work.get(), nullptr, hash, Library(),
                                        nullptr, key.get(), nullptr),
                1);
      for (const size_t length : {9, 8}) {
        EXPECT_EQ(EVP_DigestVerify(work.get(), Bytes(signature), size,
                                   Bytes(message), length),
                  length == 9);
        EVP_DigestVerifyInit_ex(work.get(), nullptr, hash, Library(), nullptr,
                                key.get(), nullptr);
      }
    }
    EVP_MD_CTX_reset(work.get());
    EXPECT_NE(EVP_DigestSignInit_ex(work.get(), nullptr, "MD5", Library(),
                                    nullptr, key.get(), nullptr),
              1);
    EXPECT_THAT(Errors(), HasSubstr(R"(does not take the hash "MD5")"));
  }
}

TEST_F(ProviderTest, SignsDigestsOfAnyLength) {
  StartService(key_);
  const auto signer = Signer(ByStub());
  std::string digest;
  while (digest.size() < 70) {
    digest += static_cast<char>(0xff - digest.size());
    EXPECT_TRUE(key_.VerifyDigest(digest, SignDigest(signer.get(), digest)))
        << digest.size();
  }

  uint8_t signature[71];
  size_t size = sizeof(signature);
  EXPECT_NE(EVP_PKEY_sign(signer.get(), signature, &size, Bytes(digest), 32),
            1);
  EXPECT_THAT(Errors(), HasSubstr("needs room for 72 bytes"));
  ASSERT_EQ(EVP_PKEY_CTX_set_signature_md(signer.get(), EVP_sha384()), 1);
  EXPECT_FALSE(Signs(signer.get()));
  EXPECT_THAT(Errors(), HasSubstr("32 bytes are not a digest of SHA2-384"));
}

TEST_P(EitherOrderTest, ThePrivateKeyIsNeitherExportedNorAltered) {
  StartService(key_);
  const Pkey key = ByUri("siglane:web");
  EXPECT_EQ(Spki(key), key_.Spki());
  EXPECT_TRUE(Signs(Own(EVP_PKEY_dup(key.get()), EVP_PKEY_free)));
  EXPECT_EQ(EVP_PKEY_check(Context(key).get()), 1);
  EXPECT_EQ(EVP_PKEY_eq(key.get(), key_.get()), 1);
  EXPECT_EQ(EVP_PKEY_eq(OpenSslKey().get(), key.get()), 0);
  EXPECT_EQ(Errors(), "");

  const auto refused = HasSubstr("private key is not exportable");
  const auto out = Own(BIO_new(BIO_s_mem()), BIO_free);
  EXPECT_FALSE(PEM_write_bio_PrivateKey_ex(out.get(), key.get(), nullptr,
                                           nullptr, 0, nullptr, nullptr,
                                           Library(), nullptr));
  EXPECT_THAT(Errors(), refused);
  OSSL_PARAM* parts = nullptr;
  EXPECT_FALSE(EVP_PKEY_todata(key.get(), EVP_PKEY_KEYPAIR, &parts));
  EXPECT_THAT(Errors(), refused);
  EXPECT_NE(EVP_PKEY_derive_init(Context(key).get()), 1);
  EXPECT_THAT(Errors(), HasSubstr("not supported"));
  BIGNUM* scalar = nullptr;
  EXPECT_FALSE(
      EVP_PKEY_get_bn_param(key.get(), OSSL_PKEY_PARAM_PRIV_KEY, &scalar));
  EXPECT_NE(EVP_PKEY_set1_encoded_public_key(
                key.get(), OpenSslKey().public_key().Point().data(), 65),
            1);
  EXPECT_THAT(Errors(), HasSubstr("cannot be altered"));
}

TEST_P(EitherOrderTest, OtherKeysWorkAsBeforeWithoutTheService) {
  const auto generate = [&](const char* type, auto... size) {
    return Own(EVP_PKEY_Q_keygen(Library(), nullptr, type, size...),
               EVP_PKEY_free);
  };
  const Pkey p256 = generate("EC", "P-256");
  ASSERT_NE(p256, nullptr) << Errors();
  EXPECT_STREQ(OSSL_PROVIDER_get0_name(EVP_PKEY_get0_provider(p256.get())),
               provider_comes_first_ ? "siglane" : "default");

  for (const Pkey& made : {p256, generate("EC", "P-384"), generate("ED25519"),
                           generate("RSA", size_t{1024})}) {
    const auto out = Own(BIO_new(BIO_s_mem()), BIO_free);
    ASSERT_TRUE(PEM_write_bio_PrivateKey_ex(
        out.get(), made.get(), EVP_aes_128_cbc(), Bytes("passphrase"), 10,
        nullptr, nullptr, Library(), nullptr))
        << Errors();
    char* pem = nullptr;
    const long size = BIO_get_mem_data(out.get(), &pem);
    EXPECT_EQ(Spki(ByPem(std::string(pem, size))), Spki(made));
  }
  const std::string digest(32, 'd');
  EXPECT_TRUE(
      OpenSslKey::FromSpki(Spki(p256))
          .VerifyDigest(digest, SignDigest(Signer(p256).get(), digest)));

  Certify("web", key_);
  const auto server = TlsServer(ByPem(key_.PrivatePem()));
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    EXPECT_EQ(ShakeHands(server.get(), TlsClient(version).get()), "prime256v1");
  }
}

TEST_F(ProviderTest, ARotatedKeyIsAnErrorAndNoSignature) {
  StartService(key_);
  const Pkey keys[] = {ByUri("siglane:web"), ByStub()};
  StartService(OpenSslKey());
  for (const Pkey& key : keys) {
    EXPECT_EQ(SignDigest(Signer(key).get(), std::string(32, 'd')), "");
    EXPECT_THAT(Errors(),
                AllOf(HasSubstr("key has changed"), HasSubstr(R"("web")")));
  }
  StartService(key_);
  EXPECT_TRUE(Signs(keys[0]));
}

}  // namespace
}  // namespace siglane::test
