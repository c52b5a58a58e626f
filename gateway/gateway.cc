#include "gateway/gateway.h"

// Asio uses <utility> without including it.
#include <utility>
// The rest.
#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "base/errors.h"
#include "base/status_macros.h"
#include "gateway/remote_service.h"
#include "gateway/session_metrics.h"
#include "gateway/sockets/listeners.h"
#include "gateway/sockets/relay.h"
#include "server/monitoring/log.h"
#include "server/process/process.h"
#include "server/process/service_manager.h"
#include "server/process/signals.h"
#include "server/transport/http_server.h"

namespace siglane::gateway {
namespace {

using boost::system::error_code;
using std::chrono::steady_clock;

// A daemon writes its routes one by one. Taking what has gathered over this
// long makes batches of them, and saves most of the system calls.
constexpr auto kTurnInterval = std::chrono::milliseconds(5);
// Of one session: two may collide, while each side restarts.
constexpr int kMaxRelays = 4;

// One thread does all of it, in turns over every relay.
class Gateway {
 public:
  Gateway(const Options& options, Client client)
      : options_(options),
        service_(std::move(client), rules_,
                 {[this](const RouterKeyIds& ids) {
                    for (Inward* flow : flows_.inward) flow->OnKeysChanged(ids);
                  },
                  [this] {
                    std::ranges::for_each(flows_.inward,
                                          &Inward::OnValidationResumed);
                  },
                  [this] {
                    std::ranges::for_each(flows_.outward,
                                          &Outward::OnKeyRotated);
                  }}) {}

  // Handlers keep relays alive, which must not outlive what they refer to.
  ~Gateway() {
    for (const auto& relay : relays_) relay->Close("the gateway is stopping");
    if (service_events_.is_open()) service_events_.release();
  }

  absl::Status Run(Configuration configuration) {
    RETURN_IF_ERROR(About("--metrics-listen", ServeMetrics()));
    RETURN_IF_ERROR(Apply(std::move(configuration)));
    service_events_.assign(service_.descriptor());
    Tick();
    server::LogInfo("relaying; sessions: ", sessions_.size());
    server::NotifyReady("relaying");
    while (signals_.stop_requests() == 0) io_.run_one();
    server::NotifyStopping();
    return absl::OkStatus();
  }

 private:
  absl::Status Apply(Configuration next) {
    RETURN_IF_ERROR(listeners_.Configure(next.sessions));
    // These are in every OPEN.
    const bool all_restart = next.rules.local_as != rules_.local_as ||
                             next.rules.key.empty() != rules_.key.empty();
    std::vector<std::shared_ptr<Session>> sessions;
    for (const SessionSettings& settings : next.sessions) {
      const auto kept =
          std::ranges::find_if(sessions_, [&](const auto& session) {
            return !all_restart && session->settings.Continues(settings);
          });
      sessions.push_back(kept == sessions_.end() ? std::make_shared<Session>()
                                                 : *kept);
      sessions.back()->settings = settings;
    }
    sessions_ = std::move(sessions);
    for (const auto& relay : relays_) {
      const auto is_its = [&](const auto& session) {
        return session.get() == &relay->session();
      };
      if (std::ranges::none_of(sessions_, is_its)) relay->Deconfigure();
    }
    const bool originate_changed = next.rules.originate != rules_.originate;
    rules_ = std::move(next.rules);
    if (originate_changed)
      std::ranges::for_each(flows_.outward, &Outward::OnOriginateChanged);
    AskForTurn();
    return absl::OkStatus();
  }

  void Reload() {
    server::NotifyReloading();
    absl::StatusOr<Configuration> next = Configuration::Read(options_.config);
    const absl::Status status =
        next.ok() ? Apply(*std::move(next)) : next.status();
    reloaded_ = status.ok();
    if (reloaded_) {
      server::LogInfo("reloaded; sessions: ", sessions_.size());
    } else {
      server::LogError("reload refused, and nothing changed: ",
                       std::string(status.message()));
    }
    server::NotifyReady("relaying");
  }

  void OnConnection(const Addresses& arrival, Socket socket) {
    for (const std::shared_ptr<Session>& session : sessions_) {
      for (const Side side : {kNeighbour, kRouter}) {
        const Addresses& expected =
            side == kRouter ? session->settings.inner : session->settings.outer;
        if (expected.ours != arrival.ours ||
            expected.theirs.address() != arrival.theirs.address())
          continue;
        MakeRoom(*session);
        relays_.push_back(std::make_shared<Relay>(surroundings_, session, side,
                                                  std::move(socket)));
        return relays_.back()->Start();
      }
    }
    ++strangers_;
    log_.Warn(absl::StrCat("refused a connection to ", ToText(arrival.ours),
                           " from ", arrival.theirs.address().to_string(),
                           ", which no session has there"));
  }

  // An established relay goes only if all are.
  void MakeRoom(const Session& session) {
    std::erase_if(relays_, [](const auto& relay) {
      return relay->conversation() == nullptr;
    });
    int count = 0;
    Relay* oldest = nullptr;
    for (const auto& relay : relays_) {
      if (&relay->session() != &session) continue;
      ++count;
      if (oldest == nullptr || (oldest->established() && !relay->established()))
        oldest = relay.get();
    }
    if (oldest != nullptr && count >= kMaxRelays)
      oldest->Close("the session has too many connections");
  }

  void AskForTurn() {
    if (std::exchange(turn_asked_, true)) return;
    turn_timer_.expires_at(next_turn_);
    turn_timer_.async_wait([this](error_code) { Turn(); });
  }

  void Turn() {
    turn_asked_ = false;
    next_turn_ = steady_clock::now() + kTurnInterval;
    service_.Collect();
    bool more = false;
    for (const auto& relay : relays_) more |= relay->Advance();
    if (more) next_turn_ = {};
    if (service_.Collect() || more) AskForTurn();

    if (std::exchange(awaits_service_, true)) return;
    service_events_.async_wait(boost::asio::posix::descriptor_base::wait_read,
                               [this](error_code) {
                                 awaits_service_ = false;
                                 AskForTurn();
                               });
  }

  void Tick() {
    listeners_.Tick();
    service_.Tick();
    for (const auto& relay : relays_) relay->Tick();
    std::erase_if(relays_, [](const auto& relay) {
      return relay->conversation() == nullptr;
    });
    AskForTurn();
    tick_timer_.expires_after(std::chrono::seconds(1));
    tick_timer_.async_wait([this](error_code) { Tick(); });
  }

  absl::Status ServeMetrics() {
    if (options_.metrics_listen == "none") return absl::OkStatus();
    ASSIGN_OR_RETURN(const Address address,
                     server::Resolve(options_.metrics_listen));
    ASSIGN_OR_RETURN(metrics_listener_, server::Listener::Claim(address));
    RETURN_IF_ERROR(metrics_listener_->Listen());
    const auto page = [this](auto scrape, const char* type) {
      return [this, scrape, type] {
        server::Metrics metrics;  // Anew, since sessions come and go.
        Export(metrics);
        return server::HttpResponse{200, (metrics.*scrape)(), type};
      };
    };
    const auto ok = [] { return server::HttpResponse{200, "ok\n"}; };
    server::ServeHttp(
        io_, *metrics_listener_,
        {{"/metrics", page(&server::Metrics::Scrape,
                           "text/plain; version=0.0.4; charset=utf-8")},
         {"/status", page(&server::Metrics::ScrapeAsJson, "application/json")},
         {"/healthz", ok},
         {"/readyz", ok}});
    server::LogInfo("metrics on ", metrics_listener_->address().ToString());
    return absl::OkStatus();
  }

  void Export(server::Metrics& metrics) const {
    metrics.AddGauge("siglane_gateway_info", "Always 1.", [] { return 1; },
                     {{"local_as", std::to_string(rules_.local_as)},
                      {"version", SIGLANE_VERSION}});
    const auto use = [&metrics](const char* name, bool works) {
      metrics.AddGauge("siglane_gateway_service_up",
                       "Whether the server does this for the gateway.",
                       [works] { return works; }, {{"use", name}});
    };
    use("validate", service_.validates());
    use("watch", service_.watches());
    if (!rules_.key.empty()) use("sign", service_.signs());
    metrics.AddGauge("siglane_gateway_last_reload_successful",
                     "0 if the last reload was refused.",
                     [this] { return reloaded_; });
    metrics.AddCounter("siglane_gateway_strangers_total",
                       "Connections refused, as no session has their address.",
                       [this] { return strangers_; });
    for (const std::shared_ptr<Session>& session : sessions_) {
      const Conversation* established = nullptr;
      for (const auto& relay : relays_) {
        if (&relay->session() == session.get() && relay->established())
          established = relay->conversation();
      }
      ExportSession(*session, established, metrics);
    }
  }

  const Options& options_;
  boost::asio::io_context io_{1};
  server::Signals signals_{io_, [this] { Reload(); }};
  server::LimitedLog log_;
  GatewayRules rules_;
  AllFlows flows_;
  RemoteService service_;
  boost::asio::posix::stream_descriptor service_events_{io_};
  bool awaits_service_ = false;
  const Relay::Surroundings surroundings_ = {rules_, service_, flows_, log_,
                                             [this] { AskForTurn(); }};
  std::vector<std::shared_ptr<Session>> sessions_;
  std::list<std::shared_ptr<Relay>> relays_;  // The oldest first.
  Listeners listeners_{io_, std::bind_front(&Gateway::OnConnection, this)};
  std::unique_ptr<server::Listener> metrics_listener_;

  boost::asio::steady_timer tick_timer_{io_};
  boost::asio::steady_timer turn_timer_{io_};
  steady_clock::time_point next_turn_;
  bool turn_asked_ = false;
  bool reloaded_ = true;
  uint64_t strangers_ = 0;
};

}  // namespace

absl::Status Run(const Options& options) {
  ASSIGN_OR_RETURN(Configuration configuration,
                   Configuration::Read(options.config));
  client::CallOptions call = options.call;
  call.wait_for_restart = "always";
  // Each flow has bounds of its own. These are for the routes of flows that
  // have gone.
  ASSIGN_OR_RETURN(Client client,
                   client::Open(call, {{"max-items", "4000000"},
                                       {"max-bytes", "2000000000"}}));
  if (options.check) {
    if (options.metrics_listen != "none") {
      RETURN_IF_ERROR(About("--metrics-listen",
                            server::Resolve(options.metrics_listen).status()));
    }
    server::LogInfo("the configuration is valid");
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(server::PrepareDaemon());
  server::Signals::Block();
  server::StartLogThread();
  RETURN_IF_ERROR(
      Gateway(options, std::move(client)).Run(std::move(configuration)));
  server::LogInfo("stopped");
  return absl::OkStatus();
}

}  // namespace siglane::gateway
