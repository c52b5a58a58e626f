// The provider as a program sees it through OpenSSL's functions.

#include <gmock/gmock.h>
#include <openssl/core_names.h>
#include <openssl/encoder.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/provider.h>
#include <openssl/ssl.h>
#include <openssl/store.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <functional>
#include <thread>

#include "absl/strings/escaping.h"
#include "client/provider/stub.h"
#include "tests/provider/site.h"

namespace siglane::test {
namespace {

using provider::Stub;
using testing::AllOf;
using testing::HasSubstr;
using Pkey = std::shared_ptr<EVP_PKEY>;

// As version 1 was first written. Every release must open it.
constexpr char kFirstStub[] = R"(-----BEGIN SIGLANE KEY-----
MHAMC3NpZ2xhbmUga2V5AgEBDAN3ZWIwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNC
AAQrZqA7dg3FwTb2pUoNsOmanweXar9yxhTgq6qrXDGv1ZYsFvKFwzT/32M618HQ
UkAz5ADILC0N0H0d+NtTgkXE
-----END SIGLANE KEY-----
)";

template <class Object, class Free>
std::shared_ptr<Object> Own(Object* object, Free free) {
  return {object, free};
}

const uint8_t* Bytes(const std::string& text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

// Empties this thread's stack.
std::string Errors() {
  std::string text;
  ERR_print_errors_cb(
      [](const char* line, size_t size, void* out) {
        static_cast<std::string*>(out)->append(line, size);
        return 1;
      },
      &text);
  return text;
}

std::string Spki(const Pkey& key) {
  uint8_t* der = nullptr;
  const int size = i2d_PUBKEY(key.get(), &der);
  std::string spki(der, der + std::max(size, 0));
  OPENSSL_free(der);
  return spki;
}

std::string AsStubPem(const std::string& der) {
  return "-----BEGIN SIGLANE KEY-----\n" + absl::Base64Escape(der) +
         "\n-----END SIGLANE KEY-----\n";
}

// Empty on failure.
std::string SignDigest(EVP_PKEY_CTX* signer, const std::string& digest) {
  uint8_t signature[72];
  size_t size = sizeof(signature);
  const int made =
      EVP_PKEY_sign(signer, signature, &size, Bytes(digest), digest.size());
  return {signature, signature + (made == 1 ? size : 0)};
}

// Both ends, in memory. Returns the name of the group, or the errors.
std::string ShakeHands(SSL_CTX* server_side, SSL_CTX* client_side) {
  const auto server = Own(SSL_new(server_side), SSL_free);
  const auto client = Own(SSL_new(client_side), SSL_free);
  BIO* server_end = nullptr;
  BIO* client_end = nullptr;
  BIO_new_bio_pair(&server_end, 0, &client_end, 0);
  SSL_set_bio(server.get(), server_end, server_end);
  SSL_set_bio(client.get(), client_end, client_end);
  for (int flight = 0; flight < 5 && ERR_peek_error() == 0; ++flight) {
    const int connected = SSL_connect(client.get());
    if (ERR_peek_error() == 0 && SSL_accept(server.get()) == 1 &&
        connected == 1 && ERR_peek_error() == 0) {
      return OBJ_nid2sn(SSL_get_negotiated_group(server.get()));
    }
  }
  return Errors();
}

class ProviderTest : public Site {
 protected:
  // Reads openssl.cnf on first use.
  OSSL_LIB_CTX* Library() {
    if (library_ == nullptr) {
      library_ = Own(OSSL_LIB_CTX_new(), OSSL_LIB_CTX_free);
      EXPECT_TRUE(
          OSSL_LIB_CTX_load_config(library_.get(), File("openssl.cnf").c_str()))
          << Errors();
    }
    return library_.get();
  }

  Pkey ByUri(const std::string& uri) {
    const auto store =
        Own(OSSL_STORE_open_ex(uri.c_str(), Library(), nullptr, nullptr,
                               nullptr, nullptr, nullptr, nullptr),
            OSSL_STORE_close);
    if (store == nullptr) return nullptr;
    const auto found = Own(OSSL_STORE_load(store.get()), OSSL_STORE_INFO_free);
    if (found == nullptr) return nullptr;
    return Own(OSSL_STORE_INFO_get1_PKEY(found.get()), EVP_PKEY_free);
  }

  Pkey ByPem(const std::string& pem) {
    const auto input = Own(BIO_new_mem_buf(pem.data(), pem.size()), BIO_free);
    char passphrase[] = "passphrase";
    return Own(PEM_read_bio_PrivateKey_ex(input.get(), nullptr, nullptr,
                                          passphrase, Library(), nullptr),
               EVP_PKEY_free);
  }

  Pkey ByStub() { return ByPem(ReadFile(File("web.stub"))); }

  std::shared_ptr<EVP_PKEY_CTX> Context(const Pkey& key) {
    return Own(EVP_PKEY_CTX_new_from_pkey(Library(), key.get(), nullptr),
               EVP_PKEY_CTX_free);
  }

  std::shared_ptr<EVP_PKEY_CTX> Signer(const Pkey& key) {
    auto signer = Context(key);
    EXPECT_EQ(EVP_PKEY_sign_init(signer.get()), 1) << Errors();
    return signer;
  }

  bool Signs(EVP_PKEY_CTX* signer, char filler = 'd') const {
    const std::string digest(32, filler);
    const std::string signature = SignDigest(signer, digest);
    return !signature.empty() && key_.VerifyDigest(digest, signature);
  }

  bool Signs(const Pkey& key) { return Signs(Signer(key).get()); }

  // With web.crt.
  std::shared_ptr<SSL_CTX> TlsServer(const Pkey& key) {
    auto server = Own(SSL_CTX_new_ex(Library(), nullptr, TLS_server_method()),
                      SSL_CTX_free);
    EXPECT_TRUE(SSL_CTX_use_certificate_chain_file(server.get(),
                                                   File("web.crt").c_str()) &&
                SSL_CTX_use_PrivateKey(server.get(), key.get()) &&
                SSL_CTX_check_private_key(server.get()))
        << Errors();
    return server;
  }

  std::shared_ptr<SSL_CTX> TlsClient(int version = TLS1_3_VERSION,
                                     const char* groups = "P-256") {
    auto client = Own(SSL_CTX_new_ex(Library(), nullptr, TLS_client_method()),
                      SSL_CTX_free);
    SSL_CTX_set_verify(client.get(), SSL_VERIFY_PEER, nullptr);
    EXPECT_TRUE(SSL_CTX_set_max_proto_version(client.get(), version) &&
                SSL_CTX_set1_groups_list(client.get(), groups) &&
                SSL_CTX_load_verify_file(client.get(), File("web.crt").c_str()))
        << Errors();
    return client;
  }

  void TearDown() override { EXPECT_EQ(Errors(), ""); }

 private:
  std::shared_ptr<OSSL_LIB_CTX> library_;
};

class EitherOrderTest : public ProviderTest,
                        public testing::WithParamInterface<bool> {
 protected:
  EitherOrderTest() {
    provider_comes_first_ = GetParam();
    Configure();
  }
};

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
      {changed(der.find("web") + 20, 0), "not a P-256 key"},
      {changed(der.size() - 1, der.back() ^ 1), "not a point of P-256"},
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

TEST_P(EitherOrderTest, ServesTlsWithEachGroup) {
  StartService(key_);
  Certify("web", key_);
  // Many servers keep the certificate and the key in one file.
  const auto server =
      TlsServer(ByPem(ReadFile(File("web.crt")) + ReadFile(File("web.stub"))));
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    for (const std::string group : {"X25519", "secp384r1", "secp521r1"}) {
      EXPECT_EQ(
          ShakeHands(server.get(),
                     TlsClient(version, (group + ":P-256").c_str()).get()),
          group);
    }
  }
  EXPECT_EQ(Metric(R"(siglane_items_total{method="SignBatch",result="ok"})"),
            6);

  const Pkey other =
      ByPem(provider::StubPem("web", OpenSslKey().Spki()).value());
  EXPECT_FALSE(SSL_CTX_use_PrivateKey(server.get(), other.get()));
  EXPECT_THAT(Errors(), HasSubstr("key values mismatch"));
}

TEST_P(EitherOrderTest, ReachesTheServiceByMutualTlsFromWithinAHandshake) {
  Configure(StartServiceWithMutualTls());
  Certify("web", key_);
  // With a stub, the handshake with the service nests within the other.
  EXPECT_EQ(ShakeHands(TlsServer(ByStub()).get(), TlsClient().get()),
            "prime256v1");
  EXPECT_TRUE(Signs(ByUri("siglane:web")));
  EXPECT_FALSE(
      Signs(ByPem(provider::StubPem("forbidden", key_.Spki()).value())));
  EXPECT_THAT(Errors(), HasSubstr("permission denied"));

  // Loading a key again, as a reload does, reads renewed files.
  Certify("caller", OpenSslKey());
  EXPECT_FALSE(Signs(ByStub()));
  EXPECT_THAT(Errors(), HasSubstr("signing service unavailable"));
  // The key that reaches the service cannot be one of the service's.
  WriteFile(File("caller.key"), ReadFile(File("web.stub")));
  EXPECT_EQ(ByStub(), nullptr);
  EXPECT_THAT(Errors(), AllOf(HasSubstr("bad configuration"),
                              HasSubstr(File("caller.key"))));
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

TEST_F(ProviderTest, HandshakesFailWhileTheServiceIsDownAndThenWork) {
  Certify("web", key_);
  const auto server = TlsServer(ByStub());
  const auto client = TlsClient();
  const auto down = AllOf(HasSubstr("signing service unavailable"),
                          HasSubstr(File("socket")));
  EXPECT_EQ(ByUri("siglane:web"), nullptr);
  EXPECT_THAT(Errors(), down);
  for (int outage = 0; outage < 2; ++outage) {
    EXPECT_THAT(ShakeHands(server.get(), client.get()), down);
    StartService(key_);
    EXPECT_EQ(ShakeHands(server.get(), client.get()), "prime256v1");
    StopService();
  }
}

TEST_F(ProviderTest, AServiceThatHangsFailsAHandshakeAtTheDeadline) {
  Configure("timeout-ms = 200");
  StartService(key_);
  Certify("web", key_);
  const auto server = TlsServer(ByStub());
  const auto client = TlsClient();
  const auto works = [&] {
    return ShakeHands(server.get(), client.get()) == "prime256v1";
  };
  ASSERT_TRUE(Eventually(works));

  SignalService(SIGSTOP);
  std::string outcome;
  const auto start = std::chrono::steady_clock::now();
  // The signal takes a moment to stop every thread.
  EXPECT_TRUE(Eventually([&] {
    outcome = ShakeHands(server.get(), client.get());
    return outcome != "prime256v1";
  }));
  EXPECT_THAT(outcome, HasSubstr("signing service timed out"));
  // The client library's own default is 30 seconds.
  EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds(20));
  SignalService(SIGCONT);
  EXPECT_TRUE(Eventually(works));
}

TEST_F(ProviderTest, ConcurrentHandshakesShareABatch) {
  StartService(key_);
  Certify("web", key_);
  const auto client = TlsClient();
  // Each has loaded the key by itself, so only the provider can join them.
  std::vector<std::shared_ptr<SSL_CTX>> servers(8);
  for (auto& server : servers) server = TlsServer(ByStub());

  EXPECT_TRUE(Eventually([&] {
    SignalService(SIGSTOP);
    {
      std::vector<std::jthread> threads;
      threads.reserve(servers.size());
      for (const auto& server : servers) {
        threads.emplace_back([&] {
          EXPECT_EQ(ShakeHands(server.get(), client.get()), "prime256v1");
        });
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      SignalService(SIGCONT);
    }
    return Metric(R"(siglane_batch_items_sum{method="SignBatch"})") >=
           2 * Metric(R"(siglane_batch_items_count{method="SignBatch"})");
  }));
}

// Runs `work` in four children and in the parent, all at once.
void ExpectInParentAndChildren(const std::function<bool(char)>& work) {
  std::vector<pid_t> children;
  for (const char name : {'a', 'b', 'c', 'd'}) {
    children.push_back(fork());
    ASSERT_GE(children.back(), 0);
    if (children.back() == 0) {
      alarm(100);
      _exit(work(name) ? 0 : 1);
    }
  }
  EXPECT_TRUE(work('p')) << Errors();
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

TEST_F(ProviderTest, WorkersThatAreForkedAfterLoadingServeTls) {
  StartService(key_);
  Certify("web", key_);
  const auto client = TlsClient();
  // The second round forks a process that has connected and signed.
  for (const bool by_uri : {false, true}) {
    const auto server = TlsServer(by_uri ? ByUri("siglane:web") : ByStub());
    ExpectInParentAndChildren([&](char) {
      int served = 0;
      while (served < 10 &&
             ShakeHands(server.get(), client.get()) == "prime256v1") {
        ++served;
      }
      return served == 10;
    });
  }
}

TEST_F(ProviderTest, AChildSignsThoughAThreadWasSigningAtTheFork) {
  StartService(key_);
  const Pkey key = ByUri("siglane:web");
  const auto signer = Signer(key);
  // The thread does nothing but sign, since OpenSSL's own locks, which other
  // calls take, do not survive fork.
  std::atomic<int> signatures = 0;
  const std::jthread busy([&, own = Signer(key)](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_NE(SignDigest(own.get(), std::string(32, 't')), "");
      ++signatures;
    }
  });
  ASSERT_TRUE(Eventually([&] { return signatures > 0; }));
  for (int round = 0; round < 5; ++round) {
    ExpectInParentAndChildren([&](char name) {
      return Signs(signer.get(), name) && Signs(signer.get(), name + 4);
    });
  }
}

}  // namespace
}  // namespace siglane::test
