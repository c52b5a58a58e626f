#include "client/lib/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/escape.h"
#include "base/tidy_pem.h"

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

// An error's message is only the cause.
absl::Status CauseUnless(bool good) {
  return good ? absl::OkStatus() : Invalid(TakeError());
}

// OpenSSL would prompt for the passphrase of an encrypted key.
int RefusePassphrase(char*, int, int, void*) { return -1; }

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;

// Calls `use` with each certificate or revocation list, until it gives false.
absl::Status ForEachObject(BIO* pem,
                           absl::FunctionRef<bool(const X509_INFO&)> use) {
  STACK_OF(X509_INFO)* objects = PEM_X509_INFO_read_bio_ex(
      pem, nullptr, RefusePassphrase, nullptr, Library(), nullptr);
  bool good = objects != nullptr;
  bool found = false;
  for (int i = 0; good && i < sk_X509_INFO_num(objects); ++i) {
    const X509_INFO& object = *sk_X509_INFO_value(objects, i);
    found |= object.x509 != nullptr;
    good = use(object);
  }
  sk_X509_INFO_pop_free(objects, X509_INFO_free);
  if (good && !found) return Invalid("it has none");
  return CauseUnless(good);
}

absl::Status UseAuthorities(SSL_CTX* context, BIO* pem) {
  X509_STORE* store = SSL_CTX_get_cert_store(context);
  return ForEachObject(pem, [store](const X509_INFO& object) {
    return (!object.x509 || X509_STORE_add_cert(store, object.x509) == 1) &&
           (!object.crl || X509_STORE_add_crl(store, object.crl) == 1);
  });
}

absl::Status UseChain(SSL_CTX* context, BIO* pem) {
  bool first = true;
  return ForEachObject(pem, [&](const X509_INFO& object) {
    if (object.x509 == nullptr) return true;
    return std::exchange(first, false)
               ? SSL_CTX_use_certificate(context, object.x509) == 1
               : SSL_CTX_add1_chain_cert(context, object.x509) == 1;
  });
}

absl::Status UseKey(SSL_CTX* context, BIO* pem) {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey_ex(pem, nullptr, RefusePassphrase, nullptr,
                                 Library(), nullptr),
      EVP_PKEY_free);
  if (key == nullptr) {
    return Invalid("it has no whole, unencrypted key");
  }
  return CauseUnless(SSL_CTX_use_PrivateKey(context, key.get()) == 1 &&
                     SSL_CTX_check_private_key(context) == 1);
}

absl::Status UseFile(SSL_CTX* context, absl::Status (*use)(SSL_CTX*, BIO*),
                     const char* option, const std::string& file,
                     const char* expected) {
  const absl::StatusOr<WipedString> pem = ReadPemFile(file);
  absl::Status status = pem.status();
  if (pem.ok()) {
    const Bio in(BIO_new_mem_buf(pem->c_str(), -1), BIO_free);
    if (in == nullptr) throw std::bad_alloc();
    status = use(context, in.get());
  }
  ERR_clear_error();
  if (status.ok()) return status;
  return Invalid(option, ": cannot use ", EscapeControls(file), " as ",
                 expected, " (", status.message(), ")");
}

std::vector<FileStamp> StampsOf(const TlsFiles& files) {
  return {FileStamp::Of(files.server_ca), FileStamp::Of(files.client_cert),
          FileStamp::Of(files.client_key)};
}

}  // namespace

absl::StatusOr<WipedString> ReadPemFile(const std::string& file) {
  constexpr size_t kMaxSize = size_t{16} << 20;
  constexpr int kStep = 64 << 10;
  ERR_clear_error();
  const Bio in(BIO_new_file(file.c_str(), "rbe"), BIO_free);
  if (in == nullptr) return CauseUnless(false);
  WipedString content;
  for (int count = 1; count > 0;) {
    const size_t size = content.size();
    if (size > kMaxSize) return Invalid("it is over 16 MiB");
    content.resize(size + kStep);
    count = BIO_read(in.get(), &content[size], kStep);
    content.resize(size + std::max(count, 0));
  }
  if (ERR_peek_error() != 0) return CauseUnless(false);
  WipedString pem = TidyPem(content);
  if (const char* instead = pem.empty() ? WhyNotPem(content) : nullptr) {
    return Invalid("it is ", instead);
  }
  return pem;
}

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
  loaded.stamps_ = StampsOf(files);
  loaded.context_.reset(SSL_CTX_new_ex(Library(), nullptr, TLS_client_method()),
                        SSL_CTX_free);
  SSL_CTX* context = loaded.context_.get();
  constexpr unsigned char kHttp2[] = {2, 'h', '2'};
  if (context == nullptr ||
      SSL_CTX_set_alpn_protos(context, kHttp2, sizeof(kHttp2)) != 0) {
    return Invalid("cannot set up TLS: " + TakeError());
  }
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  }
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_options(context,
                      SSL_OP_NO_RENEGOTIATION | SSL_OP_CLEANSE_PLAINTEXT);

  absl::Status status;
  if (!files.server_ca.empty()) {
    status = UseFile(context, UseAuthorities, "server-ca", files.server_ca,
                     "PEM certificates");
  } else if (SSL_CTX_set_default_verify_paths(context) != 1) {
    return Invalid("cannot use the system's authorities: " + TakeError());
  }
  if (!files.client_cert.empty()) {
    status.Update(UseFile(context, UseChain, "client-cert", files.client_cert,
                          "a PEM certificate"));
    status.Update(
        UseFile(context, UseKey, "client-key", files.client_key,
                "the certificate's key, in PEM without a passphrase"));
  }
  if (!status.ok()) return status;
  return loaded;
}

std::unique_ptr<TlsSession> TlsContext::NewSession(const std::string& host) {
  if (StampsOf(files_) != stamps_) {
    if (auto fresh = Load(files_); fresh.ok()) *this = *std::move(fresh);
  }
  return std::make_unique<TlsSession>(
      context_.get(), files_.server_name.empty() ? host : files_.server_name);
}

}  // namespace siglane::client
