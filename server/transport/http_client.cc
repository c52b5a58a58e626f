#include "server/transport/http_client.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

#include "absl/strings/str_cat.h"

namespace siglane::server {

absl::StatusOr<HttpPage> HttpGet(const Address& address,
                                 const std::string& path,
                                 std::chrono::milliseconds timeout) {
  namespace asio = boost::asio;
  namespace http = boost::beast::http;
  constexpr size_t kMaxBodySize = size_t{4} << 20;

  asio::io_context io;
  boost::system::error_code error;
  std::vector<asio::generic::stream_protocol::endpoint> endpoints;
  if (address.is_unix()) {
    endpoints.emplace_back(
        asio::local::stream_protocol::endpoint(address.path));
  } else {
    for (const auto& found : asio::ip::tcp::resolver(io).resolve(
             address.host, std::to_string(address.port), error)) {
      endpoints.emplace_back(found.endpoint());
    }
  }
  if (error) return absl::UnavailableError(error.message());

  // Only Asio's asynchronous operations can be given a deadline.
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  const auto note = [&](auto result, const auto&) { error = result; };
  const auto await = [&] {
    error = asio::error::timed_out;
    io.restart();
    io.run_until(deadline);
  };
  asio::generic::stream_protocol::socket socket(io);
  asio::async_connect(socket, endpoints, note);
  await();
  // A request is far smaller than a socket's buffer, so this does not block.
  const std::string request =
      absl::StrCat("GET ", path, " HTTP/1.1\r\nHost: ",
                   address.is_unix() ? "localhost" : address.ToString(),
                   "\r\nConnection: close\r\n\r\n");
  if (!error) asio::write(socket, asio::buffer(request), error);
  if (error) return absl::UnavailableError(error.message());

  boost::beast::flat_buffer buffer(kMaxBodySize);
  http::response_parser<http::string_body> parser;
  parser.body_limit(kMaxBodySize);
  // In steps, as Beast 1.74's async_read ignores a length over the limit.
  while (!error && !parser.is_done()) {
    http::async_read_some(socket, buffer, parser, note);
    await();
  }
  if (!error) return HttpPage{parser.get().result_int(), parser.get().body()};
  if (error == http::error::end_of_stream) {
    return absl::UnavailableError("it hung up without an answer");
  }
  return absl::UnavailableError(
      error.category() == boost::system::system_category()
          ? error.message()
          : "its answer is not a page of HTTP/1: " + error.message());
}

}  // namespace siglane::server
