#include "server/serve.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <csignal>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "crypto/secret_memory.h"
#include "server/access.h"
#include "server/agreement_service.h"
#include "server/audit_log.h"
#include "server/bgpsec_service.h"
#include "server/cpus.h"
#include "server/engine.h"
#include "server/health.h"
#include "server/http_server.h"
#include "server/keyring.h"
#include "server/library_log.h"
#include "server/listener.h"
#include "server/log.h"
#include "server/metrics.h"
#include "server/process.h"
#include "server/reloader.h"
#include "server/router_key_sources.h"
#include "server/router_key_store.h"
#include "server/rpc/rpc_server.h"
#include "server/service_manager.h"
#include "server/signature_service.h"
#include "server/transport.h"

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

// Null for "none", and for a check.
absl::StatusOr<std::unique_ptr<Listener>> OpenMetricsListener(
    const Options& options) {
  if (options.metrics_listen == "none") return nullptr;
  const auto address = ParseAndResolve(options.metrics_listen);
  if (!address.ok()) return address.status();
  if (options.check) return nullptr;
  auto listener = Listener::Claim(*address);
  if (!listener.ok()) return listener;
  if (absl::Status status = (*listener)->Listen(); !status.ok()) return status;
  return listener;
}

// The main thread's part: start-up, signals, timers, HTTP and RTR.
class Server {
 public:
  explicit Server(const Options& options) : options_(options) {}

  // Everything that a mistake in the options can stop.
  absl::Status Prepare() {
    auto placement = Placement::Choose(options_.workers, options_.cpus,
                                       CpuBudget::OfThisProcess());
    if (!placement.ok()) return placement.status();
    placement_ = *std::move(placement);
    LogInfo(placement_.Describe());

    // The addresses come first, so that a mistake shows before keys are read.
    absl::StatusOr<std::vector<Address>> addresses = TakeAddresses();
    if (!addresses.ok()) return addresses.status();
    health_.Set(kBgpsecServiceName, false);  // Until there are router keys.
    absl::Status status = LoadKeys(*std::move(addresses));
    if (status.ok()) status = sources_.Load(options_, io_);
    if (status.ok()) status = OpenAuditLog();
    return status;
  }

  absl::Status Start() {
    transport_->Export(metrics_);
    keyring_->Export(metrics_);
    engine_->Export(metrics_);
    if (audit_) audit_->Export(metrics_);
    reloader_.Export(metrics_);
    sources_.Export(metrics_);
    ExportProcess(metrics_);

    if (absl::Status status = StartRpc(); !status.ok()) return status;
    sources_.Follow();
    if (metrics_listener_) StartHttp();
    for (const Address& address : transport_->addresses()) {
      LogInfo("serving on " + address.ToString());
    }
    NotifyReady("serving");
    return absl::OkStatus();
  }

  void Run() {
    signals_.async_wait([this](error_code, int) { BeginShutdown(); });
    AwaitHangUp();
    io_.run();
  }

 private:
  absl::StatusOr<std::vector<Address>> TakeAddresses() {
    const bool serves_keys = !options_.keys.empty();
    absl::StatusOr<std::vector<Address>> addresses;
    if (options_.check) {
      addresses = Transport::Check(options_.transport, serves_keys);
      if (!addresses.ok()) return addresses;
    } else {
      auto transport = Transport::Claim(options_.transport, serves_keys);
      if (!transport.ok()) return transport.status();
      transport_ = *std::move(transport);
      addresses = transport_->addresses();
    }
    WarnIfOthersCanRead(options_.transport.tls_key);
    auto listener = OpenMetricsListener(options_);
    if (!listener.ok()) return ForFlag("--metrics-listen", listener.status());
    metrics_listener_ = *std::move(listener);
    return addresses;
  }

  absl::Status LoadKeys(std::vector<Address> addresses) {
    const auto backend = Backend::Select(options_.backend);
    if (!backend.ok()) return ForFlag("--backend", backend.status());
    LogInfo("back end: " + std::string((*backend)->name()));
    if (options_.allow_unlocked_memory) {
      AllowUnlockedSecrets();
      LogWarning(
          "--allow-unlocked-memory: keys and nonces that cannot be locked may "
          "be written to swap");
    }
    // Before the engine, whose pool takes the memory that can still be locked.
    keyring_.emplace(options_, **backend, std::move(addresses));
    if (absl::Status status = keyring_->Load(); !status.ok()) return status;
    auto engine = Engine::Create(options_, placement_, **backend,
                                 keyring_->Current()->keys);
    if (!engine.ok()) return engine.status();
    engine_ = *std::move(engine);
    return absl::OkStatus();
  }

  absl::Status OpenAuditLog() {
    if (options_.audit_log.empty()) return absl::OkStatus();
    if (options_.check) return AuditFile(options_.audit_log).Check();
    auto audit = AuditLog::Open(options_.audit_log);
    if (!audit.ok()) return audit.status();
    audit_ = *std::move(audit);
    return absl::OkStatus();
  }

  void AwaitHangUp() {
    hang_ups_.async_wait([this](error_code, int) {
      if (audit_) audit_->Reopen();
      reloader_.Request();
      AwaitHangUp();
    });
  }

  // On the reloader's thread.
  absl::Status Reload() {
    transport_->Reload().IgnoreError();  // It logs and counts its own failures.
    absl::Status status = keyring_->Load();
    if (status.ok()) engine_->MixKeys(keyring_->Current()->keys);
    return status;
  }

  absl::Status StartRpc() {
    const Access& access = access_.emplace(*keyring_, audit_.get());
    std::vector<Service> services = {SignatureService(*engine_, access),
                                     KeyAgreementService(*engine_, access)};
    for (const Service& service : services) health_.Set(service.name, true);
    health_.Set(Health::kWholeServer, true);
    services.push_back(BgpsecService(*engine_, access, router_keys_));
    services.push_back(health_.AsService());

    auto rpc = RpcServer::Start({.transport = transport_.get(),
                                 .workers = placement_.workers,
                                 .on_worker_start =
                                     [this](size_t worker) {
                                       BlockSignals();
                                       placement_.Enter("worker", worker);
                                     }},
                                services, metrics_);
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
    NotifyStopping();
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
  // notify, and then the secrets go. The audit log may wait for its disk.
  const Options& options_;
  std::unique_ptr<AuditLog> audit_;
  asio::io_context io_{1};
  asio::signal_set signals_{io_, SIGTERM, SIGINT};
  asio::signal_set hang_ups_{io_, SIGHUP};
  asio::steady_timer drain_timer_{io_};
  Clock::time_point drain_deadline_;
  Placement placement_;
  std::unique_ptr<Transport> transport_;
  std::unique_ptr<Listener> metrics_listener_;
  Metrics metrics_;
  std::optional<Keyring> keyring_;
  std::unique_ptr<Engine> engine_;
  std::optional<Access> access_;
  Health health_{[this] {
    if (rpc_) rpc_->NotifyStreams();
  }};
  // Setting the health also wakes the watchers of the keys.
  RouterKeyStore router_keys_{
      [this](bool available) { health_.Set(kBgpsecServiceName, available); }};
  std::unique_ptr<RpcServer> rpc_;
  RouterKeySources sources_{router_keys_};
  Reloader reloader_{[this] { return Reload(); }};
};

}  // namespace

absl::Status Serve(const Options& options) {
  TuneProcess();
  CaptureLibraryLogs();
  absl::Status status = ProtectProcess();
  if (!status.ok()) return status;
  {
    Server server(options);
    status = server.Prepare();
    if (status.ok() && !options.check) status = server.Start();
    if (!status.ok()) return status;
    if (!options.check) server.Run();
  }
  LogInfo(options.check ? "the configuration is valid" : "stopped");
  return absl::OkStatus();
}

}  // namespace siglane::server
