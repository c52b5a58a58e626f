// The service's keys, through the client library. Each failure leaves an error
// on OpenSSL's stack.

#pragma once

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

// Of a P-256 signature in DER.
inline constexpr size_t kMaxSignatureBytes = 72;

// Asks the service for the public half of a signing key.
std::optional<Stub> FindKey(const Provider& provider, const std::string& id);

// For any number of threads, and across fork.
class RemoteKey {
 public:
  // Reads the settings and the TLS files, but does not call the service.
  static std::shared_ptr<const RemoteKey> Open(const Provider& provider,
                                               const Stub& stub);

  // A DER signature. `digest` may have any length.
  std::optional<std::string> Sign(const Provider& provider,
                                  std::string_view digest) const;

  // For errors, as in: key "web".
  std::string Name() const;

 private:
  std::string id_;
  std::string ski_;
  std::shared_ptr<Client> client_;
};

}  // namespace siglane::provider
