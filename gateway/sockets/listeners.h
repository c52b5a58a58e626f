// The sockets on which neighbours and the router reach the gateway.

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "gateway/config/configuration.h"

namespace siglane::gateway {

using Socket = boost::asio::ip::tcp::socket;

class Listeners {
 public:
  using OnConnection = std::function<void(const Addresses&, Socket)>;

  Listeners(boost::asio::io_context& io, OnConnection on_connection)
      : io_(io), on_connection_(std::move(on_connection)) {}

  // Listens on these sessions' addresses and no others. If one of them cannot
  // be had, nothing changes.
  absl::Status Configure(const std::vector<SessionSettings>& sessions);
  // About once a second. It takes connections again after a failure to.
  void Tick();

 private:
  struct Listener {
    explicit Listener(boost::asio::io_context& io) : acceptor(io) {}

    boost::asio::ip::tcp::acceptor acceptor;
    std::vector<Endpoint> with_passwords;
    bool accepting = false;
  };

  static absl::Status Protect(const Endpoint& ours,
                              const std::vector<SessionSettings>& sessions,
                              Listener& listener);
  void Accept(const Endpoint& ours, const std::shared_ptr<Listener>& listener);

  boost::asio::io_context& io_;
  const OnConnection on_connection_;
  std::map<Endpoint, std::shared_ptr<Listener>> listeners_;
};

}  // namespace siglane::gateway
