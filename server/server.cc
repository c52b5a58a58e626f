#include "server/server.h"

#include <boost/asio/post.hpp>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "crypto/secret/secret_memory.h"
#include "server/monitoring/log.h"
#include "server/process/process.h"
#include "server/process/resource_limits.h"
#include "server/process/service_manager.h"
#include "server/services/agreement_service.h"
#include "server/services/bgpsec_service.h"
#include "server/services/signature_service.h"
#include "server/transport/http_server.h"

namespace siglane::server {
namespace {

// Null for "none", and for a check.
absl::StatusOr<std::unique_ptr<Listener>> OpenMetricsListener(
    const Options& options) {
  if (options.metrics_listen == "none") return nullptr;
  ASSIGN_OR_RETURN(const auto address, Resolve(options.metrics_listen));
  if (options.check) return nullptr;
  auto listener = Listener::Claim(address);
  if (!listener.ok()) return listener;
  RETURN_IF_ERROR((*listener)->Listen());
  return listener;
}

}  // namespace

Server::Server(const Options& options)
    : options_(options),
      // Setting the health also wakes the watchers of the keys.
      router_keys_([this](bool available) {
        health_.Set(kBgpsecServiceName, available);
      }) {}

absl::Status Server::Start() {
  // The addresses come first, so that a mistake shows before keys are read.
  absl::Status status = Await(&Server::TakeAddresses);
  if (!status.ok()) return status;
  has_addresses_ = true;
  if (metrics_listener_) StartHttp();
  health_.Set(kBgpsecServiceName, false);  // Until there are router keys.
  status = Await(&Server::ReadFiles);
  if (status.ok()) status = sources_.Connect(options_, io_);
  if (!status.ok() || options_.check) return status;

  reloader_.emplace(*keyring_, transport_->tls(),
                    [this] { crypto_->MixKeys(keyring_->Current()->keys); });
  Export();
  status = CheckThreads(placement_.workers);
  if (status.ok()) status = StartRpc();
  if (!status.ok()) return status;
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

absl::Status Server::Await(Step step) {
  step_result_.reset();
  step_ = std::jthread([this, step](const std::stop_token& stop) {
    BlockSignals();
    boost::asio::post(
        io_, [this, status = (this->*step)(stop)] { step_result_ = status; });
  });
  while (!step_result_ && signals_.stop_requests() == 0) io_.run_one();
  return step_result_.value_or(absl::CancelledError());
}

absl::Status Server::TakeAddresses(const std::stop_token& /*stop*/) {
  ASSIGN_OR_RETURN(placement_,
                   Placement::Choose(options_.workers, options_.cpus,
                                     CpuBudget::OfThisProcess()));
  LogInfo(placement_.Describe());

  const auto take = options_.check ? Transport::Check : Transport::Claim;
  ASSIGN_OR_RETURN(transport_,
                   take(options_.transport, !options_.keys.empty()));
  WarnIfOthersCanRead(options_.transport.tls_key);
  auto listener = OpenMetricsListener(options_);
  if (!listener.ok()) return About("--metrics-listen", listener.status());
  metrics_listener_ = *std::move(listener);
  return absl::OkStatus();
}

absl::Status Server::ReadFiles(const std::stop_token& stop) {
  absl::Status status = LoadKeys(stop);
  if (status.ok()) status = sources_.ReadFiles(options_);
  if (status.ok()) status = OpenAuditLog();
  return status;
}

absl::Status Server::LoadKeys(const std::stop_token& stop) {
  const auto backend = Backend::Select(options_.backend);
  if (!backend.ok()) return About("--backend", backend.status());
  LogInfo("back end: " + std::string((*backend)->name()));
  if (options_.allow_unlocked_memory) {
    AllowUnlockedSecrets();
    LogWarning(
        "--allow-unlocked-memory: keys and nonces that cannot be locked may "
        "be written to swap");
  }
  // Before the nonce pool, which takes the memory that can still be locked.
  keyring_.emplace(options_, **backend, transport_->addresses());
  RETURN_IF_ERROR(keyring_->Load(0, stop));
  ASSIGN_OR_RETURN(crypto_,
                   WorkerCrypto::Create(options_, placement_, **backend,
                                        keyring_->Current()->keys));
  return absl::OkStatus();
}

absl::Status Server::OpenAuditLog() {
  if (options_.audit_log.empty()) return absl::OkStatus();
  if (options_.check) return AuditFile(options_.audit_log).Check();
  ASSIGN_OR_RETURN(audit_, AuditLog::Open(options_.audit_log));
  return absl::OkStatus();
}

void Server::Export() {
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

absl::Status Server::StartRpc() {
  const Access& access = access_.emplace(*keyring_, audit_.get());
  std::vector<Service> services = {SignatureService(*crypto_, access),
                                   KeyAgreementService(*crypto_, access)};
  for (const Service& service : services) health_.Set(service.name, true);
  health_.Set(Health::kWholeServer, true);
  services.push_back(BgpsecService(*crypto_, access, router_keys_));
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
  const std::lock_guard lock(rpc_mutex_);
  rpc_ = *std::move(rpc);
  return absl::OkStatus();
}

void Server::StartHttp() {
  HttpPages pages;
  pages["/metrics"] = [this] {
    return started_ ? HttpResponse{200, metrics_.Scrape(),
                                   "text/plain; version=0.0.4; charset=utf-8"}
                    : HttpResponse{503, "starting\n"};
  };
  pages["/status"] = [this] {
    return started_
               ? HttpResponse{200, metrics_.ScrapeAsJson(), "application/json"}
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

void Server::WatchSockets() {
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

void Server::OnHangUp() {
  hung_up_early_ = !started_;
  if (!started_) return;
  if (audit_) audit_->Reopen();
  reloader_->Request();
}

void Server::RunUntilAskedToStop() {
  while (signals_.stop_requests() == 0) io_.run_one();
}

void Server::Drain(std::chrono::steady_clock::time_point deadline) {
  health_.Shutdown();
  rpc_->Drain();
  reloader_->RequestStop();
  socket_watcher_->RequestStop();
  const size_t calls = rpc_->calls_in_flight();
  NotifyStopping();
  LogInfo(absl::StrCat("shutting down; calls in flight: ", calls));
  while (rpc_->calls_in_flight() > 0 && signals_.stop_requests() < 2 &&
         std::chrono::steady_clock::now() < deadline) {
    io_.run_for(std::chrono::milliseconds(5));
  }
  if (const size_t left = rpc_->calls_in_flight(); left > 0) {
    LogWarning(absl::StrCat("cancelling calls still in flight: ", left));
  }
}

void Server::StopServing() {
  step_.request_stop();
  std::unique_ptr<RpcServer> rpc;
  const std::lock_guard lock(rpc_mutex_);
  rpc.swap(rpc_);
}

std::unique_ptr<AuditLog> Server::TakeAuditLog() {
  return step_result_ ? std::move(audit_) : nullptr;
}

void Server::RemoveSockets() {
  if (!has_addresses_ || options_.check) return;
  socket_watcher_.reset();
  for (const auto& listener : transport_->listeners()) listener->RemoveFiles();
  if (metrics_listener_) metrics_listener_->RemoveFiles();
}

}  // namespace siglane::server
