// Validates and signs routes through a server.

#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "client/client.h"
#include "client/srx/abi.h"
#include "client/srx/hash_message.h"
#include "client/srx/router_keys.h"

namespace siglane::srx {

// For any number of threads. Only Validate and Sign reach the server, so a
// daemon may fork after it has loaded its keys.
class Plugin {
 public:
  Plugin();

  RouterKeys& keys() { return keys_; }

  Validity Validate(ValidationData& data);
  // True if every route was signed. Each has its own status.
  bool Sign(absl::Span<SignData* const> routes);

 private:
  using Clock = std::chrono::steady_clock;

  struct Unsigned {
    SignData* data;
    std::string digest;
  };

  Validity VerifyHops(const bgpsec::Path& path, ByteView octets,
                      uint32_t& status);
  uint32_t Prepare(const SignData& data, std::string& digest) const;
  uint32_t SignWith(const Ski& ski, absl::Span<const Unsigned> routes);
  absl::StatusOr<std::string> KeyId(const Ski& ski, bool ask_again);
  template <class Call>
  auto Ask(const Call& call) -> decltype(call());

  RouterKeys keys_;
  client::Client client_;
  std::atomic<Clock::time_point> resume_at_;
  std::atomic<bool> server_lost_ = false;
  std::mutex mutex_;
  absl::flat_hash_map<Ski, std::string> key_ids_;  // The server's last list.
};

}  // namespace siglane::srx
