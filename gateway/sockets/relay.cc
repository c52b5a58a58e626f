#include "gateway/sockets/relay.h"

#include <cstring>

#include "base/status_macros.h"
#include "gateway/sockets/protection.h"

namespace siglane::gateway {
namespace {

using boost::system::error_code;

constexpr size_t kInputSize = 2 * kExtendedLimit;
// In one turn, from one side.
constexpr size_t kMaxTurnBytes = size_t{1} << 20;
constexpr int kConnectingTicks = 30;
// For what a side said before it hung up to reach the other.
constexpr int kEndingTicks = 2;

const char* NameOf(Side side) {
  return side == kRouter ? "router" : "neighbour";
}

std::string DescribeBgpsec(const Agreed& agreed) {
  const auto families = [](const ByFamily& on) {
    return on[0] && on[1] ? "IPv4 and IPv6"
           : on[0]        ? "IPv4"
           : on[1]        ? "IPv6"
                          : "nothing";
  };
  return absl::StrCat("BGPsec is received for ",
                      families(agreed.receives_signed), ", and sent for ",
                      families(agreed.sends_signed));
}

}  // namespace

Relay::Relay(const Surroundings& surroundings, std::shared_ptr<Session> session,
             Side caller, Socket socket)
    : surroundings_(surroundings),
      session_(std::move(session)),
      caller_(caller),
      ends_{End{Socket(socket.get_executor())},
            End{Socket(socket.get_executor())}} {
  ends_[caller].socket = std::move(socket);
  conversation_ = std::make_unique<Conversation>(
      surroundings.rules, session_->settings.rules, surroundings.service,
      surroundings.flows, [this](const Prefix& prefix, std::string_view cause) {
        ++session_->malformed_routes;
        surroundings_.log.Warn(
            absl::StrCat(session_->settings.name(), ": ", prefix.ToText(),
                         " is treated as withdrawn: ", std::string(cause)));
      });
}

absl::Status Relay::Prepare(Side side) try {
  const SessionSettings& settings = session_->settings;
  const Addresses& addresses =
      side == kNeighbour ? settings.outer : settings.inner;
  End& end = ends_[side];
  if (side != caller_) {
    end.socket.open(addresses.ours.protocol());
    Endpoint from = addresses.ours;
    from.port(0);
    end.socket.bind(from);
  }
  end.socket.non_blocking(true);
  end.socket.set_option(boost::asio::ip::tcp::no_delay(true));
  end.input = std::make_unique_for_overwrite<uint8_t[]>(kInputSize);
  if (side == kRouter) return absl::OkStatus();
  const int socket = end.socket.native_handle();
  if (side != caller_ && settings.password.size > 0) {
    RETURN_IF_ERROR(
        SetPassword(socket, addresses.theirs, settings.password.bytes()));
  }
  return LimitDistance(socket, addresses.theirs, settings.ttl_hops);
} catch (const boost::system::system_error& error) {
  return absl::UnavailableError(error.what());
}

void Relay::Start() {
  const Side called = Other(caller_);
  const SessionSettings& settings = session_->settings;
  const Endpoint& endpoint =
      (called == kNeighbour ? settings.outer : settings.inner).theirs;
  const auto fail = [this, called, endpoint](const std::string& why) {
    Close(absl::StrCat("cannot reach the ", NameOf(called), " at ",
                       ToText(endpoint), ": ", why));
  };
  absl::Status status = Prepare(caller_);
  status.Update(Prepare(called));
  if (!status.ok()) return fail(std::string(status.message()));
  ends_[called].socket.async_connect(
      endpoint, [this, self = shared_from_this(), fail](error_code error) {
        if (error) return fail(error.message());
        connected_ = true;
        surroundings_.ask_for_turn();
      });
}

void Relay::Await(End& end, Socket::wait_type type, bool& awaits) {
  awaits = true;
  end.socket.async_wait(type,
                        [this, self = shared_from_this(), &awaits](error_code) {
                          awaits = false;
                          if (conversation_) surroundings_.ask_for_turn();
                        });
}

size_t Relay::Read(End& end) {
  error_code error;
  const size_t size =
      end.socket.read_some(boost::asio::buffer(&end.input[end.input_size],
                                               kInputSize - end.input_size),
                           error);
  end.input_size += size;
  if (error == boost::asio::error::would_block) {
    Await(end, Socket::wait_read, end.awaits_input);
  } else if (error) {
    end.hung_up = true;
  }
  return size;
}

void Relay::Write(Flow& flow, End& end) {
  while (!flow.output().empty() && !end.awaits_room) {
    const ByteView output = flow.output();
    error_code error;
    const size_t size = end.socket.write_some(
        boost::asio::buffer(output.data(), output.size()), error);
    if (error == boost::asio::error::would_block)
      return Await(end, Socket::wait_write, end.awaits_room);
    // After an error the side is still read, for its NOTIFICATION and its end.
    flow.Consume(error ? output.size() : size);
  }
}

bool Relay::Forward(Side from) {
  End& end = ends_[from];
  Flow& flow = conversation_->From(from);
  flow.Advance();
  // Whether it has taken all the whole messages that can be had.
  bool starved = false;
  for (size_t read = 0; read < kMaxTurnBytes && !conversation_->fault();
       read += Read(end)) {
    const size_t taken =
        conversation_->Take(from, {end.input.get(), end.input_size});
    end.input_size -= taken;
    std::memmove(end.input.get(), &end.input[taken], end.input_size);
    if (!flow.has_room()) break;
    starved = end.awaits_input || end.hung_up;
    if (starved) break;
  }
  Write(flow, ends_[Other(from)]);
  return flow.can_advance() ||
         (!starved && flow.has_room() && !conversation_->fault());
}

bool Relay::Advance() {
  if (!conversation_ || !connected_) return false;
  bool more = Forward(kNeighbour);
  more |= Forward(kRouter);
  // The router's fault has left a message in the flow that had its turn first.
  if (conversation_->fault())
    Write(conversation_->From(kNeighbour), ends_[kRouter]);
  NoteProgress();
  return more && conversation_;
}

void Relay::NoteProgress() {
  const std::optional<Fault>& fault = conversation_->fault();
  if (conversation_->established() && !std::exchange(established_, true)) {
    server::LogInfo(session_->settings.name(), ": established; ",
                    DescribeBgpsec(conversation_->agreed()));
  }
  if (fault && !ending_ && fault->code != Fault::kDeconfigured) {
    ++(fault->code == Fault::kTooManyRoutes ? session_->ended_at_limit
                                            : session_->ended_by_fault);
  }
  bool all_said = true;
  for (const Side side : {kNeighbour, kRouter}) {
    if (!fault && !ends_[side].hung_up) continue;
    if (!ending_) {
      ending_ =
          fault ? fault->cause : absl::StrCat("the ", NameOf(side), " hung up");
      ticks_ = 0;
    }
    const Flow& flow = conversation_->From(side);
    all_said &= flow.waiting() == 0 && flow.output().empty();
  }
  if (ending_ && all_said) Close(*ending_);
}

void Relay::Tick() {
  if (!conversation_) return;
  ++ticks_;
  if (!connected_ && ticks_ > kConnectingTicks) {
    return Close(
        absl::StrCat("the ", NameOf(Other(caller_)), " does not answer"));
  }
  if (!ending_) return conversation_->Tick();
  if (ticks_ < kEndingTicks) return;
  for (const Side side : {kNeighbour, kRouter}) {
    conversation_->From(side).Abandon();
    Write(conversation_->From(side), ends_[Other(side)]);
  }
  Close(*ending_);
}

void Relay::Deconfigure() {
  constexpr char kCause[] = "the session was removed or changed";
  if (!conversation_ || !connected_) return Close(kCause);
  conversation_->End(kNeighbour, {Fault::kDeconfigured, kCause});
}

void Relay::Close(const std::string& cause) {
  if (!conversation_) return;
  // The loser of a collision between two connections ends so too.
  if (established_) {
    server::LogWarning(session_->settings.name(), ": closed: ", cause);
  } else if (!connected_ || conversation_->fault()) {
    surroundings_.log.Warn(
        absl::StrCat(session_->settings.name(), ": not established: ", cause));
  }
  for (End& end : ends_) end.socket = Socket(end.socket.get_executor());
  conversation_.reset();
}

}  // namespace siglane::gateway
