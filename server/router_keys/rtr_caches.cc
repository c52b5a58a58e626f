#include "server/router_keys/rtr_caches.h"

#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <limits>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "bgpsec/rtr/rtr_client.h"
#include "proto/address.h"
#include "server/monitoring/log.h"

namespace siglane::server {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;
using Endpoints = std::vector<tcp::endpoint>;

// For the cache to read an Error Report. Closing with its data unread would
// send a reset, which may overtake the report.
constexpr auto kLinger = std::chrono::seconds(1);

struct Link {
  explicit Link(asio::io_context& io) : socket(io), linger(io) {}

  void Close() {
    error_code ignored;
    socket.close(ignored);  // NOLINT(bugprone-unused-return-value)
  }

  // Queries may be an hour apart; this finds a vanished cache in a minute.
  void KeepAlive() {
    const auto set = [this](int level, int option, int value) {
      setsockopt(socket.native_handle(), level, option, &value, sizeof(value));
    };
    set(SOL_SOCKET, SO_KEEPALIVE, 1);
    set(IPPROTO_TCP, TCP_KEEPIDLE, 30);
    set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
    set(IPPROTO_TCP, TCP_KEEPCNT, 3);
  }

  tcp::socket socket;
  asio::steady_timer linger;
  std::array<uint8_t, size_t{64} << 10> input;
};

// How a name lookup's thread reaches the main one, for as long as that cares.
struct Mailbox {
  std::mutex mutex;
  asio::io_context* io = nullptr;
};

Endpoints LookUp(const Address& address, error_code& error) {
  try {
    asio::io_context io;
    const auto found =
        tcp::resolver(io).resolve(address.host, std::to_string(address.port),
                                  tcp::resolver::numeric_service, error);
    return {found.begin(), found.end()};
  } catch (const boost::system::system_error& failure) {
    error = failure.code();
    return {};
  }
}

}  // namespace

// Carries out one RtrClient's actions.
class RtrCaches::Cache {
 public:
  Cache(asio::io_context& io, const Address& address, RtrCaches& owner)
      : io_(io), address_(address), name_(address.ToString()), owner_(owner) {
    mailbox_->io = &io;
    Arm();
  }
  ~Cache() {
    const std::lock_guard lock(mailbox_->mutex);
    mailbox_->io = nullptr;
  }

  const std::string& name() const { return name_; }
  const bgpsec::RtrClient& client() const { return client_; }
  bool connected() const { return connected_; }

 private:
  void Log(bool warning, const std::string& text) const {
    LogAt(warning ? LogLevel::kWarning : LogLevel::kInfo,
          absl::StrCat("RTR cache ", name_, ": ", text));
  }

  void Apply(const bgpsec::RtrActions& actions) {
    const error_code unsent = Send(actions.send);
    if (actions.close) Hang(!actions.send.empty());
    if (actions.connect) Connect();
    for (const bgpsec::RtrEvent& event : actions.events) {
      Log(event.warning, event.text);
    }
    if (unsent && !actions.close) return Lose("cannot send", unsent);
    Arm();
    owner_.Choose();
  }

  void Arm() {
    timer_.expires_at(client_.deadline());
    timer_.async_wait([this](error_code cancelled) {
      if (!cancelled) Apply(client_.Tick(Clock::now()));
    });
  }

  // A router says so little that the socket's buffer is queue enough. If that
  // is full, the cache has long stopped reading.
  error_code Send(const std::string& bytes) {
    error_code error;
    if (bytes.empty() || !connected_) return error;
    const size_t sent = link_->socket.write_some(asio::buffer(bytes), error);
    if (!error && sent < bytes.size()) error = asio::error::no_buffer_space;
    return error;
  }

  void Hang(bool linger) {
    connected_ = false;
    const std::shared_ptr<Link> link = std::exchange(link_, nullptr);
    if (!link) return;
    if (!linger) return link->Close();
    error_code ignored;
    // NOLINTNEXTLINE(bugprone-unused-return-value)
    link->socket.shutdown(tcp::socket::shutdown_send, ignored);
    link->linger.expires_after(kLinger);
    link->linger.async_wait([link](error_code) { link->Close(); });
  }

  // A cache that stays away is reported once.
  void Lose(const char* what, error_code error) {
    const std::string text = error == asio::error::eof
                                 ? "the cache closed the connection"
                                 : absl::StrCat(what, ": ", error.message());
    if (std::exchange(last_failure_, text) != text) Log(true, text);
    Hang(false);
    Apply(client_.Disconnected(Clock::now()));
  }

  // A lookup cannot be cancelled. Asio's own thread for them would let one
  // slow name hold up the other caches, and shutdown. Each cache has at most
  // one under way, which serves whichever attempt is waiting when it ends.
  void Connect() {
    link_ = std::make_shared<Link>(io_);
    if (std::exchange(looking_up_, true)) return;
    try {
      std::thread([this, address = address_, mailbox = mailbox_] {
        error_code error;
        const Endpoints found = LookUp(address, error);
        const std::lock_guard lock(mailbox->mutex);
        if (mailbox->io == nullptr) return;
        asio::post(*mailbox->io,
                   [this, error, found] { OnLookedUp(error, found); });
      }).detach();
    } catch (const std::system_error&) {
      asio::post(io_, [this] { OnLookedUp(asio::error::try_again, {}); });
    }
  }

  void OnLookedUp(error_code failure, Endpoints found) {
    looking_up_ = false;
    if (!link_) return;
    if (found.empty()) return Lose("cannot resolve the name", failure);
    // An address that never answers uses up a whole attempt, so they take turns
    // to be first.
    std::ranges::rotate(found, found.begin() + attempts_++ % found.size());
    asio::async_connect(
        link_->socket, found,
        [this, link = link_](error_code error, const tcp::endpoint&) {
          if (link == link_) OnConnected(error);
        });
  }

  void OnConnected(error_code error) {
    // NOLINTNEXTLINE(bugprone-unused-return-value)
    if (!error) link_->socket.non_blocking(true, error);
    if (error) return Lose("cannot connect", error);
    link_->KeepAlive();
    connected_ = true;
    last_failure_.clear();
    Log(false, "connected");
    Read(link_);
    Apply(client_.Connected(Clock::now()));
  }

  // What comes over a link that lingers is dropped.
  void Read(const std::shared_ptr<Link>& link) {
    link->socket.async_read_some(
        asio::buffer(link->input), [this, link](error_code error, size_t size) {
          if (link == link_) {
            if (error) return Lose("the connection broke", error);
            Apply(client_.Received({link->input.data(), size}, Clock::now()));
          }
          if (!error) Read(link);
        });
  }

  asio::io_context& io_;
  const Address address_;
  const std::string name_;
  RtrCaches& owner_;
  bgpsec::RtrClient client_;
  asio::steady_timer timer_{io_};

  const std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  bool looking_up_ = false;
  size_t attempts_ = 0;
  std::shared_ptr<Link> link_;  // From the start of an attempt.
  bool connected_ = false;
  std::string last_failure_;
};

RtrCaches::RtrCaches(OnKeys on_keys) : on_keys_(std::move(on_keys)) {}
RtrCaches::~RtrCaches() = default;

absl::StatusOr<std::unique_ptr<RtrCaches>> RtrCaches::Create(
    asio::io_context& io, const std::vector<std::string>& addresses,
    OnKeys on_keys) {
  if (addresses.size() > kMaxCaches) {
    return Invalid("--rtr: a server follows at most ", kMaxCaches, " caches");
  }
  std::unique_ptr<RtrCaches> self(new RtrCaches(std::move(on_keys)));
  for (const std::string& text : addresses) {
    const absl::StatusOr<Address> address = Address::Parse(text);
    if (!address.ok()) return About("--rtr", address.status());
    if (address->port == 0) {
      return Invalid("--rtr: ", Quoted(text),
                     " is not HOST:PORT with a port above 0");
    }
    if (std::ranges::count(self->caches_, address->ToString(), &Cache::name)) {
      return Invalid("--rtr: ", Quoted(text), " is given twice");
    }
    self->caches_.push_back(std::make_unique<Cache>(io, *address, *self));
  }
  return self;
}

void RtrCaches::Choose() {
  std::vector<const bgpsec::RtrClient*> clients;
  clients.reserve(caches_.size());
  for (const auto& cache : caches_) clients.push_back(&cache->client());
  const bgpsec::RtrClient* client = bgpsec::ChooseCache(clients);
  const Cache* before = std::exchange(chosen_, nullptr);
  for (const auto& cache : caches_) {
    if (&cache->client() == client) chosen_ = cache.get();
  }
  if (chosen_ != nullptr && chosen_ != before) {
    LogInfo("taking router keys from RTR cache " + chosen_->name());
  }
  auto keys = client != nullptr ? client->keys() : nullptr;
  if (keys == keys_) return;
  keys_ = std::move(keys);
  on_keys_(keys_);
}

double RtrCaches::AgeSeconds() const {
  if (chosen_ == nullptr) return std::numeric_limits<double>::quiet_NaN();
  return std::chrono::duration<double>(Clock::now() -
                                       chosen_->client().synchronised_at())
      .count();
}

void RtrCaches::Export(Metrics& metrics) const {
  using bgpsec::RtrCounts;
  constexpr std::pair<const char*, uint64_t RtrCounts::*> kEvents[] = {
      {"connection", &RtrCounts::connections},
      {"reset", &RtrCounts::resets},
      {"increment", &RtrCounts::increments},
      {"error_sent", &RtrCounts::errors_sent},
      {"error_received", &RtrCounts::errors_received},
      {"timeout", &RtrCounts::timeouts},
      {"expiry", &RtrCounts::expiries},
      {"duplicate", &RtrCounts::duplicates},
  };
  for (const auto& owned : caches_) {
    const Cache* cache = owned.get();
    const Metrics::Labels labels = {{"cache", cache->name()}};
    metrics.AddGauge(
        "siglane_rtr_connected", "Whether there is a connection to the cache.",
        [cache] { return cache->connected(); }, labels);
    metrics.AddGauge(
        "siglane_rtr_synchronised",
        "Whether the cache has confirmed its keys over that connection.",
        [cache] { return cache->client().live(); }, labels);
    metrics.AddGauge(
        "siglane_rtr_selected", "Whether the router keys come from the cache.",
        [this, cache] { return cache == chosen_; }, labels);
    for (const auto& event : kEvents) {
      metrics.AddCounter("siglane_rtr_events_total",
                         "What has happened with the cache.",
                         [cache, count = event.second] {
                           return cache->client().counts().*count;
                         },
                         {{"cache", cache->name()}, {"event", event.first}});
    }
  }
}

}  // namespace siglane::server
