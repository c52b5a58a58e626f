// Where the server takes calls, and how each of those places is protected.

#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/address.h"

namespace siglane::server {

class Listener;
class Metrics;
class TlsFiles;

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
// UNAVAILABLE.
class Transport {
 public:
  // Judges the options and reads the TLS files, but binds and creates nothing.
  // Gives the addresses that Claim would take.
  static absl::StatusOr<std::vector<Address>> Check(
      const TransportOptions& options, bool serves_keys);

  // Checks, and binds every address. Nothing can connect until an RpcServer
  // starts. From now on the TLS files are read again whenever they change.
  static absl::StatusOr<std::unique_ptr<Transport>> Claim(
      const TransportOptions& options, bool serves_keys);

  // Removes the files of Unix sockets.
  ~Transport();

  // In the order given, with the ports that were bound.
  std::vector<Address> addresses() const;

  // Reads the TLS files now, if there are any, and logs the outcome. After a
  // failure the old ones stay in force. For any thread.
  absl::Status Reload();

  void Export(Metrics& metrics) const;

  const std::vector<std::unique_ptr<Listener>>& listeners() const {
    return listeners_;
  }
  // Null without TLS.
  const TlsFiles* tls() const { return tls_.get(); }
  uint32_t max_connection_age() const { return max_connection_age_; }

 private:
  Transport();

  std::vector<std::unique_ptr<Listener>> listeners_;
  std::unique_ptr<TlsFiles> tls_;
  uint32_t max_connection_age_ = 0;
};

}  // namespace siglane::server
