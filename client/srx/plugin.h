// Validates and signs routes through a server.

#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "client/call_options.h"
#include "client/srx/abi.h"
#include "client/srx/hash_message.h"
#include "client/srx/router_keys.h"

namespace siglane::srx {

// For any number of threads, whose routes then share batches.
class Plugin {
 public:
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
  void SignWith(const Ski& ski, std::vector<Unsigned> routes);
  absl::StatusOr<std::string> KeyId(const Ski& ski, bool ask_again);
  void RecordAttempt(const Ski& ski);
  // Null while calls are to fail at once.
  Client* Server();
  // Logs a failure, and notes what it shows of the server.
  void Note(const absl::Status& status, Clock::time_point start);
  // Empty if the server is not to be called.
  template <class Item>
  std::vector<Client::Result> Ask(const std::vector<Item>& items);

  RouterKeys keys_;
  std::atomic<Clock::time_point> resume_at_;
  std::atomic<bool> server_lost_ = false;
  std::mutex mutex_;
  std::optional<Client> client_;                   // Set once.
  absl::flat_hash_map<Ski, std::string> key_ids_;  // The server's last list.
};

}  // namespace siglane::srx
