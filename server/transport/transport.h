// Where the server takes calls, and how each of those places is protected.

#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/transport/listener.h"
#include "server/transport/tls_files.h"

namespace siglane::server {

// An empty string, path or list is a flag not given.
struct TransportOptions {
  std::vector<std::string> listen;
  std::string socket_mode;   // In octal.
  std::string socket_group;  // A name or a number.
  // For every TCP listener.
  std::filesystem::path tls_cert;
  std::filesystem::path tls_key;
  std::filesystem::path tls_client_ca;
  bool insecure = false;
  // Seconds after which a client is asked to connect anew. Zero is never.
  uint32_t max_connection_age = 0;
};

// Errors name the flag at fault. An address that cannot be taken is
// UNAVAILABLE. Destruction removes the files of Unix sockets.
class Transport {
 public:
  // Judges the options and reads the TLS files, but binds and creates nothing.
  static absl::StatusOr<std::unique_ptr<Transport>> Check(
      const TransportOptions& options, bool serves_keys);

  // Checks, and binds every address. Nothing can connect until an RpcServer
  // starts. From now on the TLS files are read again whenever they change.
  static absl::StatusOr<std::unique_ptr<Transport>> Claim(
      const TransportOptions& options, bool serves_keys);

  // In the order given, with the ports that were bound.
  const std::vector<Address>& addresses() const { return addresses_; }
  const std::vector<std::unique_ptr<Listener>>& listeners() const {
    return listeners_;
  }
  // Null without TLS.
  TlsFiles* tls() const { return tls_.get(); }
  uint32_t max_connection_age() const { return max_connection_age_; }

 private:
  absl::Status ChooseAddresses(const std::vector<std::string>& listen);
  absl::Status ChooseProtection(const TransportOptions& options,
                                bool serves_keys);
  absl::Status Bind();

  std::vector<Address> addresses_;
  SocketAccess access_;
  const char* warning_ = nullptr;
  std::vector<std::unique_ptr<Listener>> listeners_;
  std::unique_ptr<TlsFiles> tls_;
  uint32_t max_connection_age_ = 0;
};

}  // namespace siglane::server
