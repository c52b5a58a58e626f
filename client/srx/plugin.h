// Validates and signs routes through a server.

#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "client/call_options.h"
#include "client/srx/abi.h"
#include "client/srx/environment.h"
#include "client/srx/hash_message.h"
#include "client/srx/router_keys.h"

namespace siglane::srx {

// For any number of threads, whose routes then share batches.
class Plugin {
 public:
  RouterKeys& keys() { return keys_; }
  // Calls that are under way finish with the settings before.
  void Configure(const Environment& settings);

  Validity Validate(ValidationData& data);
  // True if every route was signed. Each has its own status.
  bool Sign(absl::Span<SignData* const> routes);

 private:
  struct Unsigned {
    SignData* data;
    Octets octets;  // What is to be signed.
  };

  Validity AskForVerdict(const siglane_validate_route_item& route,
                         uint32_t& status);
  Validity VerifyHops(const bgpsec::Path& path, ByteView octets,
                      uint32_t& status);
  uint32_t Prepare(const SignData& data, Octets& octets) const;
  void SignWith(const Ski& ski, std::vector<Unsigned> routes);
  // These two give a result for each route, or none.
  std::vector<Client::Result> SignDigests(const Client::Key& key,
                                          const std::vector<Unsigned>& routes);
  std::vector<Client::Result> SignPaths(const Client::Key& key,
                                        const std::vector<Unsigned>& routes);
  absl::StatusOr<Client::Key> FindKey(const Ski& ski, bool ask_again);
  void RecordAttempt(const Ski& ski);
  // Null if the settings are wrong.
  std::shared_ptr<Client> Server();
  // Logs a failure, and notes what it shows of the server.
  void Note(const absl::Status& status);
  // Empty if the server is not to be called.
  template <class Item, class... Context>
  std::vector<Client::Result> Ask(const std::vector<Item>& items,
                                  const Context&... context);

  RouterKeys keys_;
  std::atomic<bool> server_keys_ = false;
  std::atomic<bool> server_lost_ = false;
  std::mutex mutex_;
  Environment settings_;
  std::shared_ptr<Client> client_;
  absl::flat_hash_map<Ski, Client::Key> listed_;  // The server's last list.
};

}  // namespace siglane::srx
