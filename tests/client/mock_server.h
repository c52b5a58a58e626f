// A server that follows a script. It writes HTTP/2's frames by hand, so that it
// can write wrong ones.

#pragma once

#include <nghttp2/nghttp2.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "tests/support/files.h"

namespace siglane::test {
namespace h2 {

using Fields = std::vector<std::pair<std::string, std::string>>;

std::string Frame(int type, int flags, int32_t stream, std::string_view body);
std::string Headers(int32_t stream, const Fields& fields, bool last);
std::string Data(int32_t stream, std::string_view bytes);
std::string Reset(int32_t stream, uint32_t error);
std::string GoAway(int32_t last_stream);

// The parts of gRPC's answer, and all three together.
std::string Opening(int32_t stream);
std::string Prefixed(std::string_view message);
std::string Trailers(int32_t stream, int code);
std::string Reply(int32_t stream, std::string_view message);
std::string Refusal(int32_t stream, int code, const std::string& detail = "");

}  // namespace h2

struct MockCall {
  int32_t stream = 0;
  std::map<std::string, std::string> headers;
  std::string message;
};

// One connection, which closes when its script returns. Nothing here blocks
// once the server is being destroyed.
class MockPeer {
 public:
  MockPeer(int socket, int stop_event);
  MockPeer(const MockPeer&) = delete;
  MockPeer& operator=(const MockPeer&) = delete;
  ~MockPeer();

  // The server's half of HTTP/2's opening.
  void Greet();
  // Nothing once the client has gone. Answers health checks meanwhile.
  std::optional<MockCall> NextCall();
  bool Send(std::string_view bytes);
  void HangUp();
  // Each neither reads nor writes. False if the server is being destroyed.
  bool Pause(std::chrono::milliseconds time) const;
  void Freeze() const { Pause(std::chrono::milliseconds(-1)); }

  bool serving = true;
  // If set, each request of a SignStream is a call. Otherwise the peer refuses
  // that method, as the first release does.
  bool offers_stream = false;
  int streams_refused = 0;
  std::function<void(int32_t stream)> on_reset = [](int32_t) {};

 private:
  std::optional<std::string> Read(size_t size);
  std::map<std::string, std::string> HeadersIn(std::string_view block);

  int socket_;
  int stop_event_;
  nghttp2_hd_inflater* inflater_ = nullptr;
  std::map<int32_t, MockCall> open_;
};

class MockServer {
 public:
  // Run for each connection, on a thread of its own.
  using Script = std::function<void(MockPeer&)>;
  using Handler = std::function<void(MockPeer&, const MockCall&)>;

  // Greets, and then hands over each call.
  static Script ForEachCall(Handler handler);

  // On a Unix socket, or else at `host`, of 127/8, and `port`, or a free one.
  explicit MockServer(Script script, const std::string& host = "",
                      uint16_t port = 0);
  ~MockServer();

  const std::string& address() const { return address_; }
  uint16_t port() const { return port_; }
  int connections() const { return connections_; }

 private:
  void Accept();

  const Script script_;
  TempFolder folder_;
  std::string address_;
  uint16_t port_ = 0;
  int listener_;
  int stop_event_;
  std::atomic<int> connections_ = 0;
  std::thread acceptor_;
};

// A name server on loopback, for which every name has the same IPv4 addresses.
class MockNameServer {
 public:
  MockNameServer();
  ~MockNameServer();

  std::string address() const;

  // Bit n stands for 127.0.0.n. With none, the name does not exist.
  std::atomic<unsigned> hosts = 0;
  std::atomic<bool> silent = false;

 private:
  void Serve();

  int socket_;
  int stop_event_;
  uint16_t port_;
  std::thread thread_;
};

}  // namespace siglane::test
