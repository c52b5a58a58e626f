// A client's options, with the environment's defaults.

#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/address.h"

namespace siglane::client {

// Of those that are listed, and of those that one host name stands for.
inline constexpr size_t kMaxAddresses = 64;

struct TlsFiles {
  bool any() const {
    return !(server_ca + server_name + client_cert + client_key).empty();
  }

  std::string server_ca;  // If empty, the system's authorities.
  std::string server_name;
  std::string client_cert;
  std::string client_key;
};

struct Settings {
  // As siglane_client_new takes them.
  static absl::StatusOr<Settings> Parse(const char* const* options);

  std::vector<Address> servers;
  // Then `servers` is the default socket, whose folder must be checked.
  bool default_server = false;
  TlsFiles tls;
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
  bool wait_for_restart = true;
  bool wait_for_start = false;  // Also for a server that has never answered.
  size_t max_items = 65536;
  size_t max_bytes = size_t{64} << 20;

  // Only tests change these. The first is as c-ares reads it.
  std::string name_servers;
  std::chrono::milliseconds lookup_interval = std::chrono::seconds(10);
};

}  // namespace siglane::client
