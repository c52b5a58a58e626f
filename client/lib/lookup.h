// The addresses that a server's name stands for. Nothing here blocks.

#pragma once

#include <ares.h>

#include <optional>
#include <string>
#include <vector>

#include "client/lib/link.h"
#include "client/lib/poller.h"

namespace siglane::client {

// Nothing if the address has a host name.
std::optional<Endpoint> LiteralEndpoint(const Address& address);

// Through /etc/hosts and DNS, as /etc/resolv.conf has it now.
class Lookup final : Watcher {
 public:
  // It may be done at once.
  Lookup(const Address& address, const std::string& name_servers,
         Poller& poller);
  Lookup(const Lookup&) = delete;
  Lookup& operator=(const Lookup&) = delete;
  ~Lookup();

  // Repeats lost queries, and says when to call it next.
  Time Tend(Time now);

  bool done() const { return done_; }
  // If there are none, `failure` says why.
  const std::vector<Endpoint>& endpoints() const { return endpoints_; }
  Failure failure() const;

 private:
  static void OnSocket(void* self, ares_socket_t socket, int reading,
                       int writing);
  static void OnAnswer(void* self, int status, int timeouts,
                       ares_addrinfo* answer);
  void OnReady(int descriptor, Time now) override;

  const Address address_;
  Poller& poller_;
  ares_channel channel_ = nullptr;
  bool done_ = false;
  int status_ = ARES_ENODATA;
  std::vector<Endpoint> endpoints_;
};

}  // namespace siglane::client
