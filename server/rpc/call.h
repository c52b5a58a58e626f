// The life of a call, from gRPC's side, whatever its method.

#pragma once

#include <grpcpp/impl/service_type.h>

#include <string>
#include <variant>

#include "server/monitoring/metrics.h"
#include "server/rpc/service.h"
#include "server/rpc/worker.h"

namespace siglane::server {

// A gRPC service whose methods are declared at run time, and take and give
// bytes. To gRPC each one streams both ways, which looks the same on the wire,
// so that a call is handed over before its request has arrived.
class RawService : public grpc::Service {
 public:
  // Returns the method's index. `path` outlives the service.
  int Declare(const std::string& path);

  using grpc::Service::RequestAsyncBidiStreaming;

 private:
  int declared_ = 0;
};

// Answers each request of a stream in turn. An error ends the stream.
using Dialogue = std::function<absl::StatusOr<std::string>(std::string_view)>;

struct Route {
  std::string path;
  std::variant<UnaryMethod, StreamMethod, Dialogue> method;
  MethodMetrics metrics;
  RawService* service = nullptr;
  int index = 0;
};

// From now until the server shuts down, `worker` takes calls of `route`.
void AcceptCalls(const Route& route, Worker& worker);

}  // namespace siglane::server
