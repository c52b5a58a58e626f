#include "server/serve.h"

// Asio uses <utility> without including it.
#include <utility>
// The rest.
#include <unistd.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "base/errors.h"
#include "base/status_macros.h"
#include "crypto/secret/secret_memory.h"
#include "server/access/access.h"
#include "server/access/audit_log.h"
#include "server/access/keyring.h"
#include "server/access/reloader.h"
#include "server/background/background_task.h"
#include "server/config/curves.h"
#include "server/monitoring/log.h"
#include "server/monitoring/metrics.h"
#include "server/process/cpus.h"
#include "server/process/process.h"
#include "server/process/service_manager.h"
#include "server/process/signals.h"
#include "server/router_keys/router_key_sources.h"
#include "server/router_keys/router_key_store.h"
#include "server/rpc/rpc_server.h"
#include "server/services/health.h"
#include "server/services/services.h"
#include "server/services/worker_crypto.h"
#include "server/transport/http_server.h"
#include "server/transport/socket_watcher.h"
#include "server/transport/transport.h"

namespace siglane::server {
namespace {

using std::chrono::steady_clock;

// The package, the chart and the manual allow a stop 25 seconds or more.
constexpr auto kDrainTime = std::chrono::seconds(20);
constexpr auto kTeardownTime = std::chrono::seconds(2);
constexpr auto kAuditTime = std::chrono::seconds(8);
constexpr auto kStopTime = std::chrono::seconds(24);  // For all of those.
constexpr auto kLogTime = std::chrono::milliseconds(500);

// The server's parts, and the order in which they start and stop. The main
// thread serves signals, probes and RTR, so it never touches a file or waits
// for a reader.
class Server {
 public:
  explicit Server(const Options& options) : options_(options) {}

  // On the main thread. `self` may outlive the call, in a thread that hangs.
  static absl::Status Run(std::unique_ptr<Server> self) {
    absl::Status status = self->Start();
    const bool serving = status.ok() && !self->options_.check;
    while (serving && self->signals_.stop_requests() == 0) self->io_.run_one();
    const steady_clock::time_point asked = steady_clock::now();
    if (serving) self->Drain(asked + kDrainTime);
    if (absl::IsCancelled(status)) status = absl::OkStatus();
    const bool out_of_cpu_time = self->signals_.out_of_cpu_time();

    self->StopServing();
    const steady_clock::time_point now = steady_clock::now();
    // A step of start-up that was cut short may still be opening it.
    std::unique_ptr<AuditLog> audit =
        self->step_result_ ? std::move(self->audit_) : nullptr;
    // A reload that hangs may outlive the log.
    if (audit) self->keyring_->AuditTo(nullptr);
    if (!FinishBy(now + kTeardownTime, [doomed = self.release()] {
          doomed->RemoveSockets();
          delete doomed;
        })) {
      LogWarning("not waiting for a thread that is held up, as by a file");
    }
    if (audit) {
      status.Update(AuditLog::Close(
          std::move(audit), std::min(now + kAuditTime, asked + kStopTime)));
    }
    if (out_of_cpu_time) {
      status.Update(absl::ResourceExhaustedError(
          "stopped at the limit on CPU time; see ulimit -t"));
    }
    return status;
  }

 private:
  // With --check, it stops short of serving. CANCELLED if a signal came first.
  absl::Status Start() {
    // The addresses come first, so that a mistake shows before keys are read.
    RETURN_IF_ERROR(
        Await([this](const std::stop_token&) { return TakeAddresses(); }));
    has_addresses_ = true;
    if (metrics_listener_) StartHttp();
    health_.Set(kBgpsecServiceName, false);  // Until there are router keys.
    RETURN_IF_ERROR(Await(std::bind_front(&Server::ReadFiles, this)));
    RETURN_IF_ERROR(sources_.Connect(options_, io_));
    if (options_.check) return absl::OkStatus();

    reloader_.emplace(*keyring_, transport_->tls(),
                      [this] { crypto_->MixKeys(keyring_->Current()->keys); });
    Export();
    RETURN_IF_ERROR(CheckThreads(placement_.workers));
    RETURN_IF_ERROR(StartRpc());
    sources_.Follow();
    WatchSockets();
    started_ = true;
    for (const Address& address : transport_->addresses()) {
      LogInfo("serving on " + address.ToString());
    }
    NotifyReady("serving");
    if (hung_up_early_) OnHangUp();
    return absl::OkStatus();
  }

  // Runs `step` on another thread, and serves signals and probes meanwhile.
  absl::Status Await(
      const std::function<absl::Status(const std::stop_token&)>& step) {
    step_result_.reset();
    step_ = std::jthread([this, step](const std::stop_token& stop) {
      BlockSignals();
      boost::asio::post(io_,
                        [this, status = step(stop)] { step_result_ = status; });
    });
    while (!step_result_ && signals_.stop_requests() == 0) io_.run_one();
    return step_result_.value_or(absl::CancelledError());
  }

  absl::Status TakeAddresses() {
    ASSIGN_OR_RETURN(placement_,
                     Placement::Choose(options_.workers, options_.cpus,
                                       CpuBudget::OfThisProcess()));
    LogInfo(placement_.Describe());
    const auto take = options_.check ? Transport::Check : Transport::Claim;
    ASSIGN_OR_RETURN(transport_, take(options_, !options_.keys.empty()));
    WarnIfOthersCanRead(options_.tls_key);
    return About("--metrics-listen", OpenMetricsListener());
  }

  absl::Status OpenMetricsListener() {
    if (options_.metrics_listen == "none") return absl::OkStatus();
    ASSIGN_OR_RETURN(const Address address, Resolve(options_.metrics_listen));
    if (options_.check) return absl::OkStatus();
    ASSIGN_OR_RETURN(metrics_listener_, Listener::Claim(address));
    return metrics_listener_->Listen();
  }

  absl::Status ReadFiles(const std::stop_token& stop) {
    RETURN_IF_ERROR(LoadKeys(stop));
    RETURN_IF_ERROR(sources_.ReadFiles(options_));
    if (options_.audit_log.empty()) {
      return options_.audit_digests
                 ? Invalid("--audit-digests needs --audit-log")
                 : absl::OkStatus();
    }
    if (options_.check) return AuditFile(options_.audit_log).Check();
    ASSIGN_OR_RETURN(audit_, AuditLog::Open(options_.audit_log));
    keyring_->AuditTo(audit_.get());
    return absl::OkStatus();
  }

  absl::Status LoadKeys(const std::stop_token& stop) {
    const auto backend = Backend::Select(options_.backend);
    if (!backend.ok()) return About("--backend", backend.status());
    LogInfo("back end: " + std::string((*backend)->name()));
    if (options_.allow_unlocked_memory) {
      AllowUnlockedSecrets();
      LogWarning(
          "--allow-unlocked-memory: keys and nonces that cannot be locked may "
          "be written to swap");
    }
    RETURN_IF_ERROR(DefineCurves(options_));
    // Before the nonce pool, which takes the memory that can still be locked.
    keyring_.emplace(options_, **backend, transport_->addresses());
    RETURN_IF_ERROR(keyring_->Load(0, stop));
    ASSIGN_OR_RETURN(crypto_,
                     WorkerCrypto::Create(options_, placement_, **backend,
                                          keyring_->Current()->keys));
    return absl::OkStatus();
  }

  void Export() {
    if (transport_->tls()) transport_->tls()->Export(metrics_);
    keyring_->Export(metrics_);
    crypto_->Export(metrics_);
    if (audit_) audit_->Export(metrics_);
    reloader_->Export(metrics_);
    sources_.Export(metrics_);
    ExportProcess(metrics_);
    metrics_.AddGauge("siglane_sockets_lost",
                      "Unix sockets whose paths no longer lead to this server.",
                      [this] { return socket_watcher_->lost(); });
  }

  absl::Status StartRpc() {
    const Access& access =
        access_.emplace(*keyring_, audit_.get(), options_.audit_digests);
    std::vector<Service> services = {
        SignatureService(*crypto_, access, metrics_),
        KeyAgreementService(*crypto_, access, metrics_)};
    for (const Service& service : services) health_.Set(service.name, true);
    health_.Set(Health::kWholeServer, true);
    services.push_back(BgpsecService(*crypto_, access, router_keys_));
    services.push_back(health_.AsService());

    const auto enter = [this](size_t worker) {
      BlockSignals();
      placement_.Enter("worker", worker);
    };
    ASSIGN_OR_RETURN(auto rpc, RpcServer::Start({transport_.get(),
                                                 placement_.workers, enter},
                                                services, metrics_));
    const std::lock_guard lock(rpc_mutex_);
    rpc_ = std::move(rpc);
    return absl::OkStatus();
  }

  void StartHttp() {
    HttpPages pages;
    pages["/metrics"] = [this] {
      return started_ ? HttpResponse{200, metrics_.Scrape(),
                                     "text/plain; version=0.0.4; charset=utf-8"}
                      : HttpResponse{503, "starting\n"};
    };
    pages["/status"] = [this] {
      return started_ ? HttpResponse{200, metrics_.ScrapeAsJson(),
                                     "application/json"}
                      : HttpResponse{503, "starting\n"};
    };
    pages["/healthz"] = [] { return HttpResponse{200, "ok\n"}; };
    pages["/readyz"] = [this] {
      return health_.IsServing(Health::kWholeServer).value_or(false)
                 ? HttpResponse{200, "ok\n"}
                 : HttpResponse{503, "not serving\n"};
    };
    replace_metrics_socket_ =
        ServeHttp(io_, *metrics_listener_, std::move(pages));
    LogInfo("metrics on " + metrics_listener_->address().ToString());
  }

  void WatchSockets() {
    std::vector<SocketWatcher::Watched> watched;
    for (const auto& listener : transport_->listeners()) {
      const auto take_over = [this,
                              index = watched.size()](OwnedDescriptor socket) {
        const std::lock_guard lock(rpc_mutex_);
        if (rpc_) rpc_->ReplaceSocket(index, std::move(socket));
      };
      watched.push_back({listener.get(), take_over, /*takes_calls=*/true});
    }
    if (metrics_listener_) {
      watched.push_back({metrics_listener_.get(), replace_metrics_socket_,
                         /*takes_calls=*/false});
    }
    socket_watcher_.emplace(std::move(watched), [this](bool reachable) {
      health_.Set(Health::kWholeServer, reachable);
    });
  }

  void OnHangUp() {
    hung_up_early_ = !started_;
    if (!started_) return;
    if (audit_) audit_->Reopen();
    reloader_->Request();
  }

  // Lets the calls in flight finish, until `deadline` or a second signal.
  void Drain(steady_clock::time_point deadline) {
    health_.Shutdown();
    rpc_->Drain();
    reloader_->RequestStop();
    socket_watcher_->RequestStop();
    const size_t calls = rpc_->calls_in_flight();
    NotifyStopping();
    LogInfo("shutting down; calls in flight: ", calls);
    while (rpc_->calls_in_flight() > 0 && signals_.stop_requests() < 2 &&
           steady_clock::now() < deadline) {
      io_.run_for(std::chrono::milliseconds(5));
    }
    if (const size_t left = rpc_->calls_in_flight(); left > 0) {
      LogWarning("cancelling calls still in flight: ", left);
    }
  }

  // After a Start that went either way. No call is served or recorded after it.
  void StopServing() {
    step_.request_stop();
    std::unique_ptr<RpcServer> rpc;
    const std::lock_guard lock(rpc_mutex_);
    rpc.swap(rpc_);
  }

  // This and the destructor may hang on a file system.
  void RemoveSockets() {
    if (!has_addresses_ || options_.check) return;
    socket_watcher_.reset();
    for (const auto& listener : transport_->listeners())
      listener->RemoveFiles();
    if (metrics_listener_) metrics_listener_->RemoveFiles();
  }

  // In the order of need: the sources stop first, and the secrets go last.
  const Options& options_;
  std::unique_ptr<AuditLog> audit_;
  boost::asio::io_context io_{1};
  Signals signals_{io_, [this] { OnHangUp(); }};
  bool hung_up_early_ = false;
  bool started_ = false;
  Placement placement_;
  std::unique_ptr<Transport> transport_;
  std::unique_ptr<Listener> metrics_listener_;
  bool has_addresses_ = false;
  std::function<void(OwnedDescriptor)> replace_metrics_socket_;
  Metrics metrics_;
  std::optional<Keyring> keyring_;
  std::unique_ptr<WorkerCrypto> crypto_;
  std::optional<Access> access_;
  // Held to change `rpc_`, and by other threads to use it.
  std::mutex rpc_mutex_;
  Health health_{[this] {
    const std::lock_guard lock(rpc_mutex_);
    if (rpc_) rpc_->NotifyStreams();
  }};
  // Setting the health also wakes the watchers of the keys.
  RouterKeyStore router_keys_{
      [this](bool available) { health_.Set(kBgpsecServiceName, available); }};
  std::unique_ptr<RpcServer> rpc_;
  RouterKeySources sources_{router_keys_};
  std::optional<SocketWatcher> socket_watcher_;
  std::optional<Reloader> reloader_;
  std::optional<absl::Status> step_result_;
  std::jthread step_;
};

}  // namespace

absl::Status Serve(const Options& options) {
  RETURN_IF_ERROR(PrepareProcess(options));
  // A check is a command like any other, which a signal ends and a pager holds.
  if (!options.check) {
    Signals::Block();
    StartLogThread();
  }
  CaptureLibraryLogs();
  RETURN_IF_ERROR(Server::Run(std::make_unique<Server>(options)));
  LogInfo(options.check ? "the configuration is valid" : "stopped");
  return absl::OkStatus();
}

void PrepareToExit(int exit_code) {
  const steady_clock::time_point deadline = steady_clock::now() + kLogTime;
  FlushNotifications(deadline);
  FlushLog(deadline);
  if (!AnyStepAbandoned()) return;
  SecretPages::WipeAllForExit();
  _exit(exit_code);
}

}  // namespace siglane::server
