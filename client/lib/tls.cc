#include "client/lib/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include <cstring>
#include <new>

#include "absl/strings/str_cat.h"
#include "client/lib/failure.h"

namespace siglane::client {
namespace {

// Apart from the program's, whose providers may include ours: a handshake must
// not wait for a signature that needs that same handshake.
OSSL_LIB_CTX* Library() {
  static OSSL_LIB_CTX* const library = OSSL_LIB_CTX_new();
  return library;
}

std::string TakeError() {
  const auto error = ERR_peek_error();
  const char* reason = ERR_SYSTEM_ERROR(error)
                           ? std::strerror(ERR_GET_REASON(error))
                           : ERR_reason_error_string(error);
  ERR_clear_error();
  return reason == nullptr ? "the session ended" : reason;
}

absl::Status BadFile(const char* option, const std::string& file,
                     const char* expected) {
  return absl::InvalidArgumentError(
      absl::StrCat(option, ": cannot use ", OneLine(file), " as ", expected,
                   " (", TakeError(), ")"));
}

std::string VersionOf(const TlsFiles& files) {
  std::string version;
  for (const std::string* file :
       {&files.server_ca, &files.client_cert, &files.client_key}) {
    struct stat info{};
    stat(file->c_str(), &info);
    absl::StrAppend(&version, info.st_ino, " ", info.st_ctim.tv_sec, " ",
                    info.st_ctim.tv_nsec, " ");
  }
  return version;
}

}  // namespace

TlsSession::TlsSession(SSL_CTX* context, const std::string& name)
    : ssl_(SSL_new(context), SSL_free) {
  SSL* ssl = ssl_.get();
  if (ssl == nullptr) throw std::bad_alloc();
  SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_connect_state(ssl);
  X509_VERIFY_PARAM* check = SSL_get0_param(ssl);
  X509_VERIFY_PARAM_set_hostflags(check,
                                  X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
                                      X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  const bool named =
      X509_VERIFY_PARAM_set1_ip_asc(check, name.c_str()) == 1 ||
      (X509_VERIFY_PARAM_set1_host(check, name.data(), name.size()) == 1 &&
       SSL_set_tlsext_host_name(ssl, name.c_str()) == 1);
  if (!named || SSL_get_rbio(ssl) == nullptr || SSL_get_wbio(ssl) == nullptr) {
    error_ = TakeError();
    return;
  }
  ERR_clear_error();
  if (const int result = SSL_do_handshake(ssl); result != 1) NoteError(result);
}

bool TlsSession::established() const {
  return error_.empty() && SSL_is_init_finished(ssl_.get()) == 1;
}

void TlsSession::NoteError(int returned) {
  if (SSL_get_error(ssl_.get(), returned) == SSL_ERROR_WANT_READ) return;
  error_ = TakeError();
  if (const auto result = SSL_get_verify_result(ssl_.get());
      result != X509_V_OK) {
    error_ = absl::StrCat("its certificate is not trusted: ",
                          X509_verify_cert_error_string(result));
  }
}

void TlsSession::Feed(std::string_view received) {
  if (BIO_write(SSL_get_rbio(ssl_.get()), received.data(), received.size()) <=
      0) {
    error_ = TakeError();
  }
}

size_t TlsSession::Read(absl::Span<char> plain) {
  if (!error_.empty()) return 0;
  ERR_clear_error();
  const int size = SSL_read(ssl_.get(), plain.data(), plain.size());
  if (size > 0) return size;
  NoteError(size);
  return 0;
}

void TlsSession::Write(std::string_view plain, std::string& wire) {
  if (!error_.empty()) return;
  if (!plain.empty() &&
      SSL_write(ssl_.get(), plain.data(), plain.size()) <= 0) {
    error_ = TakeError();
  }
  BIO* records = SSL_get_wbio(ssl_.get());
  const size_t size = BIO_ctrl_pending(records);
  if (size == 0) return;
  wire.resize(wire.size() + size);
  BIO_read(records, &wire[wire.size() - size], size);
}

absl::StatusOr<TlsContext> TlsContext::Load(const TlsFiles& files) {
  ERR_clear_error();
  TlsContext loaded;
  loaded.files_ = files;
  loaded.version_ = VersionOf(files);
  loaded.context_.reset(SSL_CTX_new_ex(Library(), nullptr, TLS_client_method()),
                        SSL_CTX_free);
  SSL_CTX* context = loaded.context_.get();
  constexpr unsigned char kHttp2[] = {2, 'h', '2'};
  if (context == nullptr ||
      SSL_CTX_set_alpn_protos(context, kHttp2, sizeof(kHttp2)) != 0) {
    return absl::InvalidArgumentError("cannot set up TLS: " + TakeError());
  }
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  }
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_options(context,
                      SSL_OP_NO_RENEGOTIATION | SSL_OP_CLEANSE_PLAINTEXT);
  // OpenSSL would prompt for the passphrase of an encrypted key.
  SSL_CTX_set_default_passwd_cb(context,
                                [](char*, int, int, void*) { return -1; });

  if ((files.server_ca.empty()
           ? SSL_CTX_set_default_verify_paths(context)
           : SSL_CTX_load_verify_file(context, files.server_ca.c_str())) != 1) {
    return BadFile("server-ca", files.server_ca, "PEM certificates");
  }
  if (files.client_cert.empty()) return loaded;
  if (SSL_CTX_use_certificate_chain_file(context, files.client_cert.c_str()) !=
      1) {
    return BadFile("client-cert", files.client_cert, "a PEM certificate");
  }
  if (SSL_CTX_use_PrivateKey_file(context, files.client_key.c_str(),
                                  SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return BadFile("client-key", files.client_key,
                   "the certificate's key, in PEM without a passphrase");
  }
  return loaded;
}

std::unique_ptr<TlsSession> TlsContext::NewSession(const std::string& host) {
  if (VersionOf(files_) != version_) {
    if (auto fresh = Load(files_); fresh.ok()) *this = *std::move(fresh);
  }
  return std::make_unique<TlsSession>(
      context_.get(), files_.server_name.empty() ? host : files_.server_name);
}

}  // namespace siglane::client
