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
#include <deque>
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
#include "server/transport/listener.h"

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

}  // namespace

struct RpcServer::State {
  void Register(const std::vector<Service>& offered, Metrics& metrics,
                grpc::ServerBuilder& builder) {
    std::vector<std::string> names;
    for (const Service& service : offered) {
      services.emplace_back();
      for (const UnaryMethod& method : service.unary) {
        AddRoute(service.name, method.name, method,
                 metrics.AddMethod(method.name, method.results, true));
      }
      for (const StreamMethod& method : service.streams) {
        AddRoute(service.name, method.name, method,
                 metrics.AddMethod(method.name, {}, false));
      }
      names.push_back(service.name);
    }
    const MethodMetrics counts =
        metrics.AddMethod(kReflectionMethod, {}, false);
    for (const char* version : kReflectionServices) {
      services.emplace_back();
      AddRoute(version, kReflectionMethod,
               Dialogue(std::bind_front(Reflect, names)), counts);
    }
    for (RawService& service : services) builder.RegisterService(&service);
  }

  // To the last of the services.
  void AddRoute(const std::string& service, const std::string& name,
                decltype(Route::method) method, const MethodMetrics& metrics) {
    routes.push_back({"/" + service + "/" + name, std::move(method), metrics,
                      &services.back()});
    routes.back().index = services.back().Declare(routes.back().path);
  }

  absl::Status StartAccepting(const Transport& transport) {
    for (const auto& listener : transport.listeners()) {
      RETURN_IF_ERROR(listener->Listen());
    }
    std::vector<ConnectionAcceptor::Endpoint> endpoints;
    for (size_t i = 0; i < acceptors.size(); ++i) {
      const int socket = transport.listeners()[i]->Release();
      const auto to_grpc = [this, i, socket](int connection) {
        Acceptor::NewConnectionParameters accepted;
        accepted.listener_fd = socket;
        accepted.fd = connection;
        acceptors[i]->HandleNewConnection(&accepted);
      };
      endpoints.push_back({OwnedDescriptor(socket), to_grpc});
      if (handshakes && !transport.listeners()[i]->address().is_unix()) {
        endpoints.back().hand_over = [this, to_grpc](int connection) {
          handshakes->Follow(connection, to_grpc);
        };
      }
    }
    intake.Judge(heap.Read(true).value_or(0), false);
    auto started = ConnectionAcceptor::Start(
        std::move(endpoints),
        {[this] { return CheckMemory(); }, [this] { return Tick(); }});
    if (!started.ok()) return started.status();
    connections = *std::move(started);
    return absl::OkStatus();
  }

  bool CheckMemory() {
    const bool arriving = group.admission.arrivals() > 0;
    const std::optional<size_t> used = heap.Read(intake.alarmed());
    if (used && intake.Judge(*used - std::min(*used, group.admission.bytes()),
                             arriving || group.admission.arrivals() > 0)) {
      for (const auto& worker : group.workers) worker->ShedArrivals();
    }
    return !heap.settled();
  }

  bool Tick() {
    const bool pressed = group.admission.Tick();
    for (const auto& worker : group.workers) worker->Tick();
    return pressed || group.draining;
  }

  void Export(Metrics& metrics) const {
    metrics.AddGauge("siglane_calls_in_flight",
                     "Calls admitted whose response has not yet left.",
                     [this] { return group.admission.calls(); });
    metrics.AddGauge("siglane_in_flight_bytes",
                     "Memory set aside for the calls in flight.",
                     [this] { return group.admission.bytes(); });
    metrics.AddCounter(
        "siglane_calls_stalled_total",
        "Calls cut off because the client stopped sending or reading.",
        [this] { return group.stalled_calls.load(); });
    for (const auto& worker : group.workers) {
      metrics.AddCounter("siglane_worker_busy_seconds_total",
                         "Time that the worker ran or waited for a CPU.",
                         [&worker] { return worker->BusySeconds(); },
                         {{"worker", std::to_string(worker->index())}});
    }
    metrics.AddGauge("siglane_connections", "Open gRPC connections.",
                     [this] { return connections->connections(); });
    metrics.AddGauge("siglane_connections_limit",
                     "The most gRPC connections that are kept.",
                     [this] { return connections->limit(); });
    const auto dropped = [&](const char* reason, Metrics::Reading read) {
      metrics.AddCounter("siglane_connections_dropped_total",
                         "Connections that the server closed, by reason.",
                         std::move(read), {{"reason", reason}});
    };
    dropped("limit", [this] { return connections->dropped_for_room(); });
    dropped("stalled", [this] { return connections->dropped_unread(); });
    if (!handshakes) return;
    metrics.AddCounter("siglane_tls_handshake_failures_total",
                       "TLS handshakes that a client began, and that failed.",
                       [this] { return handshakes->failures(); });
  }

  using Acceptor = grpc::experimental::ExternalConnectionAcceptor;

  WorkerGroup group;
  HeapGauge heap;
  IntakeGuard intake;
  std::optional<Credentials> credentials;
  std::deque<Route> routes;
  std::deque<RawService> services;
  std::vector<std::unique_ptr<Acceptor>> acceptors;  // By listener.
  std::unique_ptr<grpc::Server> server;
  std::vector<std::thread> threads;
  std::optional<TlsHandshakes> handshakes;
  std::unique_ptr<ConnectionAcceptor> connections;
};

RpcServer::RpcServer() : state_(std::make_unique<State>()) {}

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(
    const Settings& settings, const std::vector<Service>& services,
    Metrics& metrics) {
  std::unique_ptr<RpcServer> self(new RpcServer);
  State& state = *self->state_;
  const Transport& transport = *settings.transport;

  if (transport.tls() != nullptr) state.handshakes.emplace();
  grpc::ServerBuilder builder;
  Configure(builder, transport);
  const Credentials& credentials = state.credentials.emplace(transport);
  for (size_t i = 0; i < transport.listeners().size(); ++i) {
    state.acceptors.push_back(
        builder.experimental().AddExternalConnectionAcceptor(
            grpc::ServerBuilder::experimental_type::ExternalConnectionType::
                FROM_FD,
            credentials.Of(i)));
  }
  state.Register(services, metrics, builder);
  for (size_t i = 0; i < settings.workers; ++i) {
    state.group.workers.push_back(std::make_unique<Worker>(
        state.group, i, credentials, builder.AddCompletionQueue()));
  }
  state.server = builder.BuildAndStart();
  if (state.server == nullptr) return absl::InternalError("gRPC did not start");

  for (const std::unique_ptr<Worker>& worker : state.group.workers) {
    for (const Route& route : state.routes) AcceptCalls(route, *worker);
    state.threads.emplace_back([&worker, on_start = settings.on_worker_start] {
      if (on_start) on_start(worker->index());
      worker->Run();
    });
  }
  RETURN_IF_ERROR(state.StartAccepting(transport));
  state.Export(metrics);
  return self;
}

RpcServer::~RpcServer() {
  if (state_->server == nullptr) return;
  const WorkerGroup& group = state_->group;
  const auto deadline = std::chrono::steady_clock::now() + kStreamLinger;
  while (group.draining && group.admission.streams() > 0 &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  // The connections go first. gRPC would end a call that crossed its shutdown
  // with CANCELLED, which clients do not retry.
  state_->connections.reset();
  state_->handshakes.reset();
  state_->server->Shutdown(std::chrono::system_clock::now());
  for (const auto& worker : group.workers) worker->Stop();
  for (std::thread& thread : state_->threads) thread.join();
}

void RpcServer::NotifyStreams() {
  for (const auto& worker : state_->group.workers) worker->NotifyStreams();
}

void RpcServer::Drain() {
  state_->connections->StopAccepting();
  state_->group.draining = true;
  NotifyStreams();
}

void RpcServer::ReplaceSocket(size_t listener, int socket) {
  state_->connections->ReplaceSocket(listener, socket);
}

size_t RpcServer::calls_in_flight() const {
  return state_->group.admission.calls();
}

}  // namespace siglane::server
