// The two sockets of a conversation: the one that came in, and the one that the
// gateway opens to the other side.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "gateway/routes/conversation.h"
#include "gateway/sockets/listeners.h"
#include "gateway/sockets/session.h"
#include "server/monitoring/limited_log.h"

namespace siglane::gateway {

// Its handlers only ask for a turn, and all the work is in Advance. A side is
// read only while its flow has room, so a slow one holds up no other session.
class Relay : public std::enable_shared_from_this<Relay> {
 public:
  struct Surroundings {
    const GatewayRules& rules;
    PathService& service;
    AllFlows& flows;
    server::LimitedLog& log;
    std::function<void()> ask_for_turn;
  };

  Relay(const Surroundings& surroundings, std::shared_ptr<Session> session,
        Side caller, Socket socket);

  // Connects to the side that did not call.
  void Start();
  // True if it has more to do at once.
  bool Advance();
  // About once a second.
  void Tick();
  // Tells both sides that the session is no longer configured.
  void Deconfigure();
  void Close(const std::string& cause);

  const Session& session() const { return *session_; }
  // Null once it is closed.
  const Conversation* conversation() const { return conversation_.get(); }
  bool established() const { return established_ && conversation_ && !ending_; }

 private:
  struct End {
    Socket socket;
    std::unique_ptr<uint8_t[]> input;
    size_t input_size = 0;
    bool awaits_input = false;
    bool awaits_room = false;
    bool hung_up = false;
  };

  absl::Status Prepare(Side side);
  bool Forward(Side from);
  size_t Read(End& end);
  void Write(Flow& flow, End& end);
  void Await(End& end, Socket::wait_type type, bool& awaits);
  void NoteProgress();

  const Surroundings& surroundings_;
  const std::shared_ptr<Session> session_;
  const Side caller_;
  std::array<End, 2> ends_;
  std::unique_ptr<Conversation> conversation_;
  bool connected_ = false;
  bool established_ = false;
  std::optional<std::string> ending_;  // Why, while the last messages leave.
  int ticks_ = 0;                      // Of connecting, or of ending.
};

}  // namespace siglane::gateway
