#include "client/lib/link.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/limits.h"

namespace siglane::client {
namespace {

constexpr size_t kInputSize = size_t{32} << 10;
constexpr size_t kOutputSize = size_t{256} << 10;
// In one turn, so that a peer that never stops cannot hold the caller.
constexpr int kMaxReads = 64;

std::string_view Chars(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

nghttp2_nv Header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(),
          NGHTTP2_NV_FLAG_NONE};
}

}  // namespace

struct Http2Callbacks {
  // No exception may pass through nghttp2.
  template <class Action>
  static int WithCall(void* user, int32_t stream, const Action& action) {
    Link& link = *static_cast<Link*>(user);
    try {
      if (Call* call = link.Find(stream)) action(link, *call);
      return 0;
    } catch (const std::bad_alloc&) {
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
  }

  static int Abort(void* user, int32_t stream, const char* cause) {
    return WithCall(user, stream, [cause](Link& link, Call& call) {
      link.End(call, {SIGLANE_UNAVAILABLE,
                      absl::StrCat("the server at ", link.name_,
                                   " dropped the call (", cause, ")")});
      call.lost = true;
    });
  }

  static ssize_t Read(nghttp2_session*, int32_t stream, uint8_t* buffer,
                      size_t room, uint32_t* flags, nghttp2_data_source*,
                      void* user) {
    const Link& link = *static_cast<Link*>(user);
    const bool stays_open = stream == link.sign_stream_.id;
    Call* call = link.Find(stream);
    if (stays_open && (call == nullptr || call->request_taken())) {
      return NGHTTP2_ERR_DEFERRED;
    }
    if (call == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    const size_t size = call->TakeRequest(buffer, room);
    if (call->request_taken() && !stays_open) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return size;
  }

  static int OnHeader(nghttp2_session*, const nghttp2_frame* frame,
                      const uint8_t* name, size_t name_size,
                      const uint8_t* value, size_t value_size, uint8_t,
                      void* user) {
    return WithCall(user, frame->hd.stream_id, [&](Link&, Call& call) {
      call.OnHeader(Chars(name, name_size), Chars(value, value_size));
    });
  }

  static int OnData(nghttp2_session*, uint8_t, int32_t stream,
                    const uint8_t* data, size_t size, void* user) {
    if (Link& link = *static_cast<Link*>(user);
        stream == link.sign_stream_.id && link.Find(stream) == nullptr) {
      link.Reset(
          stream);  // It answers nothing, so no later answer can be trusted.
    }
    return WithCall(user, stream, [&](Link& link, Call& call) {
      if (call.OnData(Chars(data, size))) {
        if (stream == link.sign_stream_.id && call.has_response()) {
          if (!call.request_taken()) link.Reset(stream);
          link.End(call, {});
        }
        return;
      }
      link.Reset(stream);
      // A proxy's error page is told apart by its status.
      Failure failure = call.Outcome(link.name_);
      if (failure.status != SIGLANE_UNAVAILABLE) {
        failure = {SIGLANE_BAD_RESPONSE,
                   "the server at " + link.name_ +
                       " sent no gRPC message, or one over the limit"};
      }
      link.End(call, std::move(failure));
    });
  }

  static int OnFrame(nghttp2_session*, const nghttp2_frame* frame, void* user) {
    Link::State& state = static_cast<Link*>(user)->state_;
    const nghttp2_frame_hd& head = frame->hd;
    if (head.type == NGHTTP2_SETTINGS && state == Link::State::kConnecting) {
      state = Link::State::kReady;
    }
    if (head.type == NGHTTP2_GOAWAY) state = Link::State::kDraining;
    if ((head.type != NGHTTP2_HEADERS && head.type != NGHTTP2_DATA) ||
        (head.flags & NGHTTP2_FLAG_END_STREAM) == 0) {
      return 0;
    }
    Link& owner = *static_cast<Link*>(user);
    const bool shared = head.stream_id == owner.sign_stream_.id;
    if (shared) owner.Reset(head.stream_id);
    return WithCall(user, head.stream_id, [&](Link& link, Call& call) {
      if (shared && call.unserved()) {
        // An older server is not asked again.
        if (call.unimplemented()) link.sign_stream_.usable = false;
        call.Begin(link);
        return link.Request(call, call.path);
      }
      if (!shared && !call.request_taken()) link.Reset(call.stream);
      link.ever_answered_ = true;
      Failure outcome = call.Outcome(link.name_);
      // A proxy that gives up on a server ends that server's streams so.
      if (shared && !call.has_status()) outcome.status = SIGLANE_UNAVAILABLE;
      link.End(call, std::move(outcome));
    });
  }

  static int OnClose(nghttp2_session*, int32_t stream, uint32_t error,
                     void* user) {
    SignStream& shared = static_cast<Link*>(user)->sign_stream_;
    if (stream == shared.id) shared.id = 0;
    return Abort(user, stream, nghttp2_http2_strerror(error));
  }

  static int OnNotSent(nghttp2_session*, const nghttp2_frame* frame, int error,
                       void* user) {
    if (frame->hd.type != NGHTTP2_HEADERS) return 0;
    return Abort(user, frame->hd.stream_id, nghttp2_strerror(error));
  }

  static nghttp2_session* NewSession(Link& link) {
    nghttp2_session_callbacks* all = nullptr;
    if (nghttp2_session_callbacks_new(&all) != 0) throw std::bad_alloc();
    nghttp2_session_callbacks_set_on_header_callback(all, OnHeader);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(all, OnData);
    nghttp2_session_callbacks_set_on_frame_recv_callback(all, OnFrame);
    nghttp2_session_callbacks_set_on_stream_close_callback(all, OnClose);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(all, OnNotSent);
    nghttp2_session* session = nullptr;
    const int error = nghttp2_session_client_new(&session, all, &link);
    nghttp2_session_callbacks_del(all);
    if (error != 0) throw std::bad_alloc();
    return session;
  }
};

bool Endpoint::SameSocket(const Endpoint& other) const {
  return socket_address_size == other.socket_address_size &&
         std::memcmp(&socket_address, &other.socket_address,
                     socket_address_size) == 0;
}

Link::Link(const Endpoint& endpoint, TlsContext* tls, Poller& poller,
           std::vector<Call*>& ended, Time now)
    : poller_(poller),
      ended_(ended),
      name_(endpoint.name),
      authority_(endpoint.address.is_unix() ? "localhost"
                                            : endpoint.address.ToString()),
      session_(Http2Callbacks::NewSession(*this), nghttp2_session_del),
      // Over TCP, a proxy may be balancing calls, which a stream would defeat.
      sign_stream_{.usable = endpoint.address.is_unix()},
      quiet_since_(now),
      input_(kInputSize) {
  if (tls != nullptr && !endpoint.address.is_unix()) {
    tls_ = tls->NewSession(endpoint.address.host);
  }
  // Responses have a limit of their own, so none waits for a window.
  const nghttp2_settings_entry settings[] = {
      {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 2 * kMaxResponseBytes}};
  if (nghttp2_submit_settings(session_.get(), 0, settings, 2) != 0 ||
      nghttp2_session_set_local_window_size(session_.get(), 0, 0, 1 << 30) !=
          0) {
    throw std::bad_alloc();
  }
  try {
    Connect(endpoint);
  } catch (const std::exception&) {
    Close({});
    throw;
  }
}

Link::~Link() {
  calls_.clear();
  Close({});
}

// Until the connection is made, sending only says to try again, or why it
// failed.
void Link::Connect(const Endpoint& endpoint) {
  socket_ =
      OwnedDescriptor(socket(endpoint.socket_address.ss_family,
                             SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket_ ||
      (connect(socket_.get(),
               reinterpret_cast<const sockaddr*>(&endpoint.socket_address),
               endpoint.socket_address_size) != 0 &&
       errno != EINPROGRESS)) {
    return Lose(std::strerror(errno));
  }
  if (!endpoint.address.is_unix()) {
    const int on = 1;
    setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  }
  poller_.Watch(socket_.get(), /*writing=*/false, *this);
  Flush();
}

void Link::Start(Call& call, Time now, std::optional<Time> deadline) {
  if (calls_.empty()) quiet_since_ = now;
  carried_secrets_ |= call.secret;
  call.Begin(*this);
  calls_.push_back(&call);
  if (deadline) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(*deadline - now);
    Request(call, call.path, absl::StrCat(left.count(), "m"));
  } else if (!StartOnSignStream(call, now)) {
    Request(call, call.path);
  }
  Flush();
}

bool Link::StartOnSignStream(Call& call, Time now) {
  SignStream& shared = sign_stream_;
  if (!shared.usable || !SignStream::CanCarry(call) ||
      (shared.id != 0 && Find(shared.id) != nullptr) ||
      !shared.FollowsClosely(now)) {
    return false;
  }
  if (shared.id == 0) {
    Request(call, SignStream::kPath);
    shared.id = call.stream;
  } else {
    call.stream = shared.id;
    call.OnHeader(":status", "200");  // As the stream's first answer had.
    nghttp2_session_resume_data(session_.get(), shared.id);
  }
  return true;
}

void Link::Request(Call& call, const char* path, std::string_view timeout) {
  const nghttp2_nv headers[] = {Header(":method", "POST"),
                                Header(":scheme", tls_ ? "https" : "http"),
                                Header(":path", path),
                                Header(":authority", authority_),
                                Header("content-type", "application/grpc"),
                                Header("te", "trailers"),
                                Header("grpc-timeout", timeout)};
  const nghttp2_data_provider body = {.read_callback = Http2Callbacks::Read};
  call.stream = nghttp2_submit_request(session_.get(), nullptr, headers,
                                       std::size(headers) - timeout.empty(),
                                       &body, nullptr);
  if (call.stream < 0) Lose(nghttp2_strerror(call.stream));
}

void Link::Reset(int32_t stream) {
  if (stream == sign_stream_.id) sign_stream_.id = 0;
  nghttp2_submit_rst_stream(session_.get(), 0, stream, NGHTTP2_CANCEL);
}

void Link::Cancel(Call& call) {
  std::erase(calls_, &call);
  call.link = nullptr;
  Reset(call.stream);
  Flush();
}

Call* Link::Find(int32_t stream) const {
  const auto found = std::ranges::find(calls_, stream, &Call::stream);
  return found == calls_.end() ? nullptr : *found;
}

void Link::End(Call& call, Failure failure) {
  call.server = name_;
  ended_.push_back(&call);
  std::erase(calls_, &call);
  call.link = nullptr;
  call.failure = std::move(failure);
  call.lost = false;
}

void Link::Close(Failure failure) {
  if (std::exchange(state_, State::kClosed) == State::kClosed) return;
  failure_ = std::move(failure);
  // In a new child, the poller has closed it already.
  if (poller_.disowned()) std::ignore = socket_.Release();
  poller_.Forget(socket_.get());
  socket_ = {};
  while (!calls_.empty()) {
    Call& call = *calls_.front();
    End(call, failure_);
    call.lost = true;
  }
}

void Link::Lose(const std::string& cause) {
  Close({SIGLANE_UNAVAILABLE,
         absl::StrCat(state_ == State::kConnecting
                          ? "no server answers at "
                          : "lost the connection to the server at ",
                      name_, " (", cause, ")")});
}

void Link::OnReady(int, Time now) {
  quiet_since_ = now;
  Receive();
  Flush();
}

void Link::Receive() {
  for (int i = 0; i < kMaxReads && state_ != State::kClosed; ++i) {
    const ssize_t size = recv(socket_.get(), input_.data(), input_.size(), 0);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (size < 0 && errno != ECONNRESET) return Lose(std::strerror(errno));
    if (size <= 0) {
      if (state_ != State::kConnecting) return Lose("it hung up");
      return Lose(!tls_ ? "it hung up; it may need TLS"
                        : "it hung up; it may not speak TLS, or may need a "
                          "client certificate that it trusts");
    }
    if (tls_) {
      tls_->Feed({input_.data(), static_cast<size_t>(size)});
      while (const size_t plain = tls_->Read(absl::MakeSpan(input_))) {
        Interpret({input_.data(), plain});
      }
      if (!tls_->error().empty()) return Lose("TLS: " + tls_->error());
    } else {
      Interpret({input_.data(), static_cast<size_t>(size)});
    }
    if (static_cast<size_t>(size) < input_.size()) return;
  }
}

void Link::Interpret(absl::Span<char> plain) {
  const ssize_t result =
      state_ == State::kClosed
          ? 0
          : nghttp2_session_mem_recv(session_.get(),
                                     reinterpret_cast<uint8_t*>(plain.data()),
                                     plain.size());
  if (carried_secrets_) explicit_bzero(plain.data(), plain.size());
  if (result < 0) Lose(nghttp2_strerror(result));
}

// Into the empty `output_`.
void Link::TakeFrames() {
  std::string& frames = tls_ ? frames_ : output_;
  frames.clear();
  while (frames.size() < kOutputSize && (!tls_ || tls_->established())) {
    const uint8_t* data = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session_.get(), &data);
    if (size < 0) return Lose(nghttp2_strerror(size));
    if (size == 0) break;
    frames += Chars(data, size);
  }
  if (!tls_) return;
  tls_->Write(frames, output_);
  if (!tls_->error().empty()) Lose("TLS: " + tls_->error());
}

void Link::Flush() {
  while (state_ != State::kClosed) {
    if (output_sent_ == output_.size()) {
      output_.clear();
      output_sent_ = 0;
      TakeFrames();
      if (output_.empty() || state_ == State::kClosed) break;
    }
    const ssize_t size = send(socket_.get(), &output_[output_sent_],
                              output_.size() - output_sent_, MSG_NOSIGNAL);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) break;
    if (size < 0) {
      const int error = errno;
      // The server may have answered calls, or said why it hung up.
      if (error == EPIPE || error == ECONNRESET) Receive();
      return Lose(std::strerror(error));
    }
    output_sent_ += size;
  }
  if (state_ == State::kClosed) return;
  const bool blocked = output_sent_ < output_.size();
  if (!blocked && nghttp2_session_want_read(session_.get()) == 0) {
    return Lose(state_ == State::kConnecting ? "it does not speak HTTP/2"
                                             : "it hung up");
  }
  if (std::exchange(awaits_room_, blocked) != blocked) {
    poller_.Watch(socket_.get(), blocked, *this);
  }
}

}  // namespace siglane::client
