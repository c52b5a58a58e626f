#include "server/transport/tls_files.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "base/tidy_pem.h"
#include "crypto/key_file/openssl.h"
#include "server/background/background_task.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

namespace fs = std::filesystem;

constexpr auto kTlsPollInterval = std::chrono::milliseconds(250);
constexpr size_t kMaxPemBytes = size_t{1} << 20;

using key_file::Owned;
using Certificates = std::vector<Owned<X509, X509_free>>;

// One of the files, read whole. gRPC gets the very text that is checked here.
class PemFile {
 public:
  PemFile(const char* flag, fs::path path)
      : flag_(flag), path_(std::move(path)) {}

  absl::Status Read() {
    struct stat info{};
    if (stat(path_.c_str(), &info) != 0) return Fault(SystemMessage());
    if (!S_ISREG(info.st_mode)) return Fault("not a regular file");
    if (std::cmp_greater(info.st_size, kMaxPemBytes)) {
      return Fault("larger than 1 MiB");
    }
    WipedString content(info.st_size, '\0');
    std::ifstream in(path_, std::ios::binary);
    if (!in) return Fault(SystemMessage());
    in.read(content.data(), info.st_size);
    content.resize(in.gcount());
    text_ = TidyPem(content);
    const char* instead = text_.empty() ? WhyNotPem(content) : nullptr;
    if (instead != nullptr) return Fault(instead);
    return absl::OkStatus();
  }

  absl::Status ReadCertificates(Certificates& found) {
    RETURN_IF_ERROR(Read());
    const auto in = Open();
    while (X509* next =
               PEM_read_bio_X509(in.get(), nullptr, NoPassphrase, nullptr)) {
      found.emplace_back(next);
    }
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
      return Fault(absl::StrCat("certificate ", found.size() + 1,
                                " is damaged or cut short"));
    }
    return found.empty() ? Fault("no PEM certificate in it") : absl::OkStatus();
  }

  absl::Status ReadKey(Owned<EVP_PKEY, EVP_PKEY_free>& key) {
    RETURN_IF_ERROR(Read());
    key.reset(
        PEM_read_bio_PrivateKey(Open().get(), nullptr, NoPassphrase, nullptr));
    if (key != nullptr) return absl::OkStatus();
    return Fault(text_.find("ENCRYPTED") == std::string::npos
                     ? "no whole PEM private key in it"
                     : "the key is encrypted; decrypt it with `openssl pkey`");
  }

  absl::Status Fault(const std::string& cause) const {
    return Invalid(flag_, " ", path_.string(), ": ", cause);
  }
  std::string text() const { return std::string(text_); }

 private:
  static int NoPassphrase(char*, int, int, void*) { return -1; }

  Owned<BIO, BIO_free> Open() const {
    ERR_clear_error();
    return Owned<BIO, BIO_free>(BIO_new_mem_buf(text_.c_str(), -1));
  }

  const char* flag_;
  fs::path path_;
  WipedString text_;
};

std::time_t UnixTimeOf(const ASN1_TIME* time) {
  std::tm parts{};
  return ASN1_TIME_to_tm(time, &parts) == 1 ? timegm(&parts) : 0;
}

std::string InUtc(std::time_t time) {
  return absl::FormatTime("%F %T UTC", absl::FromTimeT(time),
                          absl::UTCTimeZone());
}

// Whether OpenSSL would serve the chain, which it may find too weak.
bool Servable(const Certificates& chain) {
  const Owned<SSL_CTX, SSL_CTX_free> trial(SSL_CTX_new(TLS_server_method()));
  ERR_clear_error();
  if (trial == nullptr ||
      SSL_CTX_use_certificate(trial.get(), chain.front().get()) != 1) {
    return false;
  }
  return std::all_of(chain.begin() + 1, chain.end(), [&](const auto& issuer) {
    return SSL_CTX_add1_chain_cert(trial.get(), issuer.get()) == 1;
  });
}

absl::StatusOr<TlsMaterial> ReadMaterial(const TlsFiles::Paths& paths) {
  PemFile cert("--tls-cert", paths.cert);
  PemFile key("--tls-key", paths.key);
  PemFile client_ca("--tls-client-ca", paths.client_ca);
  Certificates chain;
  Certificates authorities;
  Owned<EVP_PKEY, EVP_PKEY_free> private_key;
  absl::Status status = cert.ReadCertificates(chain);
  status.Update(key.ReadKey(private_key));
  if (!paths.client_ca.empty()) {
    status.Update(client_ca.ReadCertificates(authorities));
  }
  if (!status.ok()) return status;

  if (X509_check_private_key(chain.front().get(), private_key.get()) != 1) {
    return key.Fault("not the key of the first certificate in " +
                     paths.cert.string());
  }
  if (!Servable(chain)) {
    const char* reason = ERR_reason_error_string(ERR_peek_last_error());
    return cert.Fault(absl::StrCat("OpenSSL will not serve it: ",
                                   reason == nullptr ? "unknown" : reason));
  }
  const std::time_t own = UnixTimeOf(X509_get0_notAfter(chain.front().get()));
  if (own < std::time(nullptr))
    return cert.Fault("it expired at " + InUtc(own));

  TlsMaterial material{cert.text(), key.text(), client_ca.text(), own};
  for (const auto& link : chain) {
    material.expiry =
        std::min(material.expiry, UnixTimeOf(X509_get0_notAfter(link.get())));
  }
  return material;
}

}  // namespace

void TlsFiles::Watch() {
  const auto poll = [this, seen = Stamps()](const std::stop_token&) mutable {
    std::unique_lock lock(reading_mutex_);
    // A certificate and its key are often written one after the other.
    const Stamps before = std::exchange(seen, Stamp());
    if (seen != before || seen == stamp_read_) return;
    lock.unlock();
    Reload();
  };
  watcher_ = Repeat("tls-watcher", kTlsPollInterval, poll);
}

void TlsFiles::Reload() {
  if (const absl::Status status = Read(); !status.ok()) {
    LogError(status.message(), "; the previous TLS files stay in force");
    ++failures_;
    return;
  }
  LogInfo("TLS files reloaded; the certificate expires at " +
          InUtc(current()->expiry));
}

std::shared_ptr<const TlsMaterial> TlsFiles::current() const {
  const std::lock_guard lock(current_mutex_);
  return current_;
}

TlsFiles::Stamps TlsFiles::Stamp() const {
  return {FileStamp::Of(paths_.cert), FileStamp::Of(paths_.key),
          FileStamp::Of(paths_.client_ca)};
}

absl::Status TlsFiles::Read() {
  const std::lock_guard reading(reading_mutex_);
  // Taken first, so that a change during the reading brings another.
  stamp_read_ = Stamp();
  absl::StatusOr<TlsMaterial> material = ReadMaterial(paths_);
  ERR_clear_error();
  if (!material.ok()) return material.status();
  const std::lock_guard lock(current_mutex_);
  current_ = std::make_shared<const TlsMaterial>(*std::move(material));
  return absl::OkStatus();
}

void TlsFiles::Export(Metrics& metrics) const {
  metrics.AddGauge("siglane_tls_certificate_expiry_timestamp_seconds",
                   "When the first certificate of the served chain expires.",
                   [this] { return current()->expiry; });
  metrics.AddCounter("siglane_tls_reload_failures_total",
                     "Changed TLS files that were refused.",
                     [this] { return failures_.load(); });
}

}  // namespace siglane::server
