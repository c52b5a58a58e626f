#include "server/rpc/rpc_server.h"

#include <grpcpp/impl/server_builder_option.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/version_info.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <optional>
#include <thread>
#include <utility>

#include "base/status_macros.h"
#include "proto/limits.h"
#include "server/rpc/call.h"
#include "server/rpc/credentials.h"
#include "server/rpc/overload/connection_acceptor.h"
#include "server/rpc/overload/intake_guard.h"
#include "server/rpc/reflection.h"
#include "server/rpc/tls_handshakes.h"
#include "server/rpc/worker.h"

namespace siglane::server {
namespace {

// gRPC 1.51 narrows its windows as this fills, which helps the IntakeGuard.
// Current gRPC closes idle connections instead, and refuses new ones for some
// seconds, so there the guard must always come first.
constexpr size_t kTransportBytes =
    size_t{GRPC_CPP_VERSION_MINOR > 51 ? 512 : 128} << 20;
constexpr int kMaxCallsPerConnection = 16;
// Half of what the manual allows, for pings that arrive bunched.
constexpr int kMinPingMilliseconds = 5'000;
// Time for the streams' last messages to leave.
constexpr auto kStreamLinger = std::chrono::milliseconds(250);

struct NoPlugins final : grpc::ServerBuilderOption {
  void UpdateArguments(grpc::ChannelArguments*) override {}
  void UpdatePlugins(std::vector<std::unique_ptr<grpc::ServerBuilderPlugin>>*
                         plugins) override {
    plugins->clear();
  }
};

void Configure(grpc::ServerBuilder& builder, const Transport& transport) {
  builder.SetOption(std::make_unique<NoPlugins>());
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  // gRPC 1.51 buffers and inflates a request in full before it checks the size.
  // The next five settings, with the IntakeGuard, bound the memory for that.
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(kTransportBytes));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                             kMaxCallsPerConnection);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);

  // For TLS and HTTP/2's greeting together.
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS,
                             TlsHandshakes::kMilliseconds);
  // By default, a client that keeps its connection alive is thrown out.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(
      GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
      kMinPingMilliseconds);
  if (const int64_t age = transport.max_connection_age(); age != 0) {
    // gRPC takes INT_MAX, some 25 days, for never.
    builder.AddChannelArgument(
        GRPC_ARG_MAX_CONNECTION_AGE_MS,
        static_cast<int>(std::min<int64_t>(age * 1000, INT_MAX)));
  }
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
}

class GrpcServer final : public RpcServer {
 public:
  absl::Status Run(const Settings& settings,
                   const std::vector<Service>& services, Metrics& metrics) {
    const Transport& transport = *settings.transport;
    if (transport.tls() != nullptr) handshakes_.emplace();
    grpc::ServerBuilder builder;
    Configure(builder, transport);
    credentials_.emplace(transport);
    for (size_t i = 0; i < transport.listeners().size(); ++i) {
      using Type =
          grpc::ServerBuilder::experimental_type::ExternalConnectionType;
      acceptors_.push_back(builder.experimental().AddExternalConnectionAcceptor(
          Type::FROM_FD, credentials_->Of(i)));
    }
    AddRoutes(services, metrics);
    builder.RegisterAsyncGenericService(&router_.service);
    for (size_t i = 0; i < settings.workers; ++i) {
      group_.workers.push_back(std::make_unique<Worker>(
          group_, i, *credentials_, builder.AddCompletionQueue()));
    }
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return absl::InternalError("gRPC did not start");

    for (const std::unique_ptr<Worker>& worker : group_.workers) {
      AcceptCalls(router_, *worker);
      threads_.emplace_back([&worker, on_start = settings.on_worker_start] {
        if (on_start) on_start(worker->index());
        worker->Run();
      });
    }
    RETURN_IF_ERROR(StartAccepting(transport));
    Export(metrics);
    return absl::OkStatus();
  }

  ~GrpcServer() override {
    if (server_ == nullptr) return;
    const auto deadline = std::chrono::steady_clock::now() + kStreamLinger;
    while (group_.draining && group_.admission.streams() > 0 &&
           std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    // The connections go first. gRPC would end a call that crossed its shutdown
    // with CANCELLED, which clients do not retry.
    connections_.reset();
    handshakes_.reset();
    server_->Shutdown(std::chrono::system_clock::now());
    group_.TellAll(kStop);
    for (std::thread& thread : threads_) thread.join();
  }

  void NotifyStreams() override { group_.TellAll(kStreamsChanged); }

  void Drain() override {
    connections_->StopAccepting();
    group_.draining = true;
    NotifyStreams();
  }

  void ReplaceSocket(size_t listener, OwnedDescriptor socket) override {
    connections_->ReplaceSocket(listener, std::move(socket));
  }

  size_t calls_in_flight() const override { return group_.admission.calls(); }

 private:
  using Acceptor = grpc::experimental::ExternalConnectionAcceptor;

  void AddRoutes(const std::vector<Service>& services, Metrics& metrics) {
    for (const Service& service : WithReflection(services)) {
      for (const Method& method : service.methods) {
        const bool timed =
            std::holds_alternative<Method::Unary>(method.handler);
        const MethodMetrics counts =
            metrics.AddMethod(method.name, method.results, timed);
        const std::string path = "/" + service.name + "/";
        router_.routes[path + method.name] = {method, counts};
        if (method.stream_name.empty()) continue;
        router_.routes[path + method.stream_name] = {method, counts, true};
      }
    }
  }

  absl::Status StartAccepting(const Transport& transport) {
    std::vector<ConnectionAcceptor::Endpoint> endpoints;
    for (const auto& listener : transport.listeners()) {
      RETURN_IF_ERROR(listener->Listen());
      OwnedDescriptor socket = listener->Release();
      const auto to_grpc = [acceptor = acceptors_[endpoints.size()].get(),
                            number = socket.get()](int connection) {
        Acceptor::NewConnectionParameters accepted;
        accepted.listener_fd = number;
        accepted.fd = connection;
        acceptor->HandleNewConnection(&accepted);
      };
      endpoints.push_back({std::move(socket), to_grpc});
      if (handshakes_ && !listener->address().is_unix()) {
        endpoints.back().hand_over = [this, to_grpc](int connection) {
          handshakes_->Follow(OwnedDescriptor(connection), to_grpc);
        };
      }
    }
    intake_.Judge(heap_.Read(true).value_or(0), false);
    ASSIGN_OR_RETURN(connections_, ConnectionAcceptor::Start(
                                       std::move(endpoints),
                                       {[this] { return CheckMemory(); },
                                        [this] { return Tick(); }}));
    return absl::OkStatus();
  }

  bool CheckMemory() {
    const Admission& admission = group_.admission;
    const bool arriving = admission.arrivals() > 0;
    const std::optional<size_t> used = heap_.Read(intake_.alarmed());
    if (used && intake_.Judge(*used - std::min(*used, admission.bytes()),
                              arriving || admission.arrivals() > 0)) {
      group_.TellAll(kShedArrivals);
    }
    return !heap_.settled();
  }

  bool Tick() {
    const bool pressed = group_.admission.Tick();
    group_.TellAll(kTicked);
    return pressed || group_.draining;
  }

  void Export(Metrics& metrics) const {
    metrics.AddGauge("siglane_calls_in_flight",
                     "Calls admitted whose response has not yet left.",
                     [this] { return group_.admission.calls(); });
    metrics.AddGauge("siglane_in_flight_bytes",
                     "Memory set aside for the calls in flight.",
                     [this] { return group_.admission.bytes(); });
    metrics.AddCounter(
        "siglane_calls_stalled_total",
        "Calls cut off because the client stopped sending or reading.",
        [this] { return group_.stalled_calls.load(); });
    for (const auto& worker : group_.workers) {
      metrics.AddCounter("siglane_worker_busy_seconds_total",
                         "Time that the worker ran or waited for a CPU.",
                         [&worker] { return worker->BusySeconds(); },
                         {{"worker", std::to_string(worker->index())}});
    }
    metrics.AddGauge("siglane_connections", "Open gRPC connections.",
                     [this] { return connections_->connections(); });
    metrics.AddGauge("siglane_connections_limit",
                     "The most gRPC connections that are kept.",
                     [this] { return connections_->limit(); });
    const auto dropped = [&](const char* reason, Metrics::Reading read) {
      metrics.AddCounter("siglane_connections_dropped_total",
                         "Connections that the server closed, by reason.",
                         std::move(read), {{"reason", reason}});
    };
    dropped("limit", [this] { return connections_->dropped_for_room(); });
    dropped("stalled", [this] { return connections_->dropped_unread(); });
    if (!handshakes_) return;
    metrics.AddCounter("siglane_tls_handshake_failures_total",
                       "TLS handshakes that a client began, and that failed.",
                       [this] { return handshakes_->failures(); });
  }

  WorkerGroup group_;
  HeapGauge heap_;
  IntakeGuard intake_;
  std::optional<Credentials> credentials_;
  Router router_;
  std::vector<std::unique_ptr<Acceptor>> acceptors_;  // By listener.
  std::unique_ptr<grpc::Server> server_;
  std::vector<std::thread> threads_;
  std::optional<TlsHandshakes> handshakes_;
  std::unique_ptr<ConnectionAcceptor> connections_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(
    const Settings& settings, const std::vector<Service>& services,
    Metrics& metrics) {
  auto server = std::make_unique<GrpcServer>();
  RETURN_IF_ERROR(server->Run(settings, services, metrics));
  return server;
}

}  // namespace siglane::server
