#include "tests/support/openssl_key.h"

#include <openssl/bn.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <stdexcept>

namespace siglane::test {
namespace {

void Require(bool ok) {
  if (!ok) throw std::runtime_error(ERR_error_string(ERR_get_error(), nullptr));
}

uint8_t* Writable(std::string& bytes) {
  return reinterpret_cast<uint8_t*>(bytes.data());
}

auto NewContext(EVP_PKEY* key) {
  return std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)>(
      EVP_PKEY_CTX_new(key, nullptr), EVP_PKEY_CTX_free);
}

}  // namespace

OpenSslKey::OpenSslKey(EVP_PKEY* key) : key_(key, EVP_PKEY_free) {
  Require(key != nullptr);
}

OpenSslKey::OpenSslKey()
    : OpenSslKey(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")) {}

OpenSslKey OpenSslKey::On(const Curve& curve) {
  return OpenSslKey(EVP_EC_gen(curve.name));
}

OpenSslKey OpenSslKey::NewX25519() {
  return OpenSslKey(EVP_PKEY_Q_keygen(nullptr, nullptr, "X25519"));
}

OpenSslKey OpenSslKey::FromSpki(std::string_view spki) {
  const uint8_t* next = AsBytes(spki).data();
  return OpenSslKey(d2i_PUBKEY(nullptr, &next, spki.size()));
}

std::string OpenSslKey::PrivatePem() const {
  const std::unique_ptr<BIO, decltype(&BIO_free)> bio(BIO_new(BIO_s_mem()),
                                                      BIO_free);
  Require(PEM_write_bio_PrivateKey(bio.get(), get(), nullptr, nullptr, 0,
                                   nullptr, nullptr) == 1);
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(bio.get(), &text);
  return {text, size};
}

std::string OpenSslKey::Scalar() const {
  BIGNUM* scalar = nullptr;
  Require(EVP_PKEY_get_bn_param(get(), OSSL_PKEY_PARAM_PRIV_KEY, &scalar) == 1);
  std::string bytes(32, 0);
  BN_bn2binpad(scalar, Writable(bytes), 32);
  BN_free(scalar);
  return bytes;
}

std::string OpenSslKey::Spki() const {
  std::string der(i2d_PUBKEY(get(), nullptr), 0);
  uint8_t* next = Writable(der);
  Require(i2d_PUBKEY(get(), &next) > 0);
  return der;
}

PublicKey OpenSslKey::public_key() const {
  return PublicKey::Parse(kP256, AsBytes(Spki())).value();
}

std::string OpenSslKey::SignDigest(std::string_view digest) const {
  const auto context = NewContext(get());
  std::string signature(EVP_PKEY_get_size(get()), 0);
  size_t size = signature.size();
  Require(EVP_PKEY_sign_init(context.get()) == 1 &&
          EVP_PKEY_sign(context.get(), Writable(signature), &size,
                        AsBytes(digest).data(), digest.size()) == 1);
  signature.resize(size);
  return signature;
}

bool OpenSslKey::VerifyDigest(std::string_view digest,
                              std::string_view signature) const {
  const auto context = NewContext(get());
  Require(EVP_PKEY_verify_init(context.get()) == 1);
  const int result =
      EVP_PKEY_verify(context.get(), AsBytes(signature).data(),
                      signature.size(), AsBytes(digest).data(), digest.size());
  ERR_clear_error();
  return result == 1;
}

std::string OpenSslHash(const char* name, std::string_view message) {
  std::string digest(EVP_MAX_MD_SIZE, 0);
  size_t size = 0;
  Require(EVP_Q_digest(nullptr, name, nullptr, message.data(), message.size(),
                       Writable(digest), &size) == 1);
  digest.resize(size);
  return digest;
}

}  // namespace siglane::test
