#include "client/lib/lookup.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/un.h>

#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/escape.h"

// Later versions of c-ares deprecate calls whose successors 1.18 lacks.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace siglane::client {
namespace {

Endpoint MakeEndpoint(const Address& address, const void* socket_address,
                      socklen_t size) {
  Endpoint endpoint = {address, EscapeControls(address.ToString()), {}, size};
  std::memcpy(&endpoint.socket_address, socket_address, size);
  return endpoint;
}

}  // namespace

std::optional<Endpoint> LiteralEndpoint(const Address& address) {
  if (address.is_unix()) {
    sockaddr_un local = {.sun_family = AF_UNIX};
    address.path.copy(local.sun_path, sizeof(local.sun_path) - 1);
    return MakeEndpoint(address, &local, sizeof(local));
  }
  sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(address.port)};
  if (inet_pton(AF_INET, address.host.c_str(), &v4.sin_addr) == 1) {
    return MakeEndpoint(address, &v4, sizeof(v4));
  }
  sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = v4.sin_port};
  if (inet_pton(AF_INET6, address.host.c_str(), &v6.sin6_addr) == 1) {
    return MakeEndpoint(address, &v6, sizeof(v6));
  }
  return std::nullopt;
}

Lookup::Lookup(const Address& address, const std::string& name_servers,
               Poller& poller)
    : address_(address), poller_(poller) {
  ares_options options = {.sock_state_cb = OnSocket,
                          .sock_state_cb_data = this};
  int status = ares_init_options(&channel_, &options, ARES_OPT_SOCK_STATE_CB);
  if (status == ARES_SUCCESS && !name_servers.empty()) {
    status = ares_set_servers_ports_csv(channel_, name_servers.c_str());
  }
  if (status != ARES_SUCCESS) {
    OnAnswer(this, status, 0, nullptr);
    return;
  }
  const ares_addrinfo_hints hints = {
      .ai_flags = ARES_AI_NOSORT | ARES_AI_NUMERICSERV,
      .ai_family = AF_UNSPEC,
      .ai_socktype = SOCK_STREAM};
  ares_getaddrinfo(channel_, address.host.c_str(),
                   absl::StrCat(address.port).c_str(), &hints, OnAnswer, this);
}

// In a child the channel is left, as it would close numbers that are not ours.
Lookup::~Lookup() {
  if (channel_ != nullptr && !poller_.disowned()) ares_destroy(channel_);
}

void Lookup::OnSocket(void* self, ares_socket_t socket, int reading,
                      int writing) {
  Lookup& lookup = *static_cast<Lookup*>(self);
  if (reading == 0 && writing == 0) return lookup.poller_.Forget(socket);
  try {
    lookup.poller_.Watch(socket, writing != 0, lookup);
  } catch (const std::exception&) {
    OnAnswer(self, ARES_ENOMEM, 0, nullptr);
  }
}

void Lookup::OnAnswer(void* self, int status, int, ares_addrinfo* answer) {
  Lookup& lookup = *static_cast<Lookup*>(self);
  lookup.done_ = true;
  if (status != ARES_SUCCESS) lookup.status_ = status;
  if (answer == nullptr) return;
  try {
    for (const ares_addrinfo_node* node = answer->nodes;
         node != nullptr && lookup.endpoints_.size() < kMaxAddresses;
         node = node->ai_next) {
      char number[NI_MAXHOST] = "";
      getnameinfo(node->ai_addr, node->ai_addrlen, number, sizeof(number),
                  nullptr, 0, NI_NUMERICHOST);
      lookup.endpoints_.push_back(
          MakeEndpoint(lookup.address_, node->ai_addr, node->ai_addrlen));
      absl::StrAppend(&lookup.endpoints_.back().name, " [", number, "]");
    }
  } catch (const std::bad_alloc&) {
    lookup.status_ = ARES_ENOMEM;
  }
  ares_freeaddrinfo(answer);
}

void Lookup::OnReady(int descriptor, Time) {
  ares_process_fd(channel_, descriptor, descriptor);
}

Time Lookup::Tend(Time now) {
  if (!done_) ares_process_fd(channel_, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
  timeval wait{};
  if (done_ || ares_timeout(channel_, nullptr, &wait) == nullptr) {
    return Time::max();
  }
  return now + std::chrono::seconds(wait.tv_sec) +
         std::chrono::microseconds(wait.tv_usec + 1000);
}

Failure Lookup::failure() const {
  return {SIGLANE_UNAVAILABLE, absl::StrCat("cannot look up the server ",
                                            EscapeControls(address_.host), " (",
                                            ares_strerror(status_), ")")};
}

}  // namespace siglane::client
