#pragma once

#include <sys/signalfd.h>
#include <unistd.h>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <csignal>
#include <cstddef>
#include <functional>
#include <utility>

namespace siglane::server {

// The signals that control the server, taken in turn by an io_context. They
// stay blocked to the very end, so that a late one cannot cut shutdown short.
class Signals {
 public:
  // Before any thread starts.
  static void Block() {
    const sigset_t signals = Set();
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  }

  Signals(boost::asio::io_context& io, std::function<void()> on_hang_up)
      : descriptor_(io), on_hang_up_(std::move(on_hang_up)) {
    const sigset_t signals = Set();
    descriptor_.assign(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
    Await();
  }

  // SIGTERM, SIGINT and SIGXCPU so far.
  size_t stop_requests() const { return stop_requests_; }
  // The soft limit on CPU time is reached, and the hard one would kill.
  bool out_of_cpu_time() const { return out_of_cpu_time_; }

 private:
  static sigset_t Set() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGXCPU}) {
      sigaddset(&signals, signal);
    }
    return signals;
  }

  void Await() {
    const auto take = [this](boost::system::error_code error) {
      if (error) return;
      signalfd_siginfo signal{};
      while (read(descriptor_.native_handle(), &signal, sizeof(signal)) > 0) {
        if (signal.ssi_signo == SIGHUP) {
          on_hang_up_();
        } else if (signal.ssi_signo != SIGXCPU ||
                   !std::exchange(out_of_cpu_time_, true)) {
          ++stop_requests_;
        }
      }
      Await();
    };
    descriptor_.async_wait(boost::asio::posix::descriptor_base::wait_read,
                           take);
  }

  boost::asio::posix::stream_descriptor descriptor_;
  const std::function<void()> on_hang_up_;
  size_t stop_requests_ = 0;
  bool out_of_cpu_time_ = false;
};

}  // namespace siglane::server
