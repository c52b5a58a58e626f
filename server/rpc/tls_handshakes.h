#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <thread>

#include "base/owned_descriptor.h"

namespace boost::asio {
class io_context;
}

namespace siglane::server {

// Logs each TLS handshake that fails, with the client's address and the cause.
//
// gRPC reports neither. OpenSSL knows the cause but has no socket, so the two
// are matched by the random number in the client's first message. That is read
// before gRPC gets the connection, and is left in the socket. Nothing here
// bears on who gets in.
class TlsHandshakes {
 public:
  // For the first bytes, and again for the rest.
  static constexpr int kMilliseconds = 10'000;

  // Before gRPC has made its first TLS context.
  TlsHandshakes();
  // Closes the connections that it still has.
  ~TlsHandshakes();

  // Takes a new connection, and gives it to `hand_over`, on a thread of its
  // own, once the client has spoken. One that stays silent is closed.
  void Follow(OwnedDescriptor connection, std::function<void(int)> hand_over);

  uint64_t failures() const;

 private:
  const std::unique_ptr<boost::asio::io_context> io_;
  std::jthread thread_;
};

}  // namespace siglane::server
