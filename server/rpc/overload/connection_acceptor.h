#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "base/owned_descriptor.h"

namespace siglane::server {

// Accepts connections on a thread of its own, hands them over, and ends those
// that are too many or are not being read. gRPC 1.51 would accept without
// bound, and stop for good once the descriptors had run out.
class ConnectionAcceptor {
 public:
  static constexpr size_t kMaxConnections = 2048;

  struct Endpoint {
    OwnedDescriptor socket;  // Listening.
    // The connection is then the receiver's to close, at any time.
    std::function<void(int connection)> hand_over;
  };

  // What else is done by the clock, on the acceptor's thread.
  struct PeriodicChecks {
    // Says whether memory is on the move.
    std::function<bool()> on_memory_check;
    std::function<bool()> on_tick;  // Says whether room is short.
  };

  // As far as is of use and allowed. Gives the limit.
  static size_t RaiseDescriptorLimit();

  static absl::StatusOr<std::unique_ptr<ConnectionAcceptor>> Start(
      std::vector<Endpoint> endpoints, PeriodicChecks checks);

  // Ends every connection, after what has been written to it.
  ~ConnectionAcceptor();

  // The rest may be called from any thread.

  void StopAccepting();
  // From now on that endpoint is `socket`.
  void ReplaceSocket(size_t endpoint, OwnedDescriptor socket);
  size_t connections() const { return count_; }
  size_t limit() const { return limit_; }
  uint64_t dropped_for_room() const { return dropped_for_room_; }
  uint64_t dropped_unread() const { return dropped_unread_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Connection {
    // Tells the socket from whatever is given its descriptor's number next.
    uint64_t inode = 0;
    std::string source;  // A host, or a local process.
    Clock::time_point since;
    bool ended = false;
    int full_ticks = 0;   // For which its socket has had no room,
    int still_ticks = 0;  // and the same bytes have been queued in it.
    int queued = 0;
  };

  ConnectionAcceptor(std::vector<Endpoint> endpoints, PeriodicChecks checks);

  void Run(const std::stop_token& stop);
  // False if there is no room just now.
  bool Admit(const Endpoint& endpoint);
  void ForgetClosed();
  void MakeRoom();
  void DropUnread(bool pressed);
  void Shut(int descriptor, Connection& connection, int how) const;

  std::vector<Endpoint> endpoints_;
  const PeriodicChecks checks_;
  const size_t limit_;
  const OwnedDescriptor wake_;   // An eventfd.
  const OwnedDescriptor spare_;  // A descriptor's number, kept for Shut.
  std::map<int, Connection> open_;

  std::mutex mutex_;  // Held to close or replace an endpoint.
  std::atomic<bool> closing_ = false;
  std::atomic<size_t> count_ = 0;
  std::atomic<uint64_t> dropped_for_room_ = 0;
  std::atomic<uint64_t> dropped_unread_ = 0;
  std::jthread thread_;
};

}  // namespace siglane::server
