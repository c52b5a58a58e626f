#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/params.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <initializer_list>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/pem_writer.h"
#include "crypto/key_file.h"
#include "crypto/key_file/elements.h"
#include "crypto/key_file/new_file.h"
#include "crypto/key_file/openssl.h"
#include "crypto/key_file/passphrase.h"
#include "crypto/secret/secret_memory.h"

namespace siglane {
namespace {

using key_file::Owned;
using key_file::SecretBytes;
using key_file::ToDer;
using key_file::View;

// Of PBKDF2 with HMAC-SHA-256. OpenSSL's default of 2048 slows no guesser down.
constexpr int kIterations = 600'000;

// An element of DER with `parts` as its content.
SecretBytes Wrapped(key_file::Tag tag,
                    std::initializer_list<std::string_view> parts) {
  size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  SecretBytes element(der::SizeOf(size));
  uint8_t* next = der::PutHeader(static_cast<der::Tag>(tag), size,
                                 key_file::Writable(element));
  for (const std::string_view part : parts) {
    next = std::ranges::copy(AsBytes(part), next).out;
  }
  return element;
}

// As OpenSSL would write it, which cannot hold a key of every generic curve.
// Not inlined, so that the SecretScope's end wipes its temporaries.
[[gnu::noinline]] SecretBytes ToPkcs8(const PrivateKey& key) {
  using enum key_file::Tag;
  using namespace std::string_view_literals;
  const Curve& curve = key.curve();
  SecretBytes scalar(curve.scalar_bytes());
  curve.WriteScalar(Number::FromWords(key.ExposeSecret()),
                    key_file::Writable(scalar));
  SecretBytes inner = Wrapped(kOctets, {View(scalar)});
  if (curve.signs()) {
    const SecretBytes bits =
        Wrapped(kBits, {"\0"sv, AsChars(key.public_key().Point())});
    inner = Wrapped(kSequence, {"\x02\x01\x01", View(inner),
                                View(Wrapped(kExplicit1, {View(bits)}))});
  }
  return Wrapped(kSequence, {"\x02\x01\x00"sv, curve.algorithm,
                             View(Wrapped(kOctets, {View(inner)}))});
}

// For a key that signs, on a curve that OpenSSL knows. Null if OpenSSL fails.
Owned<EVP_PKEY, EVP_PKEY_free> ToOpenSsl(const PrivateKey& key) {
  // It takes it little-endian, as it lies.
  const auto* secret = reinterpret_cast<const char*>(key.ExposeSecret().data());
  SecretBytes scalar(secret, secret + key.curve().bytes());
  Bytes point = key.public_key().Point();
  std::string curve = OBJ_nid2sn(key_file::NidOf(key.curve()));
  OSSL_PARAM parameters[] = {
      OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, curve.data(),
                                       0),
      OSSL_PARAM_construct_BN(OSSL_PKEY_PARAM_PRIV_KEY,
                              key_file::Writable(scalar), scalar.size()),
      OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, point.data(),
                                        point.size()),
      OSSL_PARAM_construct_end()};
  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(
      EVP_PKEY_CTX_new_from_name(nullptr, "EC", nullptr));
  EVP_PKEY* made = nullptr;
  if (context != nullptr && EVP_PKEY_fromdata_init(context.get()) == 1) {
    EVP_PKEY_fromdata(context.get(), &made, EVP_PKEY_KEYPAIR, parameters);
  }
  return Owned<EVP_PKEY, EVP_PKEY_free>(made);
}

absl::StatusOr<SecretBytes> PrivateKeyPem(
    const PrivateKey& key, const std::filesystem::path& passphrase_file) {
  SecretBytes der = ToPkcs8(key);
  if (!passphrase_file.empty()) {
    const auto passphrases = key_file::ReadPassphrases(passphrase_file);
    if (!passphrases.ok()) return passphrases.status();
    const SecretBytes& passphrase = passphrases->front();
    if (passphrase.empty()) {
      return key_file::InFile(
          passphrase_file, key_file::Holds("no passphrase on its first line"));
    }
    const uint8_t* next = key_file::Writable(der);
    const Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free> info(
        d2i_PKCS8_PRIV_KEY_INFO(nullptr, &next, static_cast<long>(der.size())));
    const Owned<X509_SIG, X509_SIG_free> sealed(
        info == nullptr
            ? nullptr
            : PKCS8_encrypt(-1, EVP_aes_256_cbc(), passphrase.data(),
                            static_cast<int>(passphrase.size()), nullptr, 16,
                            kIterations, info.get()));
    der = ToDer(sealed.get(), i2d_X509_SIG);
  }
  if (der.empty()) return absl::InternalError("OpenSSL cannot encode the key");
  return ToPem<SecretBytes>(
      passphrase_file.empty() ? PEM_STRING_PKCS8INF : PEM_STRING_PKCS8,
      View(der));
}

bool AddToSubject(X509_REQ* request, int nid, const char* prefix,
                  uint32_t number) {
  const std::string text = absl::AsciiStrToUpper(
      absl::StrCat(prefix, absl::Hex(number, absl::kZeroPad8)));
  return X509_NAME_add_entry_by_NID(
             X509_REQ_get_subject_name(request), nid, V_ASN1_PRINTABLESTRING,
             AsBytes(text).data(), static_cast<int>(text.size()), -1, 0) == 1;
}

// The request carries no AS resources: the issuer adds those.
bool AddRouterKeyUsage(X509_REQ* request) {
  const Owned<X509_EXTENSION, X509_EXTENSION_free> usage(X509V3_EXT_conf_nid(
      nullptr, nullptr, NID_ext_key_usage, "1.3.6.1.5.5.7.3.30"));
  STACK_OF(X509_EXTENSION)* extensions = sk_X509_EXTENSION_new_null();
  const bool added = usage != nullptr &&
                     sk_X509_EXTENSION_push(extensions, usage.get()) == 1 &&
                     X509_REQ_add_extensions(request, extensions) == 1;
  sk_X509_EXTENSION_free(extensions);
  return added;
}

}  // namespace

absl::Status WritePrivateKey(const PrivateKey& key,
                             const std::filesystem::path& file,
                             const std::filesystem::path& passphrase_file) {
  const SecretScope scope;
  const key_file::ErrorMark mark;
  const absl::StatusOr<SecretBytes> pem = PrivateKeyPem(key, passphrase_file);
  if (!pem.ok()) return pem.status();
  return key_file::WriteNewFile(file, View(*pem), 0600);
}

std::string PublicKeyPem(const PublicKey& key) {
  return ToPem(PEM_STRING_PUBLIC, AsChars(key.Spki()));
}

absl::StatusOr<std::string> RouterCertificateRequestPem(
    const PrivateKey& key, uint32_t asn, std::optional<uint32_t> router_id) {
  const SecretScope scope;
  const key_file::ErrorMark mark;
  const auto signer = ToOpenSsl(key);
  const Owned<X509_REQ, X509_REQ_free> request(X509_REQ_new());
  if (signer == nullptr || request == nullptr ||
      X509_REQ_set_version(request.get(), X509_REQ_VERSION_1) != 1 ||
      !AddToSubject(request.get(), NID_commonName, "ROUTER-", asn) ||
      (router_id &&
       !AddToSubject(request.get(), NID_serialNumber, "", *router_id)) ||
      !AddRouterKeyUsage(request.get()) ||
      X509_REQ_set_pubkey(request.get(), signer.get()) != 1 ||
      X509_REQ_sign(request.get(), signer.get(), EVP_sha256()) <= 0) {
    return absl::InternalError("OpenSSL cannot make the certificate request");
  }
  return ToPem(PEM_STRING_X509_REQ, View(ToDer(request.get(), i2d_X509_REQ)));
}

}  // namespace siglane
