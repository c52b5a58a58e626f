#pragma once

// Asio uses <utility> without including it.
#include <utility>
// The rest.
#include <boost/asio/io_context.hpp>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "server/access/access.h"
#include "server/access/audit_log.h"
#include "server/access/keyring.h"
#include "server/access/reloader.h"
#include "server/config/options.h"
#include "server/monitoring/metrics.h"
#include "server/process/cpus.h"
#include "server/process/signals.h"
#include "server/router_keys/router_key_sources.h"
#include "server/router_keys/router_key_store.h"
#include "server/rpc/rpc_server.h"
#include "server/services/health.h"
#include "server/services/worker_crypto.h"
#include "server/transport/listener.h"
#include "server/transport/socket_watcher.h"
#include "server/transport/transport.h"

namespace siglane::server {

// The server's parts, and the order in which they start. The main thread serves
// signals, probes and RTR, so it never touches a file or waits for a reader.
class Server {
 public:
  explicit Server(const Options& options);

  // On the main thread, in this order.

  // With --check, it stops short of serving. CANCELLED if a signal came first.
  absl::Status Start();
  void RunUntilAskedToStop();
  // Lets the calls in flight finish, until `deadline` or a second signal.
  void Drain(std::chrono::steady_clock::time_point deadline);
  // After a Start that went either way. No call is served or recorded after it.
  void StopServing();
  bool out_of_cpu_time() const { return signals_.out_of_cpu_time(); }
  // Null if there is none, or if start-up was cut short.
  std::unique_ptr<AuditLog> TakeAuditLog();

  // This and the destructor may hang on a file system. For any one thread.
  void RemoveSockets();

 private:
  using Step = absl::Status (Server::*)(const std::stop_token&);

  // Runs `step` on another thread, and serves signals and probes meanwhile.
  absl::Status Await(Step step);
  absl::Status TakeAddresses(const std::stop_token& stop);
  absl::Status ReadFiles(const std::stop_token& stop);
  absl::Status LoadKeys(const std::stop_token& stop);
  absl::Status OpenAuditLog();
  absl::Status StartRpc();
  void StartHttp();
  void WatchSockets();
  void Export();
  void OnHangUp();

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
  RouterKeyStore router_keys_;
  std::unique_ptr<RpcServer> rpc_;
  RouterKeySources sources_{router_keys_};
  std::optional<SocketWatcher> socket_watcher_;
  std::optional<Reloader> reloader_;
  std::optional<absl::Status> step_result_;
  std::jthread step_;
};

}  // namespace siglane::server
