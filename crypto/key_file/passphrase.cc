#include "crypto/key_file/passphrase.h"

#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "crypto/key_file/openssl.h"
#include "crypto/key_file/text.h"

namespace siglane::key_file {
namespace {

int CopyPassphrase(char* out, int room, int /*for_writing*/, void* passphrase) {
  const SecretBytes& bytes = *static_cast<const SecretBytes*>(passphrase);
  if (std::cmp_greater(bytes.size(), room)) return -1;
  std::ranges::copy(bytes, out);
  return static_cast<int>(bytes.size());
}

// Both give nothing if they fail.
SecretBytes DecryptLegacyPem(const Entry& entry, SecretBytes& passphrase) {
  std::string header =
      "Proc-Type: 4,ENCRYPTED\nDEK-Info: " + entry.dek_info + "\n";
  EVP_CIPHER_INFO cipher;
  SecretBytes der = entry.ciphertext;
  long size = static_cast<long>(der.size());
  if (PEM_get_EVP_CIPHER_INFO(header.data(), &cipher) != 1 ||
      PEM_do_header(&cipher, Writable(der), &size, CopyPassphrase,
                    &passphrase) != 1) {
    return {};
  }
  der.resize(size);
  return der;
}

SecretBytes DecryptPkcs8(const Entry& entry, const SecretBytes& passphrase) {
  const uint8_t* next = AsBytes(View(entry.ciphertext)).data();
  const Owned<X509_SIG, X509_SIG_free> sealed(
      d2i_X509_SIG(nullptr, &next, static_cast<long>(entry.ciphertext.size())));
  if (sealed == nullptr) return {};
  const X509_ALGOR* scheme = nullptr;
  const ASN1_OCTET_STRING* body = nullptr;
  X509_SIG_get0(sealed.get(), &scheme, &body);

  // PKCS8_decrypt would put the key on OpenSSL's heap.
  const Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> cipher(EVP_CIPHER_CTX_new());
  SecretBytes der(ASN1_STRING_length(body) + EVP_MAX_BLOCK_LENGTH);
  int size = 0;
  int tail = 0;
  if (cipher == nullptr ||
      EVP_PBE_CipherInit(scheme->algorithm,
                         passphrase.empty() ? "" : passphrase.data(),
                         static_cast<int>(passphrase.size()), scheme->parameter,
                         cipher.get(), /*en_de=*/0) != 1 ||
      EVP_CipherUpdate(cipher.get(), Writable(der), &size,
                       ASN1_STRING_get0_data(body),
                       ASN1_STRING_length(body)) != 1 ||
      EVP_CipherFinal_ex(cipher.get(), Writable(der) + size, &tail) != 1) {
    return {};
  }
  der.resize(size + tail);
  return der;
}

}  // namespace

absl::StatusOr<std::vector<SecretBytes>> ReadPassphrases(
    const std::filesystem::path& file) {
  absl::StatusOr<SecretBytes> raw = ReadSecretFile(file);
  if (!raw.ok()) {
    return absl::Status(
        raw.status().code(),
        absl::StrCat("passphrase file ", InFile(file, raw.status()).message()));
  }
  SecretBytes line = ToUtf8<SecretBytes>(View(*raw));
  line.resize(std::min(line.size(), View(line).find_first_of("\r\n")));
  raw->resize(std::min(raw->size(), View(*raw).find('\n')));
  std::vector<SecretBytes> passphrases = {line};
  if (*raw != line) passphrases.push_back(*raw);
  line.resize(View(line).find_last_not_of(" \t") + 1);
  if (line != passphrases.front()) passphrases.push_back(line);
  return passphrases;
}

absl::StatusOr<Entry> Decrypt(const Entry& encrypted,
                              const std::filesystem::path& passphrase_file) {
  if (passphrase_file.empty()) {
    return Holds("an encrypted private key; give --passphrase-file");
  }
  ASSIGN_OR_RETURN(auto passphrases, ReadPassphrases(passphrase_file));
  const ErrorMark mark;
  for (SecretBytes& passphrase : passphrases) {
    std::vector<Entry> entries = ReadDer(View(
        encrypted.dek_info.empty() ? DecryptPkcs8(encrypted, passphrase)
                                   : DecryptLegacyPem(encrypted, passphrase)));
    if (entries.size() == 1 && entries[0].kind == Entry::Kind::kPrivate &&
        entries[0].ciphertext.empty()) {
      return ChooseEntry(std::move(entries));
    }
  }
  if (passphrases.front().empty()) {
    return Holds("an encrypted private key, but the passphrase is empty");
  }
  return Holds(
      "an encrypted private key that the passphrase does not open (it is "
      "wrong, or OpenSSL has retired the cipher)");
}

}  // namespace siglane::key_file
