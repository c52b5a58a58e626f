// What the tests of the installed client library share.

#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/ec.h>
#include <openssl/evp.h>

#include <memory>
#include <string>

#include "tests/client/both_hold.h"
#include "tests/client/event_loop.h"
#include "tests/support/server_process.h"

namespace siglane::test {

class SignedTest : public testing::Test {
 protected:
  siglane_verify_item Genuine() const {
    return {BytesOf(spki_), BytesOf(digest_), BytesOf(signature_)};
  }
  siglane_verify_item Forged() const {
    return {BytesOf(spki_), BytesOf(other_digest_), BytesOf(signature_)};
  }
  std::string Verify(Client& client) const {
    return Summary(*client.Call(Genuine()));
  }
  bool Signs(Client& client) const {
    const Client::Result result =
        client.Call(siglane_sign_item{"main", BytesOf(digest_)});
    return result->status == SIGLANE_OK &&
           key_.VerifyDigest(digest_, ViewOf(result->output));
  }

  const OpenSslKey key_;
  const std::string spki_ = key_.Spki();
  const std::string digest_ = OpenSslHash("SHA256", "hello");
  const std::string other_digest_ = OpenSslHash("SHA256", "other");
  const std::string signature_ = key_.SignDigest(digest_);
};

class LibraryTest : public SignedTest {
 protected:
  Client::Options Options(Client::Options more = {}) const {
    more.emplace_back("server", server_.listening_on());
    return more;
  }

  StartedServer server_{SmallServer({{"main", key_}})};
};

// OpenSSL's half of an exchange.
class Peer {
 public:
  explicit Peer(uint32_t curve)
      : key_(curve == SIGLANE_P256
                 ? EVP_EC_gen("P-256")
                 : EVP_PKEY_Q_keygen(nullptr, nullptr, "X25519"),
             EVP_PKEY_free) {
    unsigned char* bytes = nullptr;
    const size_t size = EVP_PKEY_get1_encoded_public_key(key_.get(), &bytes);
    share.assign(bytes, bytes + size);
    OPENSSL_free(bytes);
  }

  std::string SecretWith(std::string_view other_share) const {
    const Key other(EVP_PKEY_new(), EVP_PKEY_free);
    EVP_PKEY_copy_parameters(other.get(), key_.get());
    EVP_PKEY_set1_encoded_public_key(other.get(), AsBytes(other_share).data(),
                                     other_share.size());
    EVP_PKEY_CTX* context = EVP_PKEY_CTX_new(key_.get(), nullptr);
    unsigned char secret[32];
    size_t size = sizeof(secret);
    const bool made = EVP_PKEY_derive_init(context) == 1 &&
                      EVP_PKEY_derive_set_peer(context, other.get()) == 1 &&
                      EVP_PKEY_derive(context, secret, &size) == 1;
    EVP_PKEY_CTX_free(context);
    return made ? std::string(secret, secret + size) : "no secret";
  }

  std::string share;

 private:
  using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
  Key key_;
};

}  // namespace siglane::test
