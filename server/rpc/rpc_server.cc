#include "server/rpc/rpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <chrono>
#include <deque>
#include <thread>
#include <utility>

#include "proto/limits.h"
#include "server/listener.h"
#include "server/rpc/call.h"
#include "server/rpc/worker.h"

namespace siglane::server {
namespace {

constexpr size_t kTransportBytes = size_t{128} << 20;
constexpr int kMaxCallsPerConnection = 16;
// Reflection alone runs on gRPC's threads, one for each open stream.
constexpr int kMaxReflectionThreads = 32;
// Time for the last responses to be read. An idle client may never hang up.
constexpr auto kLinger = std::chrono::milliseconds(250);

void Configure(grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  // gRPC 1.51 buffers and inflates a request in full before it checks the size.
  // The next five settings together bound the memory that this takes.
  builder.SetResourceQuota(grpc::ResourceQuota()
                               .Resize(kTransportBytes)
                               .SetMaxThreads(kMaxReflectionThreads));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                             kMaxCallsPerConnection);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  // Otherwise a second server would share the port in silence.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
}

}  // namespace

struct RpcServer::State {
  RawService& Add(Service service, Metrics& metrics) {
    RawService& raw = services.emplace_back();
    const auto add = [&](auto& method, const std::vector<std::string>& results,
                         bool streams) {
      Route& route = routes.emplace_back();
      route.path = "/" + service.name + "/" + method.name;
      route.metrics = metrics.AddMethod(method.name, results, !streams);
      route.method = std::move(method);
      route.service = &raw;
      route.index = raw.Declare(route.path, streams);
    };
    for (UnaryMethod& method : service.unary) {
      add(method, method.results, false);
    }
    for (StreamMethod& method : service.streams) add(method, {}, true);
    return raw;
  }

  Crew crew;
  Address address;
  std::deque<Route> routes;
  std::deque<RawService> services;
  std::unique_ptr<grpc::Server> server;
  std::vector<std::thread> threads;
};

RpcServer::RpcServer() : state_(std::make_unique<State>()) {}

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(
    const Settings& settings, std::vector<Service> services, Metrics& metrics) {
  std::unique_ptr<RpcServer> self(new RpcServer);
  State& state = *self->state_;

  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  Configure(builder);
  int port = 0;
  builder.AddListeningPort(settings.address.GrpcTarget(),
                           grpc::InsecureServerCredentials(), &port);
  for (Service& service : services) {
    builder.RegisterService(&state.Add(std::move(service), metrics));
  }
  for (size_t i = 0; i < settings.workers; ++i) {
    state.crew.workers.push_back(
        std::make_unique<Worker>(state.crew, i, builder.AddCompletionQueue()));
  }
  {
    const PrivateUmask mask;
    state.server = builder.BuildAndStart();
  }
  if (state.server == nullptr) {
    return absl::UnavailableError("cannot listen on " +
                                  settings.address.ToString());
  }
  state.address = settings.address;
  if (!state.address.is_unix()) state.address.port = port;

  for (const std::unique_ptr<Worker>& worker : state.crew.workers) {
    for (const Route& route : state.routes) AcceptCalls(route, *worker);
    state.threads.emplace_back([&worker, on_start = settings.on_worker_start] {
      if (on_start) on_start(worker->index());
      worker->Run();
    });
  }
  const Admission& admission = state.crew.admission;
  metrics.AddGauge("siglane_calls_in_flight",
                   "Calls admitted whose response has not yet left.",
                   [&admission] { return admission.calls(); });
  metrics.AddGauge("siglane_in_flight_bytes",
                   "Memory set aside for the calls in flight.",
                   [&admission] { return admission.bytes(); });
  return self;
}

RpcServer::~RpcServer() {
  if (state_->server == nullptr) return;
  state_->server->Shutdown(std::chrono::system_clock::now() + kLinger);
  for (const auto& worker : state_->crew.workers) worker->Stop();
  for (std::thread& thread : state_->threads) thread.join();
}

const Address& RpcServer::address() const { return state_->address; }

void RpcServer::NotifyStreams() {
  for (const auto& worker : state_->crew.workers) worker->NotifyStreams();
}

void RpcServer::Drain() {
  state_->crew.draining = true;
  NotifyStreams();
}

size_t RpcServer::calls_in_flight() const {
  return state_->crew.admission.calls();
}

}  // namespace siglane::server
