// The few pages that monitoring asks for.

#pragma once

#include <functional>
#include <map>
#include <string>

#include "server/transport/listener.h"

namespace boost::asio {
class io_context;
}

namespace siglane::server {

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
};

using HttpPages = std::map<std::string, std::function<HttpResponse()>>;

// Takes the listener's socket, and answers GET and HEAD for each path in
// `pages` for as long as `io` runs. The result, for any thread, takes another
// listening socket in place of the first.
std::function<void(OwnedDescriptor)> ServeHttp(boost::asio::io_context& io,
                                               Listener& listener,
                                               HttpPages pages);

}  // namespace siglane::server
