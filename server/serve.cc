#include "server/serve.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <csignal>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/bgpsec_service.h"
#include "server/cpus.h"
#include "server/engine.h"
#include "server/health.h"
#include "server/http_server.h"
#include "server/listener.h"
#include "server/log.h"
#include "server/metrics.h"
#include "server/process.h"
#include "server/router_key_sources.h"
#include "server/router_key_store.h"
#include "server/rpc/rpc_server.h"
#include "server/signature_service.h"

namespace siglane::server {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;

// Within the 30 seconds that Kubernetes allows by default.
constexpr auto kDrainTime = std::chrono::seconds(20);
constexpr auto kDrainPoll = std::chrono::milliseconds(5);

absl::Status ForFlag(const char* flag, const absl::Status& status) {
  return {status.code(), absl::StrCat(flag, ": ", status.message())};
}

absl::StatusOr<Address> ParseAndResolve(const std::string& text) {
  const absl::StatusOr<Address> address = Address::Parse(text);
  return address.ok() ? Resolve(*address) : address;
}

absl::StatusOr<std::unique_ptr<Listener>> ClaimRpcAddress(
    const Options& options) {
  const absl::StatusOr<Address> address = options.listen.empty()
                                              ? PrepareDefaultAddress()
                                              : ParseAndResolve(options.listen);
  if (!address.ok()) return address.status();
  absl::Status safe = CheckPlainTransport(*address, !options.keys.empty());
  if (!safe.ok()) {
    if (!options.insecure) return safe;
    LogWarning("--insecure: calls are neither encrypted nor authenticated");
  }
  return Listener::Claim(*address);
}

// Null for "none".
absl::StatusOr<std::unique_ptr<Listener>> OpenMetricsListener(
    const Options& options) {
  if (options.metrics_listen == "none") return nullptr;
  const auto address = ParseAndResolve(options.metrics_listen);
  if (!address.ok()) return address.status();
  auto listener = Listener::Claim(*address);
  if (!listener.ok()) return listener;
  if (absl::Status status = (*listener)->Listen(); !status.ok()) return status;
  return listener;
}

// The main thread's part: start-up, signals, timers, HTTP and RTR.
class Server {
 public:
  absl::Status Start(const Options& options) {
    const absl::StatusOr<Placement> placement = Placement::Choose(
        options.workers, options.cpus, CpuBudget::OfThisProcess());
    if (!placement.ok()) return placement.status();

    // The addresses come first, so that a mistake shows before keys are read.
    auto listener = ClaimRpcAddress(options);
    if (!listener.ok()) return ForFlag("--listen", listener.status());
    rpc_listener_ = *std::move(listener);
    listener = OpenMetricsListener(options);
    if (!listener.ok()) return ForFlag("--metrics-listen", listener.status());
    metrics_listener_ = *std::move(listener);

    auto engine = Engine::Create(options, *placement);
    if (!engine.ok()) return engine.status();
    engine_ = *std::move(engine);
    engine_->Export(metrics_);
    ExportProcess(metrics_);
    LogInfo(placement->Describe());

    health_.Set(kBgpsecServiceName, false);
    if (absl::Status status = sources_.Load(options, io_); !status.ok()) {
      return status;
    }
    sources_.Export(metrics_);

    if (absl::Status status = StartRpc(*placement); !status.ok()) return status;
    sources_.Follow();
    if (metrics_listener_) StartHttp();
    LogInfo("serving on " + rpc_->address().ToString());
    return absl::OkStatus();
  }

  void Run() {
    signals_.async_wait([this](error_code, int) { BeginShutdown(); });
    io_.run();
  }

 private:
  absl::Status StartRpc(const Placement& placement) {
    std::vector<Service> services = {SignatureService(*engine_)};
    health_.Set(services.back().name, true);
    health_.Set(Health::kWholeServer, true);
    services.push_back(BgpsecService(*engine_, router_keys_));
    services.push_back(health_.AsService());

    auto rpc = RpcServer::Start(
        {.address = rpc_listener_->address(),
         .workers = placement.workers,
         .on_worker_start =
             [placement](size_t worker) { placement.Enter("worker", worker); }},
        std::move(services), metrics_);
    if (!rpc.ok()) return rpc.status();
    rpc_ = *std::move(rpc);
    return absl::OkStatus();
  }

  void StartHttp() {
    HttpPages pages;
    pages["/metrics"] = [this] {
      return HttpResponse{200, metrics_.Scrape(),
                          "text/plain; version=0.0.4; charset=utf-8"};
    };
    pages["/healthz"] = [] { return HttpResponse{200, "ok\n"}; };
    pages["/readyz"] = [this] {
      return health_.IsServing(Health::kWholeServer).value_or(false)
                 ? HttpResponse{200, "ok\n"}
                 : HttpResponse{503, "not serving\n"};
    };
    ServeHttp(io_, *metrics_listener_, std::move(pages));
    LogInfo("metrics on " + metrics_listener_->address().ToString());
  }

  void BeginShutdown() {
    health_.Shutdown();
    rpc_->Drain();
    LogInfo(absl::StrCat("shutting down; calls in flight: ",
                         rpc_->calls_in_flight()));
    drain_deadline_ = Clock::now() + kDrainTime;
    signals_.async_wait(
        [this](error_code, int) { drain_deadline_ = Clock::now(); });
    AwaitCalls();
  }

  void AwaitCalls() {
    const size_t calls = rpc_->calls_in_flight();
    if (calls > 0 && Clock::now() < drain_deadline_) {
      drain_timer_.expires_after(kDrainPoll);
      drain_timer_.async_wait([this](error_code) { AwaitCalls(); });
      return;
    }
    if (calls > 0) {
      LogWarning(absl::StrCat("cancelling calls still in flight: ", calls));
    }
    io_.stop();
  }

  // In the order of need: the sources stop first, then the workers that they
  // notify, and then the secrets go.
  asio::io_context io_{1};
  asio::signal_set signals_{io_, SIGTERM, SIGINT};
  asio::steady_timer drain_timer_{io_};
  Clock::time_point drain_deadline_;
  std::unique_ptr<Listener> rpc_listener_;
  std::unique_ptr<Listener> metrics_listener_;
  Metrics metrics_;
  std::unique_ptr<Engine> engine_;
  Health health_{[this] {
    if (rpc_) rpc_->NotifyStreams();
  }};
  // Setting the health also wakes the watchers of the keys.
  RouterKeyStore router_keys_{
      [this](bool available) { health_.Set(kBgpsecServiceName, available); }};
  std::unique_ptr<RpcServer> rpc_;
  RouterKeySources sources_{router_keys_};
};

}  // namespace

absl::Status Serve(const Options& options) {
  TuneProcess();
  {
    Server server;
    if (absl::Status status = server.Start(options); !status.ok()) {
      return status;
    }
    server.Run();
  }
  LogInfo("stopped");
  return absl::OkStatus();
}

}  // namespace siglane::server
