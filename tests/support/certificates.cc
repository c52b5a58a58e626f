#include "tests/support/certificates.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <atomic>
#include <memory>
#include <stdexcept>
#include <utility>

namespace siglane::test {
namespace {

using Extensions = std::vector<std::pair<int, std::string>>;

int NextSerial() {
  static std::atomic<int> last = 0;
  return ++last;
}

void SetCommonName(X509_NAME* name, const std::string& text) {
  X509_NAME_add_entry_by_NID(
      name, NID_commonName, MBSTRING_UTF8,
      reinterpret_cast<const unsigned char*>(text.c_str()), -1, -1, 0);
}

std::string Certify(const std::string& subject, const OpenSslKey& key,
                    const std::string& issuer, const OpenSslKey& issuer_key,
                    std::chrono::seconds lifetime,
                    const Extensions& extensions) {
  const std::unique_ptr<X509, decltype(&X509_free)> owner(X509_new(),
                                                          X509_free);
  X509* const made = owner.get();
  X509_set_version(made, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(made), NextSerial());
  X509_time_adj_ex(X509_getm_notBefore(made), -30, 0, nullptr);
  X509_gmtime_adj(X509_getm_notAfter(made), lifetime.count());
  SetCommonName(X509_get_subject_name(made), subject);
  SetCommonName(X509_get_issuer_name(made), issuer);
  X509_set_pubkey(made, key.get());
  for (const auto& [id, value] : extensions) {
    if (value.empty()) continue;
    X509_EXTENSION* const extension =
        X509V3_EXT_conf_nid(nullptr, nullptr, id, value.c_str());
    if (extension == nullptr) throw std::runtime_error("not valid: " + value);
    X509_add_ext(made, extension, -1);
    X509_EXTENSION_free(extension);
  }

  const std::unique_ptr<BIO, decltype(&BIO_free)> out(BIO_new(BIO_s_mem()),
                                                      BIO_free);
  if (X509_sign(made, issuer_key.get(), EVP_sha256()) == 0 ||
      PEM_write_bio_X509(out.get(), made) == 0) {
    throw std::runtime_error("cannot make a certificate");
  }
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(out.get(), &text);
  return {text, size};
}

}  // namespace

void Certificate::Write(const std::filesystem::path& stem) const {
  WriteFile(stem.string() + ".crt", pem);
  WriteFile(stem.string() + ".key", key_pem);
  std::filesystem::permissions(stem.string() + ".key",
                               std::filesystem::perms(0600));
}

TestCa::TestCa()
    : name_("Test CA " + std::to_string(NextSerial())),
      pem_(Certify(name_, key_, name_, key_, std::chrono::days(365),
                   {{NID_basic_constraints, "critical,CA:TRUE"},
                    {NID_key_usage, "critical,keyCertSign"}})) {}

Certificate TestCa::Issue(const std::string& names,
                          std::chrono::seconds lifetime) const {
  const OpenSslKey key;
  return {Certify("common.test", key, name_, key_, lifetime,
                  {{NID_subject_alt_name, names},
                   {NID_ext_key_usage, "serverAuth,clientAuth"}}),
          key.PrivatePem()};
}

TlsFolder::TlsFolder() {
  WriteFile(path() / "ca.crt", ca_.pem());
  Add("server", "DNS:localhost,IP:127.0.0.1");
}

std::vector<std::string> TlsFolder::ServerFlags() const {
  return {"--tls-cert",          path() / "server.crt", "--tls-key",
          path() / "server.key", "--tls-client-ca",     path() / "ca.crt"};
}

Certificate TlsFolder::Add(const std::string& stem,
                           const std::string& names) const {
  Certificate issued = ca_.Issue(names);
  issued.Write(path() / stem);
  return issued;
}

}  // namespace siglane::test
