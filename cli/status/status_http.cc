// Plain sockets under Beast's parser: Asio's I/O would triple the time that
// this file takes to compile.

#include "cli/status/status_http.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/owned_descriptor.h"

namespace siglane::cli::status {
namespace {

namespace http = boost::beast::http;
using Clock = std::chrono::steady_clock;

constexpr size_t kMaxBodySize = size_t{4} << 20;

absl::Status SystemError(int code) {
  const bool late = code == EAGAIN || code == EINPROGRESS;
  return absl::UnavailableError(
      std::generic_category().message(late ? ETIMEDOUT : code));
}

// One request and its answer, within a deadline.
class Exchange {
 public:
  explicit Exchange(Clock::time_point deadline) : deadline_(deadline) {}

  absl::Status Connect(const Address& address) {
    if (address.is_unix()) {
      sockaddr_un local{.sun_family = AF_UNIX};
      address.path.copy(local.sun_path, sizeof(local.sun_path) - 1);
      return ConnectTo(reinterpret_cast<sockaddr*>(&local), sizeof(local));
    }
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    const int error =
        getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(),
                    &hints, &found);
    if (error != 0) return absl::UnavailableError(gai_strerror(error));
    absl::Status status;
    for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
      status = ConnectTo(each->ai_addr, each->ai_addrlen);
      if (status.ok()) break;
    }
    freeaddrinfo(found);
    return status;
  }

  // A request is far smaller than a socket's buffer, so it leaves whole.
  absl::Status Send(const std::string& request) const {
    const bool sent =
        Limit(SO_SNDTIMEO) &&
        send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL) >= 0;
    return sent ? absl::OkStatus() : SystemError(errno);
  }

  absl::StatusOr<HttpPage> Receive() const {
    http::response_parser<http::string_body> parser;
    parser.eager(true);
    parser.body_limit(kMaxBodySize);
    std::string unparsed;
    while (!parser.is_done()) {
      char buffer[16384];
      const ssize_t size = Limit(SO_RCVTIMEO)
                               ? recv(socket_.get(), buffer, sizeof(buffer), 0)
                               : -1;
      if (size < 0 && errno == EINTR) continue;
      if (size < 0) return SystemError(errno);
      if (size == 0 && !parser.got_some()) {
        return absl::UnavailableError("it hung up without an answer");
      }
      boost::system::error_code error;
      unparsed.append(buffer, size);
      if (size == 0) {
        parser.put_eof(error);
      } else {
        unparsed.erase(0, parser.put(boost::asio::buffer(unparsed), error));
      }
      if (unparsed.size() > kMaxBodySize) error = http::error::body_limit;
      if (error && error != http::error::need_more) {
        return absl::UnavailableError("its answer is not a page of HTTP/1: " +
                                      error.message());
      }
    }
    return HttpPage{parser.get().result_int(), std::move(parser.get().body())};
  }

 private:
  absl::Status ConnectTo(const sockaddr* address, socklen_t size) {
    socket_ = OwnedDescriptor(
        socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const bool connected = socket_ && Limit(SO_SNDTIMEO) &&
                           connect(socket_.get(), address, size) == 0;
    return connected ? absl::OkStatus() : SystemError(errno);
  }

  // Gives the next operation the time that is left. Sets errno if it fails.
  bool Limit(int option) const {
    const auto left = std::chrono::duration_cast<std::chrono::microseconds>(
                          deadline_ - Clock::now())
                          .count();
    const timeval time{left / 1'000'000, left % 1'000'000};
    errno = ETIMEDOUT;
    return left > 0 && setsockopt(socket_.get(), SOL_SOCKET, option, &time,
                                  sizeof(time)) == 0;
  }

  const Clock::time_point deadline_;
  OwnedDescriptor socket_;
};

}  // namespace

absl::StatusOr<HttpPage> HttpGet(const Address& address,
                                 const std::string& path,
                                 std::chrono::duration<double> timeout) {
  Exchange exchange(Clock::now() + std::chrono::ceil<Clock::duration>(timeout));
  absl::Status status = exchange.Connect(address);
  if (!status.ok()) return status;
  status = exchange.Send(
      absl::StrCat("GET ", path, " HTTP/1.1\r\nHost: ",
                   address.is_unix() ? "localhost" : address.ToString(),
                   "\r\nConnection: close\r\n\r\n"));
  if (!status.ok()) return status;
  return exchange.Receive();
}

}  // namespace siglane::cli::status
