#include "tests/client/mock_server.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace siglane::test {
namespace {

constexpr size_t kFrameHeadSize = 9;
constexpr size_t kLargestFrame = 16384;
constexpr size_t kMessagePrefixSize = 5;

std::string BigEndian(uint32_t number, int size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
  return bytes;
}

uint32_t FromBigEndian(std::string_view bytes) {
  uint32_t number = 0;
  for (const uint8_t byte : bytes) number = number << 8 | byte;
  return number;
}

// HPACK's string, without Huffman coding.
std::string HpackString(const std::string& text) {
  if (text.size() < 127) return static_cast<char>(text.size()) + text;
  std::string out = "\x7f";
  size_t rest = text.size() - 127;
  for (; rest >= 128; rest >>= 7) out += static_cast<char>(rest | 128);
  return out + static_cast<char>(rest) + text;
}

// False if `stop_event` is set first.
bool AwaitSocket(int socket, int16_t events, int stop_event) {
  pollfd both[] = {{socket, events}, {stop_event, POLLIN}};
  while (poll(both, 2, -1) < 0) continue;
  return both[1].revents == 0;
}

void CheckSystemCall(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
}

uint16_t BindLoopback(int socket, const std::string& host, uint16_t port) {
  sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
  if (!host.starts_with("127.") ||
      inet_pton(AF_INET, host.c_str(), &address.sin_addr) != 1) {
    throw std::invalid_argument("not a loopback address: " + host);
  }
  socklen_t size = sizeof(address);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  CheckSystemCall(bind(socket, generic, size));
  CheckSystemCall(getsockname(socket, generic, &size));
  return ntohs(address.sin_port);
}

}  // namespace

namespace h2 {

std::string Frame(int type, int flags, int32_t stream, std::string_view body) {
  return BigEndian(body.size(), 3) + BigEndian(type << 8 | flags, 2) +
         BigEndian(stream, 4) + std::string(body);
}

std::string Headers(int32_t stream, const Fields& fields, bool last) {
  std::string block;
  for (const auto& [name, value] : fields) {
    block += '\0' + HpackString(name) + HpackString(value);
  }
  return Frame(NGHTTP2_HEADERS,
               NGHTTP2_FLAG_END_HEADERS | (last ? NGHTTP2_FLAG_END_STREAM : 0),
               stream, block);
}

std::string Data(int32_t stream, std::string_view bytes) {
  std::string frames;
  for (size_t at = 0; at < bytes.size(); at += kLargestFrame) {
    frames += Frame(NGHTTP2_DATA, 0, stream, bytes.substr(at, kLargestFrame));
  }
  return frames;
}

std::string Reset(int32_t stream, uint32_t error) {
  return Frame(NGHTTP2_RST_STREAM, 0, stream, BigEndian(error, 4));
}

std::string GoAway(int32_t last_stream) {
  return Frame(NGHTTP2_GOAWAY, 0, 0,
               BigEndian(last_stream, 4) + BigEndian(NGHTTP2_NO_ERROR, 4));
}

std::string Opening(int32_t stream) {
  return Headers(stream,
                 {{":status", "200"}, {"content-type", "application/grpc"}},
                 false);
}

std::string Prefixed(std::string_view message) {
  return '\0' + BigEndian(message.size(), 4) + std::string(message);
}

std::string Trailers(int32_t stream, int code) {
  return Headers(stream, {{"grpc-status", std::to_string(code)}}, true);
}

std::string Reply(int32_t stream, std::string_view message) {
  return Opening(stream) + Data(stream, Prefixed(message)) +
         Trailers(stream, 0);
}

std::string Refusal(int32_t stream, int code, const std::string& detail) {
  return Headers(stream,
                 {{":status", "200"},
                  {"content-type", "application/grpc"},
                  {"grpc-status", std::to_string(code)},
                  {"grpc-message", detail}},
                 true);
}

}  // namespace h2

MockPeer::MockPeer(int socket, int stop_event)
    : socket_(socket), stop_event_(stop_event) {
  nghttp2_hd_inflate_new(&inflater_);
}

MockPeer::~MockPeer() {
  nghttp2_hd_inflate_del(inflater_);
  close(socket_);
}

void MockPeer::Greet() {
  const std::string window = BigEndian(1 << 30, 4);
  Send(h2::Frame(NGHTTP2_SETTINGS, 0, 0,
                 BigEndian(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 2) + window) +
       h2::Frame(NGHTTP2_WINDOW_UPDATE, 0, 0, window) +
       h2::Frame(NGHTTP2_SETTINGS, NGHTTP2_FLAG_ACK, 0, ""));
  Read(NGHTTP2_CLIENT_MAGIC_LEN);
}

std::optional<MockCall> MockPeer::NextCall() {
  while (const std::optional<std::string> head = Read(kFrameHeadSize)) {
    const std::optional<std::string> body =
        Read(FromBigEndian(head->substr(0, 3)));
    if (!body) break;
    const int type = static_cast<uint8_t>((*head)[3]);
    const auto stream = static_cast<int32_t>(FromBigEndian(head->substr(5)));
    if (type == NGHTTP2_RST_STREAM) on_reset(stream);
    if (type == NGHTTP2_HEADERS) open_[stream] = {stream, HeadersIn(*body)};
    if (type != NGHTTP2_DATA) continue;
    open_[stream].message += *body;
    if (open_[stream].headers[":path"].ends_with("/SignStream")) {
      if (offers_stream) {
        MockCall call = open_[stream];
        open_[stream].message.clear();
        call.message.erase(0, kMessagePrefixSize);
        return call;
      }
      ++streams_refused;
      Send(h2::Refusal(stream, 12));
      continue;
    }
    if (((*head)[4] & NGHTTP2_FLAG_END_STREAM) == 0) continue;
    MockCall call = std::move(open_.extract(stream).mapped());
    call.message.erase(0, kMessagePrefixSize);
    if (call.headers[":path"] != "/grpc.health.v1.Health/Check") return call;
    Send(h2::Reply(stream, serving ? "\x08\x01" : "\x08\x02"));
  }
  return std::nullopt;
}

bool MockPeer::Send(std::string_view bytes) {
  while (!bytes.empty() && AwaitSocket(socket_, POLLOUT, stop_event_)) {
    const ssize_t size =
        send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (size < 0 && errno != EAGAIN) break;
    if (size > 0) bytes.remove_prefix(size);
  }
  return bytes.empty();
}

void MockPeer::HangUp() { shutdown(socket_, SHUT_RDWR); }

bool MockPeer::Pause(std::chrono::milliseconds time) const {
  pollfd stop = {stop_event_, POLLIN};
  return poll(&stop, 1, time.count()) == 0;
}

std::optional<std::string> MockPeer::Read(size_t size) {
  std::string bytes(size, '\0');
  for (size_t have = 0; have < size;) {
    if (!AwaitSocket(socket_, POLLIN, stop_event_)) return std::nullopt;
    const ssize_t more = recv(socket_, &bytes[have], size - have, 0);
    if (more <= 0) return std::nullopt;
    have += more;
  }
  return bytes;
}

std::map<std::string, std::string> MockPeer::HeadersIn(std::string_view block) {
  std::map<std::string, std::string> headers;
  for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
    nghttp2_nv field{};
    const ssize_t used = nghttp2_hd_inflate_hd2(
        inflater_, &field, &flags,
        reinterpret_cast<const uint8_t*>(block.data()), block.size(), 1);
    if (used < 0) throw std::runtime_error("the client's headers are wrong");
    block.remove_prefix(used);
    if ((flags & NGHTTP2_HD_INFLATE_EMIT) != 0) {
      headers[std::string(field.name, field.name + field.namelen)].assign(
          field.value, field.value + field.valuelen);
    }
  }
  nghttp2_hd_inflate_end_headers(inflater_);
  return headers;
}

MockServer::Script MockServer::ForEachCall(Handler handler) {
  return [handler = std::move(handler)](MockPeer& peer) {
    peer.Greet();
    while (const std::optional<MockCall> call = peer.NextCall()) {
      handler(peer, *call);
    }
  };
}

MockServer::MockServer(Script script, const std::string& host, uint16_t port)
    : script_(std::move(script)),
      listener_(socket(host.empty() ? AF_UNIX : AF_INET,
                       SOCK_STREAM | SOCK_CLOEXEC, 0)),
      stop_event_(eventfd(0, EFD_CLOEXEC)) {
  if (host.empty()) {
    const std::string path = folder_ / "socket";
    sockaddr_un local = {.sun_family = AF_UNIX};
    path.copy(local.sun_path, sizeof(local.sun_path) - 1);
    CheckSystemCall(
        bind(listener_, reinterpret_cast<sockaddr*>(&local), sizeof(local)));
    address_ = "unix:" + path;
  } else {
    port_ = BindLoopback(listener_, host, port);
    address_ = host + ":" + std::to_string(port_);
  }
  CheckSystemCall(listen(listener_, SOMAXCONN));
  acceptor_ = std::thread([this] { Accept(); });
}

MockServer::~MockServer() {
  eventfd_write(stop_event_, 1);
  acceptor_.join();
  close(listener_);
  close(stop_event_);
}

void MockServer::Accept() {
  std::vector<std::jthread> peers;
  while (AwaitSocket(listener_, POLLIN, stop_event_)) {
    const int socket = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    if (socket < 0) continue;
    ++connections_;
    peers.emplace_back([this, socket] {
      MockPeer peer(socket, stop_event_);
      script_(peer);
    });
  }
}

MockNameServer::MockNameServer()
    : socket_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)),
      stop_event_(eventfd(0, EFD_CLOEXEC)),
      port_(BindLoopback(socket_, "127.0.0.1", 0)),
      thread_([this] { Serve(); }) {}

MockNameServer::~MockNameServer() {
  eventfd_write(stop_event_, 1);
  thread_.join();
  close(socket_);
  close(stop_event_);
}

std::string MockNameServer::address() const {
  return "127.0.0.1:" + std::to_string(port_);
}

// The messages are those of RFC 1035, section 4.1.
void MockNameServer::Serve() {
  constexpr size_t kHeaderSize = 12;
  constexpr uint32_t kAnswer = 0x8180, kNoSuchName = 3, kTypeA = 1;
  while (AwaitSocket(socket_, POLLIN, stop_event_)) {
    std::string query(512, '\0');
    sockaddr_in from{};
    socklen_t from_size = sizeof(from);
    auto* generic = reinterpret_cast<sockaddr*>(&from);
    if (recvfrom(socket_, query.data(), query.size(), 0, generic, &from_size) <
            0 ||
        silent) {
      continue;
    }
    const size_t type_at = query.find('\0', kHeaderSize) + 1;
    const unsigned all = hosts;
    const unsigned listed =
        FromBigEndian(query.substr(type_at, 2)) == kTypeA ? all : 0;
    std::string reply =
        query.substr(0, 2) +
        BigEndian(all == 0 ? kAnswer | kNoSuchName : kAnswer, 2) +
        BigEndian(1, 2) + BigEndian(std::popcount(listed), 2) +
        BigEndian(0, 4) + query.substr(kHeaderSize, type_at + 4 - kHeaderSize);
    for (uint32_t n = 1; n < 32; ++n) {
      if ((listed >> n & 1) == 0) continue;
      // The question's name, class IN, no time to live, and four bytes.
      reply += BigEndian(0xc000 | kHeaderSize, 2) + BigEndian(kTypeA, 2) +
               BigEndian(1, 2) + BigEndian(0, 4) + BigEndian(4, 2) +
               BigEndian(127U << 24 | n, 4);
    }
    sendto(socket_, reply.data(), reply.size(), 0, generic, from_size);
  }
}

}  // namespace siglane::test
