// Asio uses <utility> without including it.
#include <utility>
// The rest.
#include <sys/signalfd.h>
#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <csignal>

#include "server/process/signals.h"

namespace siglane::server {
namespace {

const sigset_t* ControlSignals() {
  static const sigset_t kSignals = [] {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGXCPU}) {
      sigaddset(&signals, signal);
    }
    return signals;
  }();
  return &kSignals;
}

}  // namespace

void Signals::Block() { pthread_sigmask(SIG_BLOCK, ControlSignals(), nullptr); }

Signals::Signals(boost::asio::io_context& io, std::function<void()> on_hang_up)
    : descriptor_(io,
                  signalfd(-1, ControlSignals(), SFD_CLOEXEC | SFD_NONBLOCK)),
      on_hang_up_(std::move(on_hang_up)) {
  Await();
}

void Signals::Await() {
  descriptor_.async_wait(
      boost::asio::posix::descriptor_base::wait_read,
      [this](boost::system::error_code error) {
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
      });
}

}  // namespace siglane::server
