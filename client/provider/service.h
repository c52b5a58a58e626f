// The service's keys, through the client library. Each failure leaves an error
// on OpenSSL's stack.

#pragma once

#include <openssl/types.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "client/provider/provider.h"
#include "client/provider/stub.h"

namespace siglane {
class Client;
}

namespace siglane::provider {

// Asks the service for the public half of a signing key.
std::optional<Stub> FindKey(const Provider& provider, const std::string& id);

// One version of a key, which goes on signing after a rotation for as long as
// the service lets it. For any number of threads, and across fork.
class RemoteKey {
 public:
  // Reads the settings and the TLS files, but does not call the service.
  static std::shared_ptr<const RemoteKey> Open(const Provider& provider,
                                               const Stub& stub,
                                               const EVP_PKEY& public_key);

  // A DER signature. `digest` may have any length.
  std::optional<std::string> Sign(const Provider& provider,
                                  std::string_view digest) const;

  size_t max_signature_bytes() const { return max_signature_bytes_; }
  // For errors, as in: key "web".
  std::string Name() const;

 private:
  bool IdIsListed() const;

  std::string id_;
  std::string ski_;
  size_t order_bits_ = 0;
  size_t max_signature_bytes_ = 0;
  std::shared_ptr<Client> client_;
};

}  // namespace siglane::provider
