// An RTR cache on loopback that says what a test tells it to.

#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "bgpsec/wire.h"
#include "tests/bgpsec/oracle.h"

namespace siglane::test {

// Until Accept, it only holds a port on which connections are refused, and on
// which another program may listen. Waiting for a minute throws.
class ScriptedCache {
 public:
  ScriptedCache() {
    const int on = 1;
    setsockopt(listener_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    const timeval patience{.tv_sec = 60};
    setsockopt(listener_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    sockaddr_in address{.sin_family = AF_INET,
                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    Require(bind(listener_, generic, size) == 0 &&
            getsockname(listener_, generic, &size) == 0);
    address_ = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  }
  ScriptedCache(const ScriptedCache&) = delete;
  ScriptedCache& operator=(const ScriptedCache&) = delete;
  ~ScriptedCache() {
    HangUp();
    close(listener_);
  }

  const std::string& address() const { return address_; }

  // Takes the next connection, and gives its first PDU.
  std::string Accept() {
    HangUp();
    Require(listen(listener_, 8) == 0);
    peer_ = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    return Receive();
  }
  void HangUp() {
    if (peer_ >= 0) close(peer_);
    peer_ = -1;
  }

  std::string Receive() const {
    const std::string header = Read(8);
    return header + Read(bgpsec::Load32(&AsBytes(header)[4]) - 8);
  }
  void Send(const std::string& bytes) const {
    Require(send(peer_, bytes.data(), bytes.size(), MSG_NOSIGNAL) ==
            std::ssize(bytes));
  }

  static constexpr uint16_t kSession = 7;

  static std::string Pdu(uint8_t type, uint16_t field,
                         const std::string& body = "") {
    return bgpsec::U8(1) + bgpsec::U8(type) + bgpsec::U16(field) +
           bgpsec::U32(8 + body.size()) + body;
  }
  static std::string ResetQuery() { return Pdu(2, 0); }
  static std::string SerialQuery(uint32_t serial) {
    return Pdu(1, kSession, bgpsec::U32(serial));
  }
  static std::string Notify(uint32_t serial, uint16_t session = kSession) {
    return Pdu(0, session, bgpsec::U32(serial));
  }
  // A whole answer, which announces the keys of the positive AS numbers and
  // withdraws those of the negative ones.
  static std::string Answer(uint32_t serial, const std::vector<int>& changes,
                            uint32_t refresh = 3600) {
    using bgpsec::U32;
    std::string pdus = Pdu(3, kSession);
    for (const int change : changes) {
      const uint32_t asn = std::abs(change);
      pdus += Pdu(9, change > 0 ? 0x100 : 0,
                  bgpsec::SkiOf(asn) + U32(asn) + bgpsec::KeyOf(asn).Spki());
    }
    return pdus +
           Pdu(7, kSession, U32(serial) + U32(refresh) + U32(1) + U32(7200));
  }

 private:
  static void Require(bool done) {
    if (!done) throw std::runtime_error("the scripted cache's socket failed");
  }

  std::string Read(size_t size) const {
    std::string bytes(size, 0);
    Require(size == 0 ||
            recv(peer_, bytes.data(), size, MSG_WAITALL) == std::ssize(bytes));
    return bytes;
  }

  const int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  int peer_ = -1;
  std::string address_;
};

}  // namespace siglane::test
