#include "client/provider/service.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <siglane/client.h>

#include <cstdlib>
#include <mutex>

#include "base/escape.h"
#include "base/file_stamp.h"
#include "client/call_options.h"
#include "client/plugin/fitted_digest.h"
#include "client/provider/builtin.h"

namespace siglane::provider {
namespace {

struct Setting {
  const char* name;  // In openssl.cnf, and to the client library.
  const char* variable;
  bool is_file = false;
  const char* fallback = "";
};

constexpr Setting kSettings[] = {
    {"server", "SIGLANE_SERVER"},
    {"server-ca", "SIGLANE_SERVER_CA", true},
    {"server-name", "SIGLANE_SERVER_NAME"},
    {"client-cert", "SIGLANE_CLIENT_CERT", true},
    {"client-key", "SIGLANE_CLIENT_KEY", true},
    // Short, since an event loop such as nginx's stands still meanwhile.
    {"timeout-ms", "SIGLANE_TIMEOUT_MS", false, "2000"}};

Reason ReasonOf(siglane_status status) {
  switch (status) {
    case SIGLANE_NO_SUCH_KEY:
      return Reason::kNoSuchKey;
    case SIGLANE_DENIED:
      return Reason::kDenied;
    case SIGLANE_UNAVAILABLE:
      return Reason::kUnavailable;
    case SIGLANE_TIMED_OUT:
      return Reason::kTimedOut;
    default:
      return Reason::kServiceFailed;
  }
}

// Keys share a client, and so its connections and batches, for as long as the
// settings and their files stay the same. Null after an error.
std::shared_ptr<Client> SharedClient(const Provider& provider) try {
  Client::Options options = {{"wait-for-restart", "no"}};
  std::vector<std::pair<std::string, FileStamp>> identity;
  for (const Setting& setting : kSettings) {
    const char* variable = secure_getenv(setting.variable);
    std::string value = variable == nullptr ? "" : variable;
    if (value.empty()) value = provider.Configured(setting.name);
    if (value.empty()) value = setting.fallback;
    identity.emplace_back(value,
                          setting.is_file ? FileStamp::Of(value) : FileStamp());
    options.emplace_back(setting.name, value);
  }

  struct Latest {
    std::mutex mutex;
    std::vector<std::pair<std::string, FileStamp>> identity;
    std::shared_ptr<Client> client;
  };
  // Never freed: OpenSSL may have shut down before static objects are.
  static Latest& latest = *new Latest;
  {
    const std::lock_guard lock(latest.mutex);
    if (latest.identity == identity) return latest.client;
  }
  // Files are read, and the old client is freed, outside the lock.
  auto client = std::make_shared<Client>(options);
  const std::lock_guard lock(latest.mutex);
  if (latest.identity != identity) {
    latest.identity.swap(identity);
    latest.client.swap(client);
  }
  return latest.client;
} catch (const ClientError& error) {
  provider.Fail(error.status() == SIGLANE_BAD_INPUT ? Reason::kBadConfiguration
                                                    : ReasonOf(error.status()),
                error.what());
  return nullptr;
}

std::string KeyName(const std::string& id) { return "key " + Quoted(id); }

}  // namespace

std::optional<Stub> FindKey(const Provider& provider, const std::string& id) {
  const std::shared_ptr<Client> client = SharedClient(provider);
  if (client == nullptr) return std::nullopt;
  Reason reason = Reason::kNoSuchKey;
  std::string cause = "the service has no such key that this caller may use";
  try {
    for (const Client::Key& key : client->ListKeys()) {
      if (key.id != id) continue;
      absl::StatusOr<Stub> stub = Stub::Make(id, key.public_key);
      if (key.purpose == SIGLANE_FOR_AGREEMENT) {
        cause = "it is for key agreement";
      } else if (stub.ok()) {
        return *std::move(stub);
      } else {
        cause = std::string(stub.status().message());
      }
    }
  } catch (const ClientError& error) {
    reason = ReasonOf(error.status());
    cause = error.what();
  }
  if (reason == Reason::kNoSuchKey || reason == Reason::kDenied) {
    client::AttemptKey(*client, id, SIGLANE_FOR_SIGNING).IgnoreError();
  }
  provider.Fail(reason, KeyName(id) + ": " + cause);
  return std::nullopt;
}

std::shared_ptr<const RemoteKey> RemoteKey::Open(const Provider& provider,
                                                 const Stub& stub,
                                                 const EVP_PKEY& public_key) {
  auto key = std::make_shared<RemoteKey>();
  key->id_ = stub.key_id;
  key->order_bits_ = EVP_PKEY_get_bits(&public_key);
  key->max_signature_bytes_ = EVP_PKEY_get_size(&public_key);
  key->ski_.resize(SHA_DIGEST_LENGTH);
  if (!EVP_Q_digest(Builtin::Get().library, "SHA1", nullptr,
                    stub.point().data(), stub.point().size(),
                    reinterpret_cast<uint8_t*>(key->ski_.data()), nullptr)) {
    return nullptr;
  }
  key->client_ = SharedClient(provider);
  return key->client_ == nullptr ? nullptr : key;
}

std::optional<std::string> RemoteKey::Sign(const Provider& provider,
                                           std::string_view digest) const {
  const auto fitted = plugin::FittedDigest::Of(digest, order_bits_);
  if (!fitted) {
    provider.Fail(Reason::kUnsupported,
                  Name() + ": the service signs no digest of over 512 bits");
    return std::nullopt;
  }
  const Client::Result result = client_->Call(
      siglane_sign_item{id_.c_str(), BytesOf(fitted->bytes), fitted->hash},
      {.key_ski = BytesOf(ski_)});
  if (result->status == SIGLANE_NO_SUCH_KEY && IdIsListed()) {
    provider.Fail(Reason::kKeyChanged,
                  Name() + ": the version that was loaded, with the SKI " +
                      UpperHex(ski_) +
                      ", is gone or may not sign; renew the stub and the "
                      "certificate, and load the key again");
  } else if (result->status != SIGLANE_OK) {
    provider.Fail(ReasonOf(result->status), Name() + ": " + result->error);
  } else if (result->output.size == 0 ||
             result->output.size > max_signature_bytes_) {
    provider.Fail(Reason::kServiceFailed,
                  Name() + ": the answer is not a signature");
  } else {
    return std::string(ViewOf(result->output));
  }
  return std::nullopt;
}

bool RemoteKey::IdIsListed() const {
  const auto versions = client::ListKeyVersions(*client_, id_);
  return versions.ok() && !versions->empty();
}

std::string RemoteKey::Name() const { return KeyName(id_); }

}  // namespace siglane::provider
