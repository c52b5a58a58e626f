#include "server/keys/certificate.h"

#include <openssl/pem.h>
#include <openssl/x509.h>

#include <string_view>

#include "base/errors.h"
#include "base/status_macros.h"
#include "base/tidy_pem.h"
#include "crypto/key_file.h"
#include "crypto/key_file/openssl.h"
#include "crypto/key_file/secret_bytes.h"
#include "server/keys/key_folder.h"

namespace siglane::server {
namespace {

using OwnedX509 = key_file::Owned<X509, X509_free>;

OwnedX509 FirstCertificateIn(std::string_view content) {
  const uint8_t* der = AsBytes(content).data();
  OwnedX509 binary(d2i_X509(nullptr, &der, std::ssize(content)));
  if (binary != nullptr) return binary;
  const WipedString pem = TidyPem(content);
  const key_file::Owned<BIO, BIO_free> text(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  const auto never_prompt = [](char*, int, int, void*) { return -1; };
  return OwnedX509(
      PEM_read_bio_X509_AUX(text.get(), nullptr, never_prompt, nullptr));
}

absl::StatusOr<KeyCertificate> ReadUnnamed(const std::filesystem::path& file) {
  // Some programs keep the private key in the same file.
  const SecretScope scope;
  const key_file::ErrorMark mark;
  ASSIGN_OR_RETURN(const auto content, key_file::ReadSecretFile(file));
  const OwnedX509 parsed = FirstCertificateIn(key_file::View(content));
  if (parsed == nullptr) return Invalid("holds no certificate in PEM or DER");
  const std::string der(
      key_file::View(key_file::ToDer(parsed.get(), i2d_X509)));
  if (der.size() > kMaxCertificateBytes) {
    return Invalid("holds a certificate of over ", kMaxCertificateBytes,
                   " bytes");
  }
  ASSIGN_OR_RETURN(const PublicKey key, ParseAnyPublicKey(AsBytes(der)));
  return KeyCertificate{der, std::string(AsChars(key.Spki()))};
}

}  // namespace

absl::StatusOr<KeyCertificate> KeyCertificate::Read(
    const std::filesystem::path& file) {
  absl::StatusOr<KeyCertificate> read = ReadUnnamed(file);
  return read.ok() ? read : key_file::InFile(file, read.status());
}

}  // namespace siglane::server
