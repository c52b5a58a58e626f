// The provider as a program sees it through OpenSSL's functions.

#pragma once

#include <gmock/gmock.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/store.h>

#include <algorithm>
#include <memory>
#include <string>

#include "client/provider/stub.h"
#include "tests/provider/site.h"

namespace siglane::test {

using Pkey = std::shared_ptr<EVP_PKEY>;

template <class Object, class Free>
std::shared_ptr<Object> Own(Object* object, Free free) {
  return {object, free};
}

inline const uint8_t* Bytes(const std::string& text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

// Empties this thread's stack.
inline std::string Errors() {
  std::string text;
  ERR_print_errors_cb(
      [](const char* line, size_t size, void* out) {
        static_cast<std::string*>(out)->append(line, size);
        return 1;
      },
      &text);
  return text;
}

inline std::string Spki(const Pkey& key) {
  uint8_t* der = nullptr;
  const int size = i2d_PUBKEY(key.get(), &der);
  std::string spki(der, der + std::max(size, 0));
  OPENSSL_free(der);
  return spki;
}

// Empty on failure.
inline std::string SignDigest(EVP_PKEY_CTX* signer, const std::string& digest) {
  uint8_t signature[141];
  size_t size = sizeof(signature);
  const int made =
      EVP_PKEY_sign(signer, signature, &size, Bytes(digest), digest.size());
  return {signature, signature + (made == 1 ? size : 0)};
}

// Both ends, in memory. Returns the name of the group, or the errors.
inline std::string ShakeHands(SSL_CTX* server_side, SSL_CTX* client_side) {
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

}  // namespace siglane::test
