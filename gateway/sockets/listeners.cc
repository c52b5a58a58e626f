#include "gateway/sockets/listeners.h"

#include <algorithm>

#include "base/errors.h"
#include "base/status_macros.h"
#include "gateway/sockets/protection.h"
#include "server/monitoring/log.h"

namespace siglane::gateway {

// Sessions may share a listener, so it lets in what the farthest of them may
// send. Each connection then gets its own session's limit.
absl::Status Listeners::Protect(const Endpoint& ours,
                                const std::vector<SessionSettings>& sessions,
                                Listener& listener) {
  const int socket = listener.acceptor.native_handle();
  std::vector<Endpoint> with_passwords;
  int farthest = 0;
  bool any_unlimited = false;
  for (const SessionSettings& session : sessions) {
    any_unlimited |= session.inner.ours == ours;
    if (session.outer.ours != ours) continue;
    any_unlimited |= session.ttl_hops == 0;
    farthest = std::max(farthest, session.ttl_hops);
    if (session.password.size == 0) continue;
    RETURN_IF_ERROR(
        SetPassword(socket, session.outer.theirs, session.password.bytes()));
    with_passwords.emplace_back(session.outer.theirs).port(0);
  }
  for (const Endpoint& peer :
       std::exchange(listener.with_passwords, with_passwords)) {
    if (std::ranges::count(with_passwords, peer) == 0)
      RETURN_IF_ERROR(SetPassword(socket, peer, {}));
  }
  return LimitDistance(socket, ours, any_unlimited ? 0 : farthest);
}

absl::Status Listeners::Configure(
    const std::vector<SessionSettings>& sessions) {
  std::map<Endpoint, std::shared_ptr<Listener>> wanted;
  for (const SessionSettings& session : sessions) {
    wanted.insert(
        {{session.outer.ours, nullptr}, {session.inner.ours, nullptr}});
  }
  for (auto& [ours, listener] : wanted) {
    if (listeners_.contains(ours)) continue;
    listener = std::make_shared<Listener>(io_);
    auto& acceptor = listener->acceptor;
    try {
      acceptor.open(ours.protocol());
      acceptor.set_option(Socket::reuse_address(true));
      acceptor.bind(ours);
      // Before it listens, so that no connection gets in without its password.
      RETURN_IF_ERROR(About(ToText(ours), Protect(ours, sessions, *listener)));
      acceptor.listen();
    } catch (const boost::system::system_error& error) {
      return absl::FailedPreconditionError(absl::StrCat(
          "cannot listen on ", ToText(ours), ": ", error.code().message()));
    }
  }
  for (auto& [ours, listener] : wanted) {
    if (listener != nullptr) continue;
    listener = listeners_[ours];
    RETURN_IF_ERROR(About(ToText(ours), Protect(ours, sessions, *listener)));
  }
  for (const auto& [ours, listener] : std::exchange(listeners_, wanted)) {
    if (!wanted.contains(ours)) listener->acceptor.close();
  }
  Tick();
  return absl::OkStatus();
}

void Listeners::Tick() {
  for (const auto& [ours, listener] : listeners_) {
    if (!std::exchange(listener->accepting, true)) Accept(ours, listener);
  }
}

void Listeners::Accept(const Endpoint& ours,
                       const std::shared_ptr<Listener>& listener) {
  listener->acceptor.async_accept(
      [this, ours, listener](boost::system::error_code error, Socket socket) {
        if (!listener->acceptor.is_open()) return;
        if (error) {
          server::LogWarning("cannot take a connection on ", ToText(ours), ": ",
                             error.message());
          listener->accepting = false;
          return;
        }
        const Endpoint theirs = socket.remote_endpoint(error);
        if (!error) on_connection_({theirs, ours}, std::move(socket));
        Accept(ours, listener);
      });
}

}  // namespace siglane::gateway
