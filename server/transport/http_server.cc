#include "server/transport/http_server.h"

#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <chrono>
#include <deque>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"

namespace siglane::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Protocol = asio::generic::stream_protocol;

constexpr size_t kMaxConnections = 64;
constexpr size_t kMaxRequestSize = 8192;
constexpr auto kConnectionTime = std::chrono::seconds(10);
constexpr auto kAcceptRetry = std::chrono::milliseconds(100);

// Answers one request and closes.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Protocol::socket socket, std::shared_ptr<const HttpPages> pages)
      : socket_(std::move(socket)),
        timer_(socket_.get_executor(), kConnectionTime),
        pages_(std::move(pages)) {}

  void Start() {
    timer_.async_wait([weak = weak_from_this()](error_code) {
      if (const auto self = weak.lock()) self->Close();
    });
    parser_.header_limit(kMaxRequestSize);
    http::async_read_header(
        socket_, buffer_, parser_,
        [self = shared_from_this()](error_code error, size_t) {
          self->Send(error ? HttpResponse{400, "bad request\n"}
                           : self->Answer());
        });
  }

  void Close() {
    error_code ignored;
    socket_.close(ignored);  // NOLINT(bugprone-unused-return-value)
  }

 private:
  HttpResponse Answer() const {
    const auto& request = parser_.get();
    if (request.method() != http::verb::get &&
        request.method() != http::verb::head) {
      return {405, "only GET and HEAD are allowed\n"};
    }
    const std::string target(request.target());
    const auto page = pages_->find(target.substr(0, target.find('?')));
    if (page == pages_->end()) return {404, "not found\n"};
    return page->second();
  }

  void Send(const HttpResponse& response) {
    reply_ = absl::StrCat("HTTP/1.1 ", response.status, " ",
                          std::string(http::obsolete_reason(
                              http::int_to_status(response.status))),
                          "\r\nContent-Type: ", response.content_type,
                          "\r\nContent-Length: ", response.body.size(),
                          "\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n");
    if (parser_.get().method() != http::verb::head) reply_ += response.body;
    asio::async_write(socket_, asio::buffer(reply_),
                      [self = shared_from_this()](error_code, size_t) {});
  }

  Protocol::socket socket_;
  asio::steady_timer timer_;
  const std::shared_ptr<const HttpPages> pages_;
  boost::beast::flat_buffer buffer_{kMaxRequestSize};
  http::request_parser<http::empty_body> parser_;
  std::string reply_;
};

class Acceptor : public std::enable_shared_from_this<Acceptor> {
 public:
  Acceptor(asio::io_context& io, Listener& listener, HttpPages pages)
      : protocol_(listener.family(), 0),
        acceptor_(io, protocol_, listener.Release().Release()),
        retry_(io),
        pages_(std::make_shared<const HttpPages>(std::move(pages))) {}

  void Accept() {
    acceptor_.async_accept(
        [self = shared_from_this()](error_code error, Protocol::socket socket) {
          if (error) return self->AcceptLater();
          self->Serve(std::move(socket));
          self->Accept();
        });
  }

  // The accept under way fails, and is tried again.
  void Replace(int socket) {
    acceptor_.close();
    acceptor_.assign(protocol_, socket);
  }

 private:
  // With no descriptors left, accepting fails at once, again and again.
  void AcceptLater() {
    retry_.expires_after(kAcceptRetry);
    retry_.async_wait(
        [self = shared_from_this()](error_code) { self->Accept(); });
  }

  // The oldest connection makes room, so that silent ones cannot fail a probe.
  void Serve(Protocol::socket socket) {
    std::erase_if(open_, [](const auto& weak) { return weak.expired(); });
    if (open_.size() == kMaxConnections) {
      open_.front().lock()->Close();
      open_.pop_front();
    }
    const auto added = std::make_shared<Connection>(std::move(socket), pages_);
    open_.push_back(added);
    added->Start();
  }

  const Protocol protocol_;
  asio::basic_socket_acceptor<Protocol> acceptor_;
  asio::steady_timer retry_;
  const std::shared_ptr<const HttpPages> pages_;
  std::deque<std::weak_ptr<Connection>> open_;
};

}  // namespace

std::function<void(OwnedDescriptor)> ServeHttp(asio::io_context& io,
                                               Listener& listener,
                                               HttpPages pages) {
  const auto acceptor =
      std::make_shared<Acceptor>(io, listener, std::move(pages));
  acceptor->Accept();
  return [&io, acceptor](OwnedDescriptor socket) {
    asio::post(io, [acceptor, number = socket.Release()] {
      acceptor->Replace(number);
    });
  };
}

}  // namespace siglane::server
