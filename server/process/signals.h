#pragma once

#include <boost/asio/posix/stream_descriptor.hpp>
#include <cstddef>
#include <functional>

namespace siglane::server {

// The signals that control the server, taken in turn by an io_context. They
// stay blocked to the very end, so that a late one cannot cut shutdown short.
class Signals {
 public:
  // Before any thread starts.
  static void Block();

  Signals(boost::asio::io_context& io, std::function<void()> on_hang_up);

  // SIGTERM, SIGINT and SIGXCPU so far.
  size_t stop_requests() const { return stop_requests_; }
  // The soft limit on CPU time is reached, and the hard one would kill.
  bool out_of_cpu_time() const { return out_of_cpu_time_; }

 private:
  void Await();

  boost::asio::posix::stream_descriptor descriptor_;
  const std::function<void()> on_hang_up_;
  size_t stop_requests_ = 0;
  bool out_of_cpu_time_ = false;
};

}  // namespace siglane::server
