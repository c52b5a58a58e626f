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

// `start` is EVP_DigestSignInit_ex or EVP_DigestVerifyInit_ex.
auto StartSm2(EVP_PKEY* key, std::string_view id, auto start) {
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(
      EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_PKEY_CTX* inner = nullptr;
  Require(start(context.get(), &inner, "SM3", nullptr, nullptr, key, nullptr) ==
          1);
  // OpenSSL 3's own default is the empty identity.
  Require(id.empty() || EVP_PKEY_CTX_set1_id(inner, id.data(), id.size()) == 1);
  return context;
}

}  // namespace

OpenSslKey::OpenSslKey(EVP_PKEY* key) : key_(key, EVP_PKEY_free) {
  Require(key != nullptr);
}

OpenSslKey::OpenSslKey()
    : OpenSslKey(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")) {}

OpenSslKey OpenSslKey::On(const Curve& curve) {
  if (!curve.signs()) return NewX25519();
  if (curve.sm2) return OpenSslKey(EVP_PKEY_Q_keygen(nullptr, nullptr, "SM2"));
  // The parameters follow the identifier of the algorithm.
  ByteView algorithm = AsBytes(curve.algorithm);
  const ByteView der = der::Take(der::kSequence, algorithm).value().subspan(9);
  const uint8_t* next = der.data();
  const OpenSslKey parameters(
      d2i_KeyParams(EVP_PKEY_EC, nullptr, &next, der.size()));
  const auto context = NewContext(parameters.get());
  EVP_PKEY* key = nullptr;
  Require(EVP_PKEY_keygen_init(context.get()) == 1 &&
          EVP_PKEY_keygen(context.get(), &key) == 1);
  return OpenSslKey(key);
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
  std::string bytes((EVP_PKEY_get_bits(get()) + 7) / 8, 0);
  BN_bn2binpad(scalar, Writable(bytes), static_cast<int>(bytes.size()));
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
  const std::string spki = Spki();
  for (const Curve* curve : KnownCurves()) {
    if (spki.find(curve->algorithm) == std::string::npos) continue;
    return PublicKey::Parse(*curve, AsBytes(spki)).value();
  }
  throw std::runtime_error("the key's curve is not known");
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

std::string OpenSslKey::SignAs(std::string_view id,
                               std::string_view message) const {
  std::string signature(EVP_PKEY_get_size(get()), 0);
  size_t size = signature.size();
  Require(EVP_DigestSign(StartSm2(get(), id, EVP_DigestSignInit_ex).get(),
                         Writable(signature), &size, AsBytes(message).data(),
                         message.size()) == 1);
  signature.resize(size);
  return signature;
}

bool OpenSslKey::VerifyAs(std::string_view id, std::string_view message,
                          std::string_view signature) const {
  const int result =
      EVP_DigestVerify(StartSm2(get(), id, EVP_DigestVerifyInit_ex).get(),
                       AsBytes(signature).data(), signature.size(),
                       AsBytes(message).data(), message.size());
  ERR_clear_error();
  return result == 1;
}

std::string OpenSslKey::Derive(const OpenSslKey& peer) const {
  const auto context = NewContext(get());
  std::string secret(sizeof(Number), 0);
  size_t size = secret.size();
  Require(EVP_PKEY_derive_init(context.get()) == 1 &&
          EVP_PKEY_derive_set_peer(context.get(), peer.get()) == 1 &&
          EVP_PKEY_derive(context.get(), Writable(secret), &size) == 1);
  secret.resize(size);
  return secret;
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
