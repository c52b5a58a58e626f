// The gateway's TOML file. docs/gateway.md describes it.

#pragma once

// Asio uses <utility> without including it.
#include <utility>
// The rest.
#include <boost/asio/ip/tcp.hpp>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "crypto/secret/secret_memory.h"
#include "gateway/routes/rules.h"

namespace siglane::gateway {

using Endpoint = boost::asio::ip::tcp::endpoint;

std::string ToText(const Endpoint& endpoint);

// Of TCP MD5. Empty if the session has none.
struct Password {
  ByteView bytes() const {
    return pages ? pages->bytes().first(size) : ByteView();
  }

  std::shared_ptr<SecretPages> pages;
  size_t size = 0;
};

// Where one side is, and where we are for it.
struct Addresses {
  bool operator==(const Addresses&) const = default;

  Endpoint theirs;
  Endpoint ours;
};

struct SessionSettings {
  std::string name() const { return ToText(outer.theirs); }
  // Whether its connections can go on under `other`.
  bool Continues(const SessionSettings& other) const;

  SessionRules rules;
  Addresses outer;
  Addresses inner;
  Password password;
  int ttl_hops = 0;  // How far away the neighbour may be; 0 for any distance.
};

struct Configuration {
  static constexpr size_t kMaxSessions = 4096;

  // An error names the file and the line.
  static absl::StatusOr<Configuration> Read(const std::filesystem::path& file);

  GatewayRules rules;
  std::vector<SessionSettings> sessions;
};

}  // namespace siglane::gateway
