#include "tests/transport/crowd.h"

#include <nghttp2/nghttp2.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <deque>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "tests/support/server_process.h"

namespace siglane::test {
namespace {

using CrowdClock = std::chrono::steady_clock;

constexpr size_t kCallsAtOnce = 16;

std::string Framed(const std::string& message, bool compressed) {
  std::string framed(1, static_cast<char>(compressed));
  for (const int shift : {24, 16, 8, 0}) {
    framed += static_cast<char>(message.size() >> shift);
  }
  return framed += message;
}

// As gRPC's description of its protocol maps them.
std::string StatusOfReset(uint32_t code) {
  switch (code) {
    case NGHTTP2_REFUSED_STREAM:
      return "UNAVAILABLE";
    case NGHTTP2_CANCEL:
      return "CANCELLED";
    case NGHTTP2_ENHANCE_YOUR_CALM:
      return "RESOURCE_EXHAUSTED";
    default:
      return "INTERNAL";
  }
}

// What all connections share.
struct Script {
  const CrowdPlan& plan;
  const std::string request = Framed(plan.request, plan.gzipped);
  const std::string response = Framed(plan.response, false);
  Endings endings;
};

class CrowdConnection {
 public:
  CrowdConnection(const std::string& address, Script& script)
      : script_(script), plan_(script.plan), socket_(ConnectSocket(address)) {
    nghttp2_session_callbacks* on = nullptr;
    nghttp2_session_callbacks_new(&on);
    nghttp2_session_callbacks_set_send_callback(on, Send);
    nghttp2_session_callbacks_set_on_frame_recv_callback(on, OnFrame);
    nghttp2_session_callbacks_set_on_header_callback(on, OnHeader);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(on, OnData);
    nghttp2_session_callbacks_set_on_stream_close_callback(on, OnClose);
    nghttp2_session_client_new(&session_, on, this);
    nghttp2_session_callbacks_del(on);

    constexpr uint32_t kWide = 1 << 30;
    const nghttp2_settings_entry window = {
        NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE,
        plan_.habit == Habit::kGrantsNoWindow ? 0 : kWide};
    nghttp2_submit_settings(session_, 0, &window, 1);
    nghttp2_session_set_local_window_size(session_, 0, 0, kWide);
  }
  CrowdConnection(const CrowdConnection&) = delete;
  CrowdConnection& operator=(const CrowdConnection&) = delete;
  ~CrowdConnection() {
    Close(kLeftOpen);
    nghttp2_session_del(session_);
  }

  bool greeted() const { return greeted_ || socket_ < 0; }
  size_t calls() const { return calls_.size(); }

  void Start() {
    if (socket_ < 0) {
      ++script_.endings["UNAVAILABLE"];
      return;
    }
    std::vector<std::pair<std::string, std::string>> headers = {
        {":method", "POST"},
        {":scheme", "http"},
        {":authority", "localhost"},
        {":path", plan_.path},
        {"content-type", "application/grpc"},
        {"te", "trailers"}};
    if (plan_.gzipped) headers.emplace_back("grpc-encoding", "gzip");
    Call call;
    if (const auto time = plan_.deadline; time.count() != 0) {
      headers.emplace_back("grpc-timeout", std::to_string(time.count()) + "m");
      call.deadline = CrowdClock::now() + time;
    }
    std::vector<nghttp2_nv> fields;
    fields.reserve(headers.size());
    for (auto& [name, value] : headers) {
      fields.push_back({reinterpret_cast<uint8_t*>(name.data()),
                        reinterpret_cast<uint8_t*>(value.data()), name.size(),
                        value.size(), 0});
    }
    const nghttp2_data_provider body{{}, Supply};
    calls_[nghttp2_submit_request(session_, nullptr, fields.data(),
                                  fields.size(), &body, nullptr)] = call;
  }

  pollfd Interest() const {
    // Until its requests have left, even a deaf client needs window updates.
    const bool deaf = plan_.habit == Habit::kNeverReads && AllSent();
    const bool writes = nghttp2_session_want_write(session_) != 0;
    return {socket_,
            static_cast<int16_t>((deaf ? POLLRDHUP : POLLIN) |
                                 (writes ? POLLOUT : 0)),
            0};
  }

  void Serve(int events) {
    if (socket_ < 0) return;
    const bool broken =
        (events & POLLIN) != 0 ? !Receive() : (events & ~POLLOUT) != 0;
    Expire();
    budget_ = 1 << 20;
    if (broken || nghttp2_session_send(session_) != 0) {
      Close("UNAVAILABLE");
    } else if (plan_.habit == Habit::kVanishes && AllSent() &&
               nghttp2_session_want_write(session_) == 0) {
      Close(kLeftOpen);
    }
  }

 private:
  struct Call {
    CrowdClock::time_point deadline = CrowdClock::time_point::max();
    size_t sent = 0;
    std::string received;
  };

  static CrowdConnection& Self(void* self) {
    return *static_cast<CrowdConnection*>(self);
  }

  Call* Find(int32_t stream) {
    const auto found = calls_.find(stream);
    return found == calls_.end() ? nullptr : &found->second;
  }

  bool AllSent() const {
    return !calls_.empty() && std::ranges::all_of(calls_, [&](auto& call) {
      return call.second.sent == script_.request.size();
    });
  }

  void End(int32_t stream, const std::string& how) {
    if (calls_.erase(stream) > 0) ++script_.endings[how];
  }

  void Cancel(int32_t stream) {
    nghttp2_submit_rst_stream(session_, 0, stream, NGHTTP2_CANCEL);
  }

  void Expire() {
    while (!calls_.empty() &&
           calls_.begin()->second.deadline <= CrowdClock::now()) {
      Cancel(calls_.begin()->first);
      End(calls_.begin()->first, "DEADLINE_EXCEEDED");
    }
  }

  void Close(const std::string& how) {
    while (!calls_.empty()) End(calls_.begin()->first, how);
    if (socket_ >= 0) close(std::exchange(socket_, -1));
  }

  bool Receive() {
    uint8_t bytes[1 << 16];
    const ssize_t size = recv(socket_, bytes, sizeof(bytes), MSG_DONTWAIT);
    return size > 0 ? nghttp2_session_mem_recv(session_, bytes, size) == size
                    : size < 0 && errno == EAGAIN;
  }

  static ssize_t Send(nghttp2_session*, const uint8_t* bytes, size_t size, int,
                      void* self) {
    if (Self(self).budget_ <= 0) return NGHTTP2_ERR_WOULDBLOCK;
    const ssize_t sent =
        send(Self(self).socket_, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    Self(self).budget_ -= sent;
    if (sent >= 0) return sent;
    return errno == EAGAIN ? NGHTTP2_ERR_WOULDBLOCK
                           : NGHTTP2_ERR_CALLBACK_FAILURE;
  }

  static ssize_t Supply(nghttp2_session*, int32_t stream, uint8_t* out,
                        size_t room, uint32_t* flags, nghttp2_data_source*,
                        void* self) {
    Call* const call = Self(self).Find(stream);
    const std::string& request = Self(self).script_.request;
    const size_t end = Self(self).plan_.habit == Habit::kStopsSending
                           ? request.size() / 2
                           : request.size();
    if (call == nullptr || call->sent == end) return NGHTTP2_ERR_DEFERRED;
    const size_t size =
        request.copy(reinterpret_cast<char*>(out),
                     std::min(room, end - call->sent), call->sent);
    call->sent += size;
    if (call->sent == request.size()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }

  static int OnFrame(nghttp2_session*, const nghttp2_frame* frame, void* self) {
    if (frame->hd.type == NGHTTP2_SETTINGS) Self(self).greeted_ = true;
    return 0;
  }

  static int OnHeader(nghttp2_session*, const nghttp2_frame* frame,
                      const uint8_t* name, size_t, const uint8_t* value, size_t,
                      uint8_t, void* user) {
    CrowdConnection& self = Self(user);
    const Call* const call = self.Find(frame->hd.stream_id);
    if (call == nullptr || std::string_view(reinterpret_cast<const char*>(
                               name)) != "grpc-status") {
      return 0;
    }
    const auto code = static_cast<absl::StatusCode>(
        std::stoi(reinterpret_cast<const char*>(value)));
    const bool right = code == absl::StatusCode::kOk
                           ? call->received == self.script_.response
                           : call->received.empty();
    if (call->sent < self.script_.request.size()) {
      self.Cancel(frame->hd.stream_id);
    }
    self.End(frame->hd.stream_id,
             right ? absl::StatusCodeToString(code) : kWrongAnswer);
    return 0;
  }

  static int OnData(nghttp2_session*, uint8_t, int32_t stream,
                    const uint8_t* bytes, size_t size, void* self) {
    if (Call* const call = Self(self).Find(stream)) {
      call->received.append(reinterpret_cast<const char*>(bytes), size);
    }
    return 0;
  }

  static int OnClose(nghttp2_session*, int32_t stream, uint32_t code,
                     void* self) {
    Self(self).End(stream, StatusOfReset(code));
    return 0;
  }

  Script& script_;
  const CrowdPlan& plan_;
  int socket_;
  nghttp2_session* session_ = nullptr;
  bool greeted_ = false;
  ssize_t budget_ = 0;  // Bytes left to send before the others have a turn.
  std::map<int32_t, Call> calls_;
};

void ServeAll(std::deque<CrowdConnection>& connections) {
  std::vector<pollfd> polled;
  polled.reserve(connections.size());
  for (const CrowdConnection& one : connections) {
    polled.push_back(one.Interest());
  }
  poll(polled.data(), polled.size(), 5);
  for (size_t i = 0; i < polled.size(); ++i) {
    connections[i].Serve(polled[i].revents);
  }
}

}  // namespace

Endings RunCrowd(const std::string& address, const CrowdPlan& plan) {
  Script script{plan};
  std::deque<CrowdConnection> connections;
  while (connections.size() < plan.connections) {
    connections.emplace_back(address, script);
  }
  const auto too_late = CrowdClock::now() + std::chrono::minutes(1);
  while (!std::ranges::all_of(connections, &CrowdConnection::greeted) &&
         CrowdClock::now() < too_late) {
    ServeAll(connections);
  }

  const bool paced = plan.calls_per_second > 0;
  const auto start = CrowdClock::now();
  for (size_t begun = 0; CrowdClock::now() < start + plan.stay;) {
    const std::chrono::duration<double> time = CrowdClock::now() - start;
    const size_t due =
        paced ? static_cast<size_t>(time.count() * plan.calls_per_second)
              : plan.calls;
    for (; begun < std::min(due, plan.calls); ++begun) {
      CrowdConnection& next = connections[begun % connections.size()];
      if (paced && next.calls() >= kCallsAtOnce) {
        ++script.endings[kNotSent];
      } else {
        next.Start();
      }
    }
    if (begun == plan.calls &&
        std::ranges::none_of(connections, &CrowdConnection::calls)) {
      break;
    }
    ServeAll(connections);
  }
  connections.clear();
  return std::move(script.endings);
}

}  // namespace siglane::test
