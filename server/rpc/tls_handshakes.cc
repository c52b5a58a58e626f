// Asio uses <utility> without including it.
#include <utility>
// The rest.
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "proto/address.h"
#include "server/monitoring/limited_log.h"
#include "server/rpc/overload/connection_acceptor.h"
#include "server/rpc/tls_handshakes.h"

namespace siglane::server {
namespace {

constexpr auto kHandshakeTime =
    std::chrono::milliseconds(TlsHandshakes::kMilliseconds);

// A ClientHello's random number follows its type, length and version.
constexpr size_t kRandomOffset = SSL3_HM_HEADER_LENGTH + 2;
constexpr size_t kHelloStart =
    SSL3_RT_HEADER_LENGTH + kRandomOffset + SSL3_RANDOM_SIZE;

// The handshakes under way. One for the process, as OpenSSL's hook is.
class PendingHandshakes {
 public:
  using Clock = std::chrono::steady_clock;
  using Ticket = uintptr_t;  // Zero is none.

  static PendingHandshakes& Instance() {
    static auto* const kInstance = new PendingHandshakes;
    return *kInstance;
  }

  void Add(std::string peer, std::string_view random) {
    const std::lock_guard lock(mutex_);
    // Of two with one number the later is never claimed, and so is reported.
    unclaimed_.emplace(random, ++last_ticket_);
    pending_[last_ticket_] = {
        std::move(peer), std::string(random),
        Clock::now() + kHandshakeTime + std::chrono::seconds(1)};
  }

  Ticket Claim(std::string_view random) {
    const std::lock_guard lock(mutex_);
    hooked_ = true;
    const auto found = unclaimed_.extract(std::string(random));
    return found ? found.mapped() : 0;
  }

  // No `cause` is success.
  void End(Ticket ticket, const std::string& cause) {
    std::unique_lock lock(mutex_);
    const auto found = pending_.extract(ticket);
    if (!found) return;
    const auto unclaimed = unclaimed_.find(found.mapped().random);
    if (unclaimed != unclaimed_.end() && unclaimed->second == ticket) {
      unclaimed_.erase(unclaimed);
    }
    // A gRPC with a TLS library of its own tells us nothing.
    const bool known = hooked_;
    lock.unlock();
    if (known && !cause.empty()) Report(found.mapped().peer, cause);
  }

  void EndOverdue() {
    while (const Ticket ticket = FirstOverdue()) {
      End(ticket, "the client did not finish it");
    }
  }

  void Report(const std::string& peer, const std::string& cause) {
    log_.Warn(absl::StrCat("TLS handshake with ", peer, " failed: ", cause));
    ++failures_;
  }

  uint64_t failures() const { return failures_; }

 private:
  struct Entry {
    std::string peer;
    std::string random;
    Clock::time_point deadline;
  };

  Ticket FirstOverdue() {
    const std::lock_guard lock(mutex_);
    const bool overdue =
        !pending_.empty() &&
        (pending_.size() > 2 * ConnectionAcceptor::kMaxConnections ||
         pending_.begin()->second.deadline <= Clock::now());
    return overdue ? pending_.begin()->first : 0;
  }

  std::mutex mutex_;
  Ticket last_ticket_ = 0;
  std::map<Ticket, Entry> pending_;
  std::map<std::string, Ticket> unclaimed_;  // By random number.
  bool hooked_ = false;
  LimitedLog log_;
  std::atomic<uint64_t> failures_ = 0;
};

std::string CauseOfAlert(const SSL* ssl, bool ours, int alert) {
  const std::string text = SSL_alert_desc_string_long(alert);
  if (!ours) return "the client gave up: " + text;
  if (const long verdict = SSL_get_verify_result(ssl); verdict != X509_V_OK) {
    return absl::StrCat("its certificate is refused: ",
                        X509_verify_cert_error_string(verdict));
  }
  // TLS 1.2 has no alert of its own for this.
  const bool none = alert == SSL_AD_CERTIFICATE_REQUIRED ||
                    ERR_GET_REASON(ERR_peek_last_error()) ==
                        SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE;
  return none ? "it showed no certificate" : "refused: " + text;
}

void OnTlsMessage(int ours, int /*version*/, int type, const void* data,
                  size_t size, SSL* ssl, void* argument) {
  if (type != SSL3_RT_HANDSHAKE && type != SSL3_RT_ALERT) return;
  PendingHandshakes& pending = PendingHandshakes::Instance();
  const auto ticket = reinterpret_cast<PendingHandshakes::Ticket>(argument);
  const std::string_view message(static_cast<const char*>(data), size);
  if (type == SSL3_RT_ALERT) {
    if (size != 2) return;
    pending.End(ticket,
                CauseOfAlert(ssl, ours != 0, static_cast<uint8_t>(message[1])));
  } else if (ours == 0 && message.starts_with(char{SSL3_MT_FINISHED})) {
    pending.End(ticket, "");
  } else if (ours == 0 && message.starts_with(char{SSL3_MT_CLIENT_HELLO}) &&
             ticket == 0 && size >= kRandomOffset) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    void* const claimed = reinterpret_cast<void*>(
        pending.Claim(message.substr(kRandomOffset, SSL3_RANDOM_SIZE)));
    SSL_set_msg_callback_arg(ssl, claimed);
  }
}

// OpenSSL calls this as it makes any context, and so also for gRPC's.
void OnNewTlsContext(void* context, void*, CRYPTO_EX_DATA*, int, long, void*) {
  SSL_CTX_set_msg_callback(static_cast<SSL_CTX*>(context), OnTlsMessage);
}

std::string PeerOf(int connection) {
  boost::asio::ip::tcp::endpoint peer;
  socklen_t size = peer.capacity();
  if (getpeername(connection, peer.data(), &size) != 0) {
    return "a client that has gone";
  }
  return Address{.host = peer.address().to_string(), .port = peer.port()}
      .ToString();
}

// A connection whose first bytes have not come yet.
class NewTlsConnection : public std::enable_shared_from_this<NewTlsConnection> {
 public:
  NewTlsConnection(boost::asio::io_context& io, OwnedDescriptor connection,
                   std::function<void(int)> hand_over)
      : socket_(io),
        timer_(io, kHandshakeTime),
        peer_(PeerOf(connection.get())),
        hand_over_(std::move(hand_over)) {
    // If the kernel will watch no more descriptors, the connection ends here.
    boost::system::error_code error;
    // NOLINTNEXTLINE(bugprone-unused-return-value)
    socket_.assign(connection.get(), error);
    if (!error) std::ignore = connection.Release();
  }

  void Start() {
    if (!socket_.is_open()) return;
    timer_.async_wait([weak = weak_from_this()](boost::system::error_code) {
      if (const auto self = weak.lock()) self->socket_.close();
    });
    Await();
  }

 private:
  void Await() {
    socket_.async_wait(boost::asio::posix::descriptor_base::wait_read,
                       [self = shared_from_this()](auto) { self->Look(); });
  }

  void WakeAt(int bytes) {
    setsockopt(socket_.native_handle(), SOL_SOCKET, SO_RCVLOWAT, &bytes,
               sizeof(bytes));
  }

  void Look() {
    PendingHandshakes& pending = PendingHandshakes::Instance();
    std::array<char, kHelloStart> bytes{};
    const ssize_t size =
        recv(socket_.native_handle(), bytes.data(), bytes.size(), MSG_PEEK);
    if (size < 0 && errno == EAGAIN) return Await();
    // Balancers connect and say nothing, to see whether the port is open.
    if (size <= 0 && !begun_) return;
    if (size > 0 && bytes[0] != SSL3_RT_HANDSHAKE) {
      return pending.Report(peer_, "the client does not speak TLS");
    }
    if (std::cmp_less(size, kHelloStart)) {
      if (std::exchange(begun_, true)) {
        return pending.Report(peer_, "the client did not finish it");
      }
      WakeAt(kHelloStart);
      return Await();
    }
    if (begun_) WakeAt(1);
    pending.Add(peer_, {bytes.end() - SSL3_RANDOM_SIZE, bytes.end()});
    pending.EndOverdue();
    hand_over_(socket_.release());
  }

  boost::asio::posix::stream_descriptor socket_;
  boost::asio::steady_timer timer_;
  const std::string peer_;
  const std::function<void(int)> hand_over_;
  bool begun_ = false;
};

}  // namespace

TlsHandshakes::TlsHandshakes()
    : io_(std::make_unique<boost::asio::io_context>(1)) {
  static std::once_flag hooked;
  std::call_once(hooked, [] {
    SSL_CTX_get_ex_new_index(0, nullptr, OnNewTlsContext, nullptr, nullptr);
  });
  thread_ = std::jthread([this] {
    pthread_setname_np(pthread_self(), "tls-handshakes");
    const auto work = boost::asio::make_work_guard(*io_);
    while (!io_->stopped()) {
      PendingHandshakes::Instance().EndOverdue();
      io_->run_for(std::chrono::seconds(1));
    }
  });
}

TlsHandshakes::~TlsHandshakes() { io_->stop(); }

void TlsHandshakes::Follow(OwnedDescriptor connection,
                           std::function<void(int)> hand_over) {
  const auto added = std::make_shared<NewTlsConnection>(
      *io_, std::move(connection), std::move(hand_over));
  boost::asio::post(*io_, [added] { added->Start(); });
}

uint64_t TlsHandshakes::failures() const {
  return PendingHandshakes::Instance().failures();
}

}  // namespace siglane::server
