// One connection, and gRPC's calls over it. Nothing here blocks.

#pragma once

#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/lib/call.h"
#include "client/lib/poller.h"
#include "client/lib/sign_stream.h"
#include "client/lib/tls.h"

namespace siglane::client {

struct Endpoint {
  bool SameSocket(const Endpoint& other) const;

  Address address;   // As it was given.
  std::string name;  // For messages.
  sockaddr_storage socket_address{};
  socklen_t socket_address_size = 0;
};

class Link final : Watcher {
 public:
  // Ready once the server has spoken, which one that hangs never does. A
  // draining link finishes its calls and takes no more.
  enum class State { kConnecting, kReady, kDraining, kClosed };

  // Calls are added to `ended` as they end. `tls` may be null.
  Link(const Endpoint& endpoint, TlsContext* tls, Poller& poller,
       std::vector<Call*>& ended, Time now);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  // Forgets its calls.
  ~Link();

  State state() const { return state_; }
  const Failure& failure() const { return failure_; }  // Once closed.
  const std::string& name() const { return name_; }
  const std::vector<Call*>& calls() const { return calls_; }
  // When the server last sent anything, or the link was last idle.
  Time quiet_since() const { return quiet_since_; }
  bool ever_answered() const { return ever_answered_; }

  // `deadline` is only told to the server.
  void Start(Call& call, Time now, std::optional<Time> deadline = {});
  // The call is not added to `ended`.
  void Cancel(Call& call);
  void Close(Failure failure);

 private:
  friend struct Http2Callbacks;

  void OnReady(int descriptor, Time now) override;
  void Connect(const Endpoint& endpoint);
  // False if the call needs a stream of its own.
  bool StartOnSignStream(Call& call, Time now);
  void Request(Call& call, const char* path, std::string_view timeout = {});
  void Reset(int32_t stream);
  void Receive();
  void Interpret(absl::Span<char> plain);
  void Flush();
  void TakeFrames();
  void Lose(const std::string& cause);

  Call* Find(int32_t stream) const;
  void End(Call& call, Failure failure);

  Poller& poller_;
  std::vector<Call*>& ended_;
  const std::string name_;
  const std::string authority_;
  OwnedDescriptor socket_;
  std::unique_ptr<TlsSession> tls_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;

  State state_ = State::kConnecting;
  Failure failure_;
  std::vector<Call*> calls_;
  SignStream sign_stream_;
  Time quiet_since_;
  bool ever_answered_ = false;
  bool carried_secrets_ = false;

  std::vector<char> input_;
  std::string frames_;  // On their way to TLS.
  std::string output_;
  size_t output_sent_ = 0;
  bool awaits_room_ = false;
};

}  // namespace siglane::client
